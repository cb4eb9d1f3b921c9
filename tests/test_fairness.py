"""No caller's work keeps out a revocation, or another collection's work."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.sources import Source
from tests.support import doc, eventually, hanging_up, ok, problem, serving
from tests.test_trail import entries
from twinrank.domain import limits
from twinrank.ingest import upserts
from twinrank.models.network import Network

STAFF = {"allow": ["staff"]}


def unfinished(kb):
    return ok(kb.http.get("/v1/jobs", params={"collection": kb.name}))["jobs"]


def test_upserts_that_wait_hold_no_place_and_end_when_their_callers_leave(site, tap):
    kb = site.collection(doc("a", "Refunds"), doc("b", "Returns"))
    key = ok(
        site.http.post("/v1/keys", json={"name": "k", "role": "write", "collections": ["*"]}), 201
    )
    with tap.held():
        large = kb.enqueue(*(doc(f"d{n}", f"Text {n}") for n in range(40)))
        with ExitStack() as callers:
            for n in range(40):
                batch = {"documents": [doc(f"d{n}", "Later")]}
                callers.enter_context(hanging_up(site, f"{kb.path}/documents", batch))
                eventually(lambda n=n: len(unfinished(kb)) == n + 2)
            kb.patch("a", access=STAFF)
            kb.delete("b")
            ok(site.http.delete(f"/v1/keys/{key['id']}"), 204)
            assert kb.put(doc("a", "Refunds", {"edited": True}))["updated"] == 1
        eventually(lambda: len(unfinished(kb)) == 1)
    assert site.finished(large)["result"]["created"] == 40
    assert kb.get("d7")["text"] == "Text 7"


def test_revocations_have_room_when_writes_have_none(site, tap):
    kb = site.collection(doc("a", "Refunds"))
    with ThreadPoolExecutor(25) as pool, tap.held():
        job = kb.enqueue(doc("queued", "Text"))
        writes = [pool.submit(kb.post, doc(f"d{n}", f"Text {n}")) for n in range(25)]
        refused = eventually(lambda: [each for each in writes if each.done()])
        assert problem(refused[0].result(), 503)["code"] == "overloaded"
        kb.patch("a", access=STAFF)
        assert ok(site.http.delete(f"/v1/jobs/{job['id']}"))["status"] == "cancelled"
        assert site.collection().search("refunds")["results"] == []


def test_long_queries_are_not_embedded_for_a_caller_who_has_left(site, monkeypatch):
    kb, embedded, infer = site.collection(doc("a", "退款")), [], Network._infer
    queries = [f"{n} " + "word " * 40 for n in range(9)]
    with ExitStack() as caller:

        def leave_then_infer(network, encoding):
            embedded.append(encoding)
            caller.close()
            eventually(lambda: not any(a.remaining() for a in site.service.requests._allowances))
            return infer(network, encoding)

        monkeypatch.setattr(Network, "_infer", leave_then_infer)
        request = {"query": queries[0], "queries": queries[1:]}
        caller.enter_context(hanging_up(site, f"{kb.path}/search", request))
        eventually(lambda: embedded and not site.service.requests._allowances)
    assert len(embedded) <= site.service.models._workers.count < len(queries)


def test_a_slow_job_holds_up_no_other_collections(site):
    slow, other = (site.collection(*(doc(f"d{n}", f"Text {n}") for n in range(3))) for _ in "ab")
    request = {"language": "de", "passages_per_second": 0.1}
    throttled = ok(site.http.post(f"{slow.path}/reindex", json=request), 202)
    quick = ok(site.http.post(f"{other.path}/reindex", json={"language": "de"}), 202)
    assert site.finished(quick)["result"]["switched"]
    assert ok(site.http.delete(f"/v1/jobs/{throttled['id']}"))["status"] == "cancelled"


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(limits, "BATCH_DOCUMENTS", 4)
    monkeypatch.setattr(upserts, "_PART_DOCUMENTS", 3)
    monkeypatch.setattr(upserts, "_REMOVED_AT_ONCE", 2)


def sheet(rows, answer="Answer"):
    return "question,answer\n" + "".join(f"Row {n}?,{answer} {n}\n" for n in rows)


@pytest.mark.usefixtures("small_parts")
def test_a_large_sheet_is_stored_in_parts_with_other_writes_between(
    site, cli, tmp_path, monkeypatch
):
    source, other = Source(site, cli, tmp_path), site.collection(doc("a", "Text"))
    ok(source.upload("faq.csv", sheet(range(10), "Old")))
    prepare, seen = upserts.UpsertJob._prepare, []

    def write_elsewhere_first(job, record, ids, report, keep_all):
        if not keep_all:
            seen.append(sum("New" in each["text"] for each in source.documents().values()))
            other.patch("a", metadata={"n": len(seen)})
            if seen[-1]:
                problem(site.http.delete(f"/v1/jobs/{record.id}"), 409)
        return prepare(job, record, ids, report, keep_all)

    monkeypatch.setattr(upserts.UpsertJob, "_prepare", write_elsewhere_first)
    result = ok(source.upload("faq.csv", sheet(range(5, 13), "New")))
    assert seen == [0, 3, 6, 8, 8]
    removed = [note for note in result["files"][0]["notes"] if note["kind"] == "removed"]
    assert (result["created"], result["updated"], len(removed)) == (3, 5, 5)
    assert {d["text"] for d in source.documents().values()} == {f"New {n}" for n in range(5, 13)}


@pytest.mark.usefixtures("small_parts")
def test_a_load_that_is_cut_off_between_parts_is_finished(site, cli, tmp_path, monkeypatch):
    source = Source(site, cli, tmp_path)
    ok(source.upload("faq.csv", sheet([99])))
    prepare, cut = upserts.UpsertJob._prepare, []

    def fail_once_half_way(job, record, ids, report, keep_all):
        if len(source.documents()) > 1 and not cut:
            cut.append(record.id)
            raise OSError("the disk has failed")
        return prepare(job, record, ids, report, keep_all)

    monkeypatch.setattr(upserts.UpsertJob, "_prepare", fail_once_half_way)
    problem(source.upload("faq.csv", sheet(range(8))), 503)
    assert site.finished({"id": cut[0]})["result"]["created"] == 8
    assert len(source.documents()) == 8


def test_a_search_waits_for_no_write_and_its_entry_outlives_a_stop(tmp_path):
    with serving(tmp_path, search_trail="on") as site:
        kb = site.collection(doc("a", "Refunds"), name="kb")
        with site.service.database.write():
            asked = [kb.search("refund")["search_id"] for _ in range(3)]
        asked.append(kb.search("refund")["search_id"])
    with serving(tmp_path) as site:
        assert [each["subject"] for each in entries(site, kind="search")] == asked
