"""A store that goes backwards, as after a failover or when a database file is put back."""

import shutil
import threading

import pytest
import sqlalchemy as sa

from tests.support import MODES, Collection, doc, ok, problem, serving
from twinrank.engine.local.builder import Builder
from twinrank.store import collections
from twinrank.store.schema import metadata

NOBODY = {"allow": []}


def saved(site):
    with site.service.database.read() as connection:
        return {
            table: [dict(row) for row in connection.execute(table.select()).mappings()]
            for table in metadata.sorted_tables
        }


def put_back(site, state):
    with site.service.database.write() as connection:
        for table in reversed(state):
            connection.execute(table.delete())
        for table, rows in state.items():
            if rows:
                connection.execute(table.insert(), rows)


def found(kb):
    [same] = {tuple(sorted(kb.ids("code", mode=mode, rerank=False, limit=9))) for mode in MODES}
    return list(same)


def test_a_lost_write_is_not_served(site):
    kb = site.collection(doc("a", "Override code", access=NOBODY), doc("b", "Dress code"))
    before = saved(site)
    kb.put(doc("a", "Override code", access={}))
    assert found(kb) == ["a", "b"]
    put_back(site, before)
    assert found(kb) == ["b"]
    kb.patch("b", access=NOBODY)
    assert found(kb) == []


def diverged(site, later_writes):
    """A collection that serves one history, and a state of the store that has another."""
    kb = site.collection(doc("a", "Override code"), doc("b", "Dress code"))
    common = saved(site)
    kb.patch("a", access=NOBODY)
    for number in range(later_writes):
        kb.put(doc(f"n{number}", "Post code"))
    other = saved(site)
    put_back(site, common)
    kb.patch("b", metadata={"lost": True})
    assert found(kb) == ["a", "b"]
    return kb, other


@pytest.mark.parametrize("later_writes", [0, 1, 2])
def test_it_is_noticed_when_the_head_has_come_back(site, later_writes):
    kb, other = diverged(site, later_writes)
    put_back(site, other)
    assert found(kb) == ["b", "n0", "n1"][: 1 + later_writes]


def test_a_follower_that_cannot_rebuild_yet_refuses(site, monkeypatch):
    kb, other = diverged(site, later_writes=1)
    record = site.service.collections.record(kb.name)
    monkeypatch.setattr("twinrank.engine.local.follower._FIRST_LOAD_SECONDS", 0)
    with site.service.engine._follower(record)._lock:
        put_back(site, other)
        assert problem(kb.ask("code"), 503)["code"] == "index_behind"


def test_a_write_that_was_half_indexed_and_then_lost_is_not_served(site, monkeypatch):
    kb = site.collection(doc("a", "Dress code"))
    before = saved(site)

    def fail(*_):
        raise OSError(5, "Input/output error")

    with monkeypatch.context() as broken:
        broken.setattr(Builder, "snapshot", fail)
        problem(site.http.patch(kb.at("a"), json={"metadata": {"lost": True}}), 503)
        put_back(site, before)
    kb.put(doc("b", "Post code"))
    hits = kb.search("code", mode="sparse", rerank=False)["results"]
    assert sorted((hit["text"], hit["metadata"]) for hit in hits) == [
        ("Dress code", {}),
        ("Post code", {}),
    ]


def test_a_reindex_installs_nothing_from_a_lost_write(site, tap):
    kb = site.collection(doc("a", "Override code. " * 90, access=NOBODY))
    kb.put(doc("b", "Dress code"))
    before = saved(site)
    kb.put(doc("a", "Override code. " * 90, access={}))
    with tap.held():
        job = ok(site.http.post(f"{kb.path}/reindex", json={"chunking": {"max_tokens": 64}}), 202)
        assert tap.reached.wait(60)
        # The job and its generation stay, as if the job had been queued before the lost write.
        kept = {t: rows for t, rows in saved(site).items() if t.name in ("jobs", "generations")}
        put_back(site, before | kept)
    assert site.finished(job)["result"]["switched"]
    assert found(kb) == ["b"]


def test_the_usual_search_reads_nothing_to_check(site):
    kb = site.collection(doc("a", "Dress code"))
    record, statements = site.service.collections.record(kb.name), []
    this_thread = threading.current_thread()

    def note(_connection, _cursor, statement, *_):
        if threading.current_thread() is this_thread:
            statements.append(statement)

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    try:
        site.service.engine.snapshot(record)
        assert statements == []
        kb.put(doc("b", "Post code"))
        assert site.service.engine.snapshot(record).sequence == 2
        assert statements
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)


def test_a_checkpoint_of_another_history_is_not_used(tmp_path, database_url):
    with serving(tmp_path / "data", database_url=database_url) as site:
        kb, other = diverged(site, later_writes=1)
        shutil.copytree(tmp_path / "data/indexes", tmp_path / "stale")
        put_back(site, other)
    shutil.rmtree(tmp_path / "data/indexes")
    shutil.move(tmp_path / "stale", tmp_path / "data/indexes")
    with serving(tmp_path / "data", database_url=database_url) as site:
        assert found(Collection(site, kb.name)) == ["b", "n0"]


def test_a_checkpoint_is_used_unless_it_is_older_than_the_store_remembers(
    site, monkeypatch, caplog
):
    monkeypatch.setattr(collections, "_CHANGES_REMEMBERED", 2)
    kb = site.collection(doc("a", "Dress code"))
    record = site.service.collections.record(kb.name)
    for writes, rebuilt in ((3, False), (4, True)):
        follower = site.service.engine._follower(record)
        with follower._lock, site.service.database.write() as connection:
            follower._published = None
            for _ in range(writes):
                collections.advance_head(connection, record, 1)
        assert found(kb) == ["a"]
        assert (f"Rebuilding the indexes of {kb.name}" in caplog.text) == rebuilt
