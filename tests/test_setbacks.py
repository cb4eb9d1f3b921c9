"""A job or an index that keeps failing says so, and takes nothing else down."""

import errno
import logging
import shutil
from datetime import timedelta

import pytest

from tests.support import doc, eventually, ok, problem, serving
from twinrank.domain.errors import Unavailable
from twinrank.engine.local.replay import Replayer
from twinrank.engine.local.tantivy_index import TantivyIndex, TantivyReader
from twinrank.ingest import upserts
from twinrank.jobs import setbacks
from twinrank.store import jobs


def status_of(site, job):
    return ok(site.http.get(f"/v1/jobs/{job['id']}"))


def test_a_job_that_keeps_killing_its_runner_is_failed(tmp_path, database_url, monkeypatch):
    monkeypatch.setattr(jobs, "LEASE", timedelta())
    with serving(tmp_path, database_url=database_url, run_jobs=False) as site:
        kb = site.collection(name="kb")
        deadly, innocent = kb.enqueue(doc("a", "Deadly")), kb.enqueue(doc("b", "Harmless"))
        with site.service.database.write() as connection:
            for _ in range(setbacks.MOST_CRASHES):
                assert jobs.claim(connection, "upsert", []).id == deadly["id"]
    monkeypatch.undo()
    with serving(tmp_path, database_url=database_url) as site:
        assert site.finished(deadly)["error"]["code"] == "job_crashed"
        assert site.finished(innocent)["status"] == "succeeded"


@pytest.fixture
def hasty(monkeypatch):
    monkeypatch.setattr(setbacks, "_FIRST_DELAY_SECONDS", 0)
    monkeypatch.setattr(upserts, "_EMBED_AT_ONCE", 2)


def overloaded(seconds=0):
    return Unavailable("it answered 429", code="model_server_unavailable", retry_after=seconds)


@pytest.mark.usefixtures("hasty")
def test_a_job_that_is_tried_again_keeps_the_vectors_it_has(site, tap, monkeypatch):
    monkeypatch.setattr(setbacks, "MOST_ATTEMPTS", 2)
    embedder = site.service.models.embedder(site.service.settings.embedding_model)
    embed, calls = embedder.embed_passages, []

    def refuse_every_other(texts):
        calls.append(texts)
        if len(calls) % 2 == 0:
            raise overloaded()
        return embed(texts)

    monkeypatch.setattr(embedder, "embed_passages", refuse_every_other)
    job = site.finished(site.collection().enqueue(*(doc(f"d{n}", f"Text {n}") for n in range(8))))
    assert (job["status"], job["error"], len(tap.texts)) == ("succeeded", None, 8)


@pytest.mark.usefixtures("hasty")
def test_a_model_server_that_stays_down_shows_in_the_job_and_then_fails_it(site, tap):
    tap.failure = overloaded(3600)
    waiting = site.collection().enqueue(doc("a", "Text"))
    assert "429" in eventually(lambda: status_of(site, waiting)["error"])["detail"]
    tap.failure = overloaded()
    failed = site.finished(site.collection().enqueue(doc("a", "Text")))
    assert (failed["status"], failed["error"]["code"]) == ("failed", "model_server_unavailable")
    assert status_of(site, waiting)["status"] == "queued"
    ok(site.http.delete(f"/v1/jobs/{waiting['id']}"))


def assert_health(site, kb, *, failing):
    eventually(lambda: site.http.get("/readyz").status_code == (503 if failing else 200))
    assert f"twinrank_failing_indexes {failing:.1f}" in site.http.get("/metrics").text
    assert ("index" in kb.search("refund", mode="dense")["degraded"]) == failing


def test_a_log_that_cannot_be_replayed_shows_everywhere(site, monkeypatch, caplog):
    kb = site.collection(doc("a", "Refunds"))

    def fail(*_):
        raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as broken:
        broken.setattr(Replayer, "advance", fail)
        assert problem(kb.post(doc("b", "Refund fees")), 503)["code"] == "index_failed"
        assert_health(site, kb, failing=True)
        assert kb.ids("refund") == ["a"]
        # The revocation is stored all the same, and then nothing is served.
        problem(site.http.patch(kb.at("a"), json={"access": {"allow": []}}), 503)
        problem(kb.ask("refund"), 503)
    assert_health(site, kb, failing=False)
    assert kb.ids("refund") == ["b"]
    [logged] = [each for each in caplog.records if each.levelno == logging.ERROR]
    assert kb.name in logged.getMessage()


class BrokenSearcher:
    def __init__(self, searcher):
        self.num_docs = searcher.num_docs

    def __getattr__(self, _):
        raise OSError("the file is damaged")


def test_vectors_answer_when_the_keyword_index_cannot_be_read(site, monkeypatch):
    hidden = doc("c", "Refund code E-1234", access={"allow": ["x"]})
    kb = site.collection(doc("a", "Refunds take five days"), doc("b", "Refund fees"), hidden)
    read = TantivyIndex.reader
    with monkeypatch.context() as broken:
        broken.setattr(
            TantivyIndex, "reader", lambda i: TantivyReader(BrokenSearcher(read(i)._searcher))
        )
        kb.patch("b", metadata={"n": 1})
        for mode, degraded in (("dense", ["index"]), ("hybrid", ["index", "sparse"])):
            reply = kb.search("refnud error E-1234", mode=mode)
            assert {hit["document_id"] for hit in reply["results"]} == {"a", "b"}
            assert set(reply["degraded"]) - {"index"} == set(degraded) - {"index"}
        first, second = (hit["passage_id"] for hit in reply["results"])
        [hit] = kb.search("refund", mode="dense", exclude=[first])["results"]
        assert hit["passage_id"] == ok(kb.read(second))["passages"][0]["passage_id"] == second
        problem(kb.ask("refund", mode="sparse"), 503)
        assert_health(site, kb, failing=True)
    assert_health(site, kb, failing=False)
    assert kb.search("refund")["degraded"] == []


@pytest.mark.parametrize("noticed_by", ["hybrid", "sparse", "a write"])
def test_files_that_are_damaged_under_a_running_server_are_built_anew(site, noticed_by):
    kb = site.collection(doc("a", "Refunds take five days"), doc("b", "Returns are free"))
    assert kb.ids("returns", mode="sparse") == ["b"]
    folder = (
        site.service.settings.data_dir / "indexes" / site.service.collections.record(kb.name).id
    )
    if noticed_by == "a write":
        shutil.rmtree(folder)
        kb.post(doc("c", "Gift cards"))
    else:
        for path in folder.glob("sparse/*.term"):
            with path.open("r+b") as file:
                file.write(bytes(path.stat().st_size))
        first = kb.ask("refund", mode=noticed_by)
        assert first.status_code == 503 or "sparse" in ok(first)["degraded"]
    assert_health(site, kb, failing=False)
    assert kb.ids("refund", mode="sparse") == ["a"]
