from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest

from tests.support import EVERY_PATH, doc, problem
from twinrank import demo as knowledge_base
from twinrank.domain.profiles import FusionSettings
from twinrank.engine.local import keyword_search
from twinrank.engine.protocol import KEYS, Keywords
from twinrank.quality.labels import read_questions
from twinrank.search.fuse import fuse
from twinrank.search.questions import Question
from twinrank.search.ranked_list import RankedList
from twinrank.search.understand import Query

DEMO_EXAMPLES = {
    "ORA-01555 snapshot too old": "analytics/ora-01555-snapshot-too-old",
    "why does my long-running report keep failing": "analytics/ora-01555-snapshot-too-old",
    "refund policy for order 88214-B": "store/returns",
    "send it back": "store/returns",
    "my package never arrived": "store/missing-delivery",
    "error 0x8007": "sync/error-0x8007",
}


@pytest.mark.parametrize(("query", "article"), DEMO_EXAMPLES.items())
def test_the_demo_examples_put_their_article_first(demo, query, article):
    assert demo.ids(query)[0] == article


def test_the_demo_does_not_echo_the_paraphrases(demo):
    for article, phrases in {
        "analytics/ora-01555-snapshot-too-old": ["long-running report", "keep failing"],
        "store/returns": ["send it back", "88214"],
        "store/missing-delivery": ["package", "never arrived"],
    }.items():
        text = demo.get(article)["text"].lower()
        assert not [phrase for phrase in phrases if phrase in text]


def test_rrf_gives_its_textbook_values():
    query = Query(Question("", ""), "", [], Keywords([]), [], {}, "en", True, ["en"], 3)
    candidates = RankedList.of(query, np.array([(n, n, n) for n in range(3)], KEYS))
    fused = fuse(
        candidates.assign(sparse_rank=[1, 1, 3], dense_rank=[np.inf, 10, 3]), FusionSettings()
    )
    assert fused["fused_score"].round(4).tolist() == [0.0317, 0.0307, 0.0164]
    assert fused["row"].tolist() == [2, 1, 0]


def test_without_rerank_the_order_is_rrf_of_the_shown_ranks(demo):
    hits = demo.search("cancel my subscription", rerank=False, explain=True, limit=30)["results"]
    for hit in hits:
        ranks = hit["ranks"]["sparse"], hit["ranks"]["dense"]
        assert hit["explain"]["fused"] == pytest.approx(sum(1 / (60 + r) for r in ranks if r))
        assert hit["explain"]["rerank"] is None
    assert [hit["ranks"]["fused"] for hit in hits] == list(range(1, 31))
    assert hits == sorted(hits, key=lambda hit: (-hit["explain"]["fused"], hit["passage_id"]))


@pytest.mark.parametrize("path", EVERY_PATH)
def test_the_reply_keeps_its_promises(demo, path):
    reply = demo.search("restore a deleted file", limit=12, **path)
    hits = reply["results"]
    assert len(hits) == 12
    scores = [hit["score"] for hit in hits]
    assert 0 <= scores[-1] < scores[0] <= reply["confidence"] == max(scores) <= 1
    assert scores[0] > 0.5
    for hit in hits:
        start, end = hit["span"]
        assert demo.get(hit["document_id"])["text"][start:end] == hit["text"]
        assert not {"access", "explain"} & hit.keys()
    for side in ("sparse", "dense"):
        ran = path["mode"] in ("hybrid", side)
        assert any(hit["ranks"][side] for hit in hits) == ran == (reply["took_ms"][side] > 0)
    assert (reply["took_ms"]["rerank"] > 0) == path["rerank"]
    assert reply["profile"]["name"] == "default"


def test_a_score_does_not_depend_on_the_limit(demo):
    one, ten = (demo.search("reset my password", limit=n)["results"] for n in (1, 10))
    assert one == ten[:1]


def test_each_score_is_the_passages_own(demo):
    rises = 0
    for question in read_questions(knowledge_base.QUESTIONS)[::4]:
        options = {"mode": "sparse", "rerank": False, "limit": 10}
        hits = demo.search(question.query, explain=True, **options)["results"]
        shorter = demo.search(question.query, explain=True, **options | {"limit": 3})["results"]
        assert shorter == hits[:3]
        rises += any(a["score"] < b["score"] for a, b in pairwise(hits))
        kept = demo.search(question.query, explain=True, min_score=0.5, **options)["results"]
        assert kept == [hit for hit in hits if hit["score"] >= 0.5]
    assert rises, "the order never disagreed with the estimates, so nothing was tested"


@pytest.mark.parametrize("query", ["ORA-01555 snapshot too old", "refund for a late delivery"])
def test_a_second_page_is_scored_like_the_first(demo, query):
    def scores(**fields):
        hits = demo.search(query, rerank=False, explain=True, **fields)["results"]
        return {hit["passage_id"]: (hit["score"], hit["explain"]["sparse"]) for hit in hits}

    whole = scores(limit=100)
    second = scores(exclude=list(whole)[:5])
    assert len(second) == 5
    assert second.items() <= whole.items()


