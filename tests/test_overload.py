import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

from tests.support import doc, eventually, hanging_up, ok, problem, serving
from twinrank.api.admission import Lane
from twinrank.domain.errors import Unavailable
from twinrank.domain.profiles import RerankSettings
from twinrank.engine.local.keyword_search import KeywordSearcher
from twinrank.engine.local.segments import Segments


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    with serving(
        tmp_path_factory.mktemp("data"), max_searches=8, threads=1, deadline_seconds=3
    ) as site:
        kb = site.collection(*(doc(f"d{n}", f"Refund rule {n}") for n in range(30)))
        kb.search("refund")
        yield kb


class Jam:
    """Holds every search in its vector scan, so that they pile up."""

    def __init__(self):
        self.held, self.release, self.patch = [], threading.Event(), pytest.MonkeyPatch()

    def __enter__(self):
        scan = Segments.nearest

        def wait_then_scan(*arguments):
            self.held.append(arguments)
            self.release.wait(20)
            return scan(*arguments)

        self.patch.setattr(Segments, "nearest", wait_then_scan)
        return self

    def __exit__(self, *_):
        self.release.set()
        self.patch.undo()

    def holds(self, count):
        eventually(lambda: len(self.held) == count)


def test_it_reranks_less_then_not_at_all_then_refuses(small):
    with ThreadPoolExecutor(8) as pool, Jam() as jam:
        replies = []
        for count in range(1, 9):
            replies.append(pool.submit(small.search, "refund", explain=True))
            jam.holds(count)
        refused = small.ask("refund")
        assert (problem(refused, 503)["code"], refused.headers["retry-after"]) == (
            "overloaded",
            "1",
        )
        small.patch("d0", metadata={"writes": "still pass"})
    seen = [
        (r["degraded"], r["results"][0]["explain"]["rerank"] is not None)
        for r in (e.result() for e in replies)
    ]
    assert seen == [([], True)] * 2 + [(["rerank"], True)] * 2 + [(["rerank"], False)] * 4
    assert small.search("refund")["degraded"] == []


def test_work_is_dropped_for_a_caller_who_has_gone(small, monkeypatch):
    reranker, read = small.site.service.models.reranker(RerankSettings().model), []
    score = reranker.score
    monkeypatch.setattr(reranker, "score", lambda pairs: read.append(pairs[0][0]) or score(pairs))
    with Jam() as jam:
        with hanging_up(small.site, f"{small.path}/search", {"query": "refund"}):
            jam.holds(1)
        time.sleep(0.2)
    small.search("rule")
    assert set(read) == {"rule"}


def test_a_search_past_its_deadline_is_refused(small):
    with ThreadPoolExecutor(1) as pool, Jam():
        late = pool.submit(small.ask, "refund")
        time.sleep(3.2)
    assert problem(late.result(), 503)["code"] == "deadline_passed"


def test_a_collection_that_fills_the_room_leaves_another_its_part(small):
    other = small.site.collection(doc("a", "Refund rule"))
    with ThreadPoolExecutor(9) as pool, Jam() as jam:
        flood = [pool.submit(small.ask, "refund") for _ in range(9)]
        assert problem(next(as_completed(flood)).result(), 503)["code"] == "overloaded"
        # They take turns, so only one of them reaches the scan.
        jam.holds(1)
        reply = other.search("refund", mode="sparse")
        assert (len(jam.held), reply["degraded"], len(reply["results"])) == (1, [], 1)


def fail(*_):
    raise RuntimeError("broken")


@pytest.mark.parametrize(
    ("stage", "method"), [("sparse", (KeywordSearcher, "search")), ("dense", (Segments, "nearest"))]
)
def test_if_one_retriever_fails_the_other_answers_within_the_rules(
    site, monkeypatch, stage, method
):
    kb = site.collection(doc("a", "Refunds"), doc("b", "Refund code", access={"allow": ["x"]}))
    monkeypatch.setattr(*method, fail)
    reply = kb.search("refund")
    assert (reply["degraded"], [hit["document_id"] for hit in reply["results"]]) == ([stage], ["a"])
    problem(kb.ask("refund", mode=stage), 503)


def test_if_the_reranker_fails_the_fused_order_answers(site, demo, monkeypatch):
    monkeypatch.setattr(site.service.models.reranker(RerankSettings().model), "score", fail)
    reply = demo.search("reset my password")
    assert (reply["degraded"], reply["results"]) == (
        ["rerank"],
        demo.search("reset my password", rerank=False)["results"],
    )


def test_only_the_metrics_route_is_exempt_from_admission(site, monkeypatch):
    kb = site.collection(doc("metrics", "What we measure"))

    def refuse(*_):
        raise Unavailable("at capacity", code="overloaded")

    monkeypatch.setattr(Lane, "admit", refuse)
    assert problem(site.http.get(kb.at("metrics")), 503)["code"] == "overloaded"
    assert site.http.get("/metrics").status_code == 200


def test_a_name_that_ends_like_a_route_is_not_taken_for_it(site):
    kb = site.collection(doc("a", "Refunds"))
    questions = [{"id": f"q{n}", "query": "refund " * 100, "relevant": ["a"]} for n in range(100)]
    ok(site.http.post(f"{kb.path}/labels/feedback", json={"questions": questions}))
    assert problem(site.http.get(f"{kb.path}/documents/v1/dify/retrieval"), 404)
