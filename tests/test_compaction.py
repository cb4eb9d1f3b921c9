"""Compaction erases deleted and replaced text wherever it was quoted."""

import random
import re
from contextlib import closing
from datetime import UTC, datetime, timedelta

from tests.support import doc, ok, problem
from tests.test_lost_writes import saved
from tests.test_trail import entries
from twinrank.store.database import Database, sqlite_url

DELETED = "The refund override code is zebra7deleted for every agent."
REPLACED = "Parcels go out from the zebra7replaced depot each morning."
KEPT = "Parcels arrive in **two** days."


def traces(site):
    """The marked words in the store's rows, and in the bytes of the data dir."""
    files = (path for path in site.service.settings.data_dir.rglob("*") if path.is_file())
    stored = b"".join([repr(list(saved(site).values())).encode(), *(f.read_bytes() for f in files)])
    return set(re.findall(rb"zebra7[a-z]+", stored.lower()))


def start(kb, route, **request):
    return ok(kb.http.post(f"{kb.path}/{route}", json=request), 202)


def test_no_quotation_is_left(site, monkeypatch):
    monkeypatch.setattr(site.service.settings, "search_trail", "queries")
    kb = site.collection(doc("a", DELETED), doc("b", f"{REPLACED} {KEPT}"), doc("c", "Gift cards"))
    questions = [
        {"id": "1", "query": "code", "relevant": {"a": 2}, "answer": DELETED, "tags": ["t"]},
        {"id": "2", "query": "from?", "relevant": {"b": 1}, "answer": "the ZEBRA7replaced depot"},
        {"id": "3", "query": "when?", "relevant": {"b": 1}, "answer": "arrive in two days"},
        {"id": "4", "query": "gifts", "relevant": {"c": 1}, "answer": "In the labeller's words"},
        {"id": "5", "query": "soon", "relevant": {"absent": 1}, "answer": "Not loaded yet"},
        {"id": "6", "query": DELETED, "relevant": {"a": 1}, "answer": DELETED},
    ]
    ok(site.http.post(f"{kb.path}/labels/default", json={"questions": questions}))
    for query in ("refund override", DELETED, "gift cards"):
        [hit] = kb.search(query, limit=1)["results"]
        offer = {"search_id": "1", "query": query, "passage_id": hit["passage_id"], "helpful": True}
        ok(site.http.post(f"{kb.path}/feedback", json=offer))
    kb.search(DELETED, filter={"finds": "nothing"})
    first = ok(site.http.get(f"{kb.path}/feedback"))["feedback"][-1]
    accepted = ok(site.http.post(f"{kb.path}/feedback/{first['id']}/accept", json={"set": "bots"}))
    assert accepted["answer"] == DELETED
    reports = [
        site.finished(start(kb, route, questions=questions))
        for route in ("evaluations", "tunings", "audits")
    ]
    broken = {
        "file": ("x.md", "---\nzebra7file: 1\nzebra7file: 2\naccess: {zebra7file: 1}\n---\nA")
    }
    upload = ok(site.http.post(f"{kb.path}/files", files=broken, params={"wait": False}), 202)
    site.finished(upload)
    # Its window is an hour that has just ended, so it waits with its questions.
    hours = (datetime.now(UTC) - timedelta(hours=ago) for ago in (2, 1))
    window = "-".join(f"{hour:%H:%M}" for hour in hours)
    waiting = start(kb, "reindex", language="de", window=window, questions=questions)
    kb.delete("a")
    kb.put(doc("b", KEPT))
    assert traces(site) >= {b"zebra7deleted", b"zebra7replaced", b"zebra7file"}

    result = site.finished(start(kb, "compactions"))["result"]
    assert traces(site) == set()
    assert result == {"labels": 4, "feedback": 1, "searches": 2}
    for erased in questions[:2]:
        del erased["answer"]
    assert ok(site.http.get(f"{kb.path}/labels/default"))["questions"] == questions[:5]
    [offer] = ok(site.http.get(f"{kb.path}/feedback"))["feedback"]
    assert offer["document_id"] == "c"
    searches = entries(site, collection=kb.name, kind="search")
    assert [each["detail"].get("query") for each in searches] == [
        "refund override",
        None,
        "gift cards",
        None,
    ]
    for report in reports:
        problem(site.http.get(f"/v1/jobs/{report['id']}"), 404)
    assert site.finished(upload)["result"]["files"][0]["code"]
    assert ok(site.http.delete(f"/v1/jobs/{waiting['id']}"))["status"] == "cancelled"


def test_an_audit_under_way_starts_again(site, tap):
    kb = site.collection(*(doc(id, DELETED.replace("7", "8")) for id in "ab"))
    queries = "how do I export an invoice", "where is my parcel"
    unanswered = [{"id": query, "query": query, "relevant": []} for query in queries]
    with tap.held():
        audit = start(kb, "audits", questions=unanswered)
        assert tap.reached.wait(60)
        kb.delete("a")
        kb.delete("b")
        site.finished(start(kb, "compactions"))
    assert site.finished(audit)["result"]["documents"] == 0


def test_no_copy_of_a_row_is_left_in_sqlites_pages(tmp_path):
    rng, live = random.Random(1), {}
    with closing(Database(sqlite_url(tmp_path / "store"))) as database:
        with database.write() as connection:
            connection.exec_driver_sql("CREATE TABLE t (id TEXT PRIMARY KEY, text TEXT)")
            for number in range(20_000):
                key = str(rng.randrange(2000))
                connection.exec_driver_sql("DELETE FROM t WHERE id = ?", (key,))
                live[key] = f"zebra{number}q"
                row = key, f"{live[key]} " * rng.randrange(2, 60)
                connection.exec_driver_sql("INSERT INTO t VALUES (?, ?)", row)
        database.scrub()
        stored = (tmp_path / "store").read_bytes().decode("latin-1")
    assert set(re.findall(r"zebra\d+q", stored)) == set(live.values())
