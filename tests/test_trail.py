import json
import sqlite3
from contextlib import closing

import pytest

from tests.support import bearer, doc, ok, serving

STAFF = {"allow": ["staff"]}


def entries(site, headers=None, **params):
    return ok(site.http.get("/v1/trail", params=params, headers=headers))["entries"][::-1]


def test_changes_are_entered_with_who_made_them(site, cli):
    kb = site.collection(doc("open", "Text"), doc("a", "Text", access=STAFF))
    key = ok(
        site.http.post("/v1/keys", json={"name": "sync", "role": "write", "collections": ["*"]}),
        201,
    )
    site.finished(
        ok(
            kb.post(
                doc("a", "Text", access={}), params={"wait": False}, headers=bearer(key["key"])
            ),
            202,
        )
    )
    kb.put(doc("a", "Edited"))
    kb.patch("a", access=STAFF)
    kb.delete("a")
    kb.search("text")
    ok(site.http.patch(kb.path, json={"default_access": STAFF}))
    ok(site.http.delete(kb.path), 204)
    ok(site.http.delete(f"/v1/keys/{key['id']}"), 204)

    trail = entries(site, collection=kb.name)
    assert [f"{each['kind']} {each['action']}" for each in trail] == [
        "collection created",
        "access created",
        "access changed",
        "access changed",
        "access deleted",
        "collection changed",
        "collection deleted",
    ]
    assert (trail[2]["actor"], trail[2]["detail"]) == (
        f"sync ({key['id']})",
        {"before": STAFF, "after": {}},
    )
    about_key = cli("trail", "--subject", key["id"], "--json").out
    assert [each["action"] for each in json.loads(about_key)["entries"]] == ["revoked", "created"]
    assert key["key"] not in about_key
    assert "access deleted" in cli("trail", "-c", kb.name).out


def test_a_reviewer_reads_only_its_collections_a_page_at_a_time(site):
    kb = site.collection(*(doc(f"d{n}", "Text", access=STAFF) for n in range(3)))
    reviewer = site.key("reviewer", [kb.name])
    everything = entries(site, reviewer)
    assert [each["collection"] for each in everything] == [kb.name] * 4
    first = ok(site.http.get("/v1/trail", params={"limit": 3}, headers=reviewer))
    assert (
        entries(site, reviewer, cursor=first["next_cursor"]) + first["entries"][::-1] == everything
    )


@pytest.mark.parametrize("level", ["on", "queries"])
def test_searches_are_entered_when_asked_for_and_expire(tmp_path, level):
    with serving(tmp_path, search_trail=level) as site:
        kb = site.collection(doc("a", "Refunds", {"n": 1}))
        reply = kb.search(
            "my private refund",
            site.key("search", principals=["user:7"]),
            filter={"n": 1},
            rerank=False,
        )
        [entry] = entries(site, kind="search")
        assert entry["subject"] == reply["search_id"]
        assert (
            entry["detail"].items()
            >= {
                "principals": ["user:7"],
                "filter": {"n": 1},
                "passages": [["a", reply["results"][0]["passage_id"]]],
            }.items()
        )
        assert ("private" in json.dumps(entry)) == (level == "queries")
        with closing(sqlite3.connect(tmp_path / "twinrank.db")) as store, store:
            store.execute("UPDATE trail SET at = datetime('now', '-31 days')")
        site.service.trail.expire()
        assert {each["kind"] for each in entries(site)} == {"profile", "collection", "key"}
