"""Several servers and a worker on one PostgreSQL."""

from contextlib import ExitStack, closing
from datetime import timedelta

import pytest

from tests.support import ROOT, Collection, doc, eventually, problem, serving
from tests.test_reindex import OTHER_MODEL, reindex
from twinrank.service import Service
from twinrank.settings import Settings
from twinrank.store import jobs


@pytest.fixture(scope="module")
def shared(postgresql):
    return {"database_url": postgresql.new_database(), "admin_key": "k", "run_jobs": False}


@pytest.fixture(scope="module")
def replicas(shared, tmp_path_factory):
    with ExitStack() as stack:
        yield [
            stack.enter_context(serving(tmp_path_factory.mktemp("r"), **shared)) for _ in range(2)
        ]


@pytest.fixture
def worker(shared, tmp_path):
    return lambda: closing(
        Service(Settings(data_dir=tmp_path, config_dir=ROOT / "config", **shared), serving=False)
    )


def pair(replicas, *documents):
    here = replicas[0].collection(*documents)
    return here, Collection(replicas[1], here.name)


def test_a_write_through_one_holds_on_the_others_very_next_search(replicas):
    here, there = pair(replicas)
    for writer, reader in [(here, there), (there, here)] * 3:
        writer.put(doc("a", "Override code", access={}))
        assert reader.ids("override", rerank=False) == ["a"]
        writer.patch("a", access={"allow": []})
        assert reader.ids("override", rerank=False) == []


def test_a_replica_that_cannot_catch_up_refuses_but_not_for_new_documents(replicas):
    here, there = pair(replicas, doc("a", "Override code"))
    assert there.ids("override", rerank=False) == ["a"]
    record = replicas[1].service.collections.record(here.name)
    with replicas[1].service.engine._follower(record)._lock:
        here.put(doc("b", "Override too"))
        assert there.ids("override", rerank=False) == ["a"]
        here.delete("a")
        assert problem(there.ask("override"), 503)["code"] == "index_behind"
    assert there.ids("override", rerank=False) == ["b"]


def test_a_worker_takes_over_a_dead_ones_job(replicas, worker, monkeypatch):
    here, there = pair(replicas)
    job = here.enqueue(doc("a", "Queued text"))
    monkeypatch.setattr(jobs, "LEASE", timedelta(seconds=1))
    database = replicas[0].service.database
    with database.write_rows() as first, database.write_rows() as second:
        dead = jobs.claim(first, "upsert", [])
        assert (dead.id, jobs.claim(second, "upsert", [])) == (job["id"], None)
    with worker():
        assert replicas[1].finished(job)["status"] == "succeeded"
    assert there.ids("queued", rerank=False) == ["a"]


def test_every_replica_follows_a_switch_of_model(replicas, worker):
    here, there = pair(replicas, doc("a", "Refunds take five days"))

    def cosine(kb):
        return kb.search("money back", explain=True, rerank=False)["results"][0]["explain"]["dense"]

    before = cosine(there)
    with worker():
        assert reindex(here, embedding_model=OTHER_MODEL)["switched"]
    eventually(lambda: cosine(here) == cosine(there) != before)


def test_service_resumes_unaided_after_the_database_crashes(replicas, postgresql):
    here, there = pair(replicas, doc("a", "Kept"))
    postgresql.kill()
    try:
        for response in (there.ask("kept"), here.post(doc("b", "Lost")), there.http.get("/readyz")):
            assert "127.0.0.1" not in problem(response, 503)["detail"]
    finally:
        postgresql.start()
    assert there.ids("kept", rerank=False) == ["a"]


def test_a_backup_moves_between_databases(site, cli, postgresql, tmp_path, monkeypatch):
    with serving(tmp_path / "old") as old:
        old.collection(doc("a", "Kept", access={"deny": ["x"]}), name="kb")
        monkeypatch.setenv("TWINRANK_DATA_DIR", str(tmp_path / "old"))
        cli("backup", tmp_path / "first")
    url = postgresql.new_database()
    monkeypatch.setenv("TWINRANK_DATABASE_URL", url)
    cli("restore", tmp_path / "first")
    with serving(tmp_path / "new", database_url=url) as new:
        assert Collection(new, "kb").ids("kept", principals=["y"], rerank=False) == ["a"]
        new.key("search")
        assert "1 documents, 1 keys" in cli("backup", tmp_path / "second").out
        problem(new.http.get("/v1/jobs/%00"), 422)
