import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from tests.support import doc, eventually, ok, problem

OTHER_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TOPICS = {"a": "Refunds take five days", "b": "Reset your password", "c": "The parcel is late"}


def start(kb, **request):
    return ok(kb.http.post(f"{kb.path}/reindex", json=request), 202)


def reindex(kb, **request):
    job = kb.site.finished(start(kb, **request))
    assert job["status"] == "succeeded", job
    return job["result"]


def cosines(kb):
    hits = kb.search("money back", mode="dense", rerank=False, explain=True, limit=100)["results"]
    return {hit["text"]: round(hit["explain"]["dense"], 2) for hit in hits}


@pytest.fixture
def topics(site):
    return site.collection(*(doc(*each) for each in TOPICS.items()))


def test_a_switch_under_searches_and_writes_and_its_rollback(site, topics):
    done = threading.Event()

    def write():
        count = 0
        while not done.is_set():
            topics.put(doc(f"n{count % 40}", f"Note {count}"))
            count += 1

    def search():
        while not done.is_set():
            assert topics.ids("money back", mode="dense", rerank=False)[0] == "a"

    with ThreadPoolExecutor(2) as pool:
        traffic = [pool.submit(write), pool.submit(search)]
        try:
            assert reindex(topics, embedding_model=OTHER_MODEL)["switched"]
        finally:
            done.set()
    assert [each.result() for each in traffic] == [None, None]
    topics.put(doc("later", "Written after the switch"))
    topics.delete("b")
    documents = ok(site.http.get(f"{topics.path}/documents"))["documents"]
    assert cosines(topics) == cosines(site.collection(*documents, embedding_model=OTHER_MODEL))
    reindex(topics, rollback=True)
    assert cosines(topics) == cosines(site.collection(*documents))
    ok(site.http.delete(f"{topics.path}/old-vectors"), 204)
    problem(site.http.post(f"{topics.path}/reindex", json={"rollback": True}), 409)


def test_a_new_model_leaves_the_keyword_index_alone(site, topics):
    record = site.service.collections.record(topics.name)
    sparse = site.service.settings.data_dir / "indexes" / record.id / "sparse"
    before = {path: path.stat().st_mtime_ns for path in sparse.glob("*.idx")}
    reindex(topics, embedding_model=OTHER_MODEL)
    assert {path: path.stat().st_mtime_ns for path in sparse.glob("*.idx")} == before != {}


def test_an_upsert_embedded_before_the_switch_is_embedded_again(site, topics, tap):
    with tap.held():
        job = topics.enqueue(doc("d", "In flight"))
        assert tap.reached.wait(10)
        reindex(topics, embedding_model=OTHER_MODEL)
    site.finished(job)
    fresh = site.collection(doc("d", "In flight"), embedding_model=OTHER_MODEL)
    assert cosines(fresh).items() <= cosines(topics).items()


def test_new_chunking_and_language_rebuild_both_indexes(site, tap):
    kb = site.collection(doc("a", "Rechnungen. " * 40, access={"deny": ["x"]}))
    reindex(kb, chunking={"max_tokens": 40}, language="de")
    described = ok(site.http.get(kb.path))
    assert (described["passages"] > 2, described["language"]) == (True, "de")
    assert set(kb.ids("Rechnung", mode="sparse", principals=["y"])) == {"a"}
    assert kb.ids("Rechnung") == []
    tap.texts.clear()
    reindex(kb, rollback=True)
    assert (ok(site.http.get(kb.path))["passages"], tap.texts) == (1, [])


def test_it_does_not_switch_to_a_worse_model_unasked(site, topics, cli, tmp_path, monkeypatch):
    other = site.service.models.embedder(OTHER_MODEL)
    start = other.start_queries
    monkeypatch.setattr(other, "start_queries", lambda texts: lambda: np.negative(start(texts)()))
    questions = tmp_path / "q.jsonl"
    questions.write_text(json.dumps({"query": "money back", "relevant": ["a"]}))
    command = "reindex", "-c", topics.name, "--model", OTHER_MODEL, "--questions", questions
    refused = cli(*command, status=1)
    assert ("will take about" in refused.err, "ranks worse" in refused.err) == (True, True)
    assert ok(site.http.get(topics.path))["embedding_model"] != OTHER_MODEL
    assert "min_score" in cli(*command, "--force").out


def test_it_can_be_held_paused_and_cancelled(site, topics, cli):
    def state(job):
        return ok(site.http.get(f"/v1/jobs/{job['id']}"))

    later = [datetime.now(UTC) + timedelta(hours=hours) for hours in (2, 3)]
    held = start(topics, embedding_model=OTHER_MODEL, window="{:%H:%M}-{:%H:%M}".format(*later))
    problem(site.http.post(f"{topics.path}/reindex", json={"language": "de"}), 409)
    assert reindex(site.collection(), embedding_model=OTHER_MODEL)["switched"]
    assert state(held)["progress"] == 0
    cli("reindex", "-c", topics.name, "--cancel")

    slow = start(topics, embedding_model=OTHER_MODEL, passages_per_second=0.1)
    eventually(lambda: state(slow)["status"] == "running")
    assert "paused" in cli("reindex", "-c", topics.name, "--pause").out
    assert (state(slow)["paused"], state(slow)["status"]) == (True, "queued")
    cli("reindex", "-c", topics.name, "--resume")
    assert site.finished(slow)["result"]["switched"]