def test_equal_passages_are_ordered_by_id(site):
    kb = site.collection(*(doc(f"copy{n}", "Restart the router") for n in range(7)))
    for path in EVERY_PATH:
        ids = [hit["passage_id"] for hit in kb.search("router", limit=7, **path)["results"]]
        assert ids == sorted(ids)


@pytest.mark.parametrize("rerank", [True, False])
def test_a_rare_identifier_outranks_better_wording(site, rerank):
    decoys = (
        doc(f"d{n}", f"After the update my computer shows error 0x8024{n:04}. How to fix it.")
        for n in range(30)
    )
    kb = site.collection(*decoys, doc("log", "Appendix of values: alpha, 0xC004F074, omega"))
    query = "after the update my computer shows 0xc004f074, how do I fix it"
    assert kb.ids(query, rerank=rerank)[0] == "log"


def test_a_row_deep_in_a_table_is_found_through_its_header(site):
    def table(header):
        rows = (f"| zone {n} | {n * 3} | carrier number {n} |" for n in range(150))
        return "\n".join([f"| Area | {header} | Carrier |", "|---|---|---|", *rows])

    kb = site.collection(
        doc("fees", table("Customs surcharge")), doc("days", table("Transit days"))
    )
    for mode in ("hybrid", "sparse"):
        top, *_ = kb.search("customs surcharge for zone 100", mode=mode)["results"]
        assert (top["document_id"], "| zone 100 |" in top["text"]) == ("fees", True)
        assert "Customs" not in top["text"]


def test_the_reranker_reads_the_part_that_matters(site):
    filler = "The weather in spring is mild, and the garden grows well enough. " * 20
    kb = site.collection(doc("a", f"{filler} To unlock a frozen card, call the bank."))
    [hit] = kb.search("how do I unlock a frozen card", explain=True)["results"]
    assert hit["explain"]["rerank"] > 0


def test_a_query_of_stop_words_still_searches(site):
    kb = site.collection(doc("a", "Contact IT"), doc("b", "Billing"))
    assert kb.ids("it", mode="sparse") == ["a"]


def test_an_empty_collection_answers_nothing(site):
    for path in EVERY_PATH:
        assert site.collection().ids("anything", **path) == []


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"query": " \n"}, "query"),
        ({"query": "x" * 8193}, "query"),
        ({"limit": 0}, "limit"),
        ({"limit": 101}, "limit"),
        ({"filters": {"a": 1}}, "filters"),
        ({"filter": {"a": {"$regex": "x"}}}, "$regex"),
        ({"filter": {"a": {"b": 1}}}, "a.b"),
        ({"filter": {"a": ["x"]}}, "$in"),
        ({"filter": {"a": {}}}, "a: give a value"),
        ({"filter": {"a": {"$gt": "11/02/2026"}}}, "ISO 8601"),
        ({"filter": {"a": {"$in": list(range(1025))}}}, "1,024 values"),
        ({"filter": {"$or": [{"a": 1}] * 129}}, "128 clauses"),
        (
            {
                "filter": {
                    "$not": {"$not": {"$not": {"$not": {"$not": {"$not": {"$not": {"$not": {}}}}}}}}
                }
            },
            "8 deep",
        ),
        ({"principals": ["p"] * 2049}, "principals"),
        ({"principals": ["p" * 257]}, "principals"),
        ({"overrides": {"fusion": {"kk": 1}}}, "fusion.kk"),
    ],
)
def test_a_bad_request_names_its_cause(demo, fields, named):
    assert named in problem(demo.ask(**{"query": "refund", **fields}), 422)["detail"]


def test_word_order_counts(site):
    kb = site.collection(
        doc("apart", "card red blue green gift"), doc("near", "gift card red blue green")
    )
    near, apart = kb.search("gift card", mode="sparse", rerank=False, explain=True)["results"]
    assert near["document_id"] == "near"
    assert near["explain"]["sparse"] > apart["explain"]["sparse"]


@pytest.mark.parametrize("source", [{}, {"product_line": "store"}])
def test_a_costly_query_takes_two_passes_and_keeps_its_scores(demo, monkeypatch, source):
    def scores():
        options = {"mode": "sparse", "rerank": False, "explain": True, "filter": source}
        shallow = {"retrieval": {"depth": 5}}
        replies = (demo.search(query, overrides=shallow, **options) for query in queries)
        return [hit["explain"]["sparse"] for reply in replies for hit in reply["results"][:3]]

    queries = [each.query for each in read_questions(knowledge_base.QUESTIONS)[::3]]
    in_full = scores()
    monkeypatch.setattr(keyword_search, "ONE_PASS_POSTINGS", 0)
    monkeypatch.setattr(keyword_search, "_COMMON_SHARE", 0.2)
    assert len(in_full) > 20
    assert scores() == pytest.approx(in_full, rel=1e-5)


def test_refused_searches_leave_the_embedder_sound(site, demo):
    # Each is refused while its query is still being embedded.
    key, before = site.key("search"), demo.search("send it back", explain=True)["results"]
    with ThreadPoolExecutor(4) as pool:
        for response in pool.map(lambda n: demo.ask(f"try {n}", key, principals=["x"]), range(40)):
            problem(response, 403)
    assert demo.search("send it back", explain=True)["results"] == before
