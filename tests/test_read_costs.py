"""Reads cost in proportion to their input. Costs are counted; `bench/queries.py` times them."""

import random
from contextvars import copy_context
from datetime import UTC, datetime, timedelta
from weakref import WeakSet

import pytest

from tests.support import MODES, doc, ok
from twinrank import demo as knowledge_base
from twinrank.domain import limits
from twinrank.domain.conditions import NOTHING, Between
from twinrank.domain.errors import Unavailable
from twinrank.domain.evaluation import LabelledQuestion
from twinrank.domain.filters import parse_filter
from twinrank.domain.profiles import ProfileVersion, RankingSettings
from twinrank.engine.local import tantivy_schema
from twinrank.load import Allowance, granted
from twinrank.quality.evaluation import evaluate
from twinrank.quality.trials import run_trials
from twinrank.quality.tuning import tune
from twinrank.search import reranker_input

CHINESE = "如何申请退款以及退货的运费由谁承担。我的包裹一直没有送到。"
PROFILE = ProfileVersion(name="default", version=1)


def abandoned():
    with granted(spent := Allowance()):
        spent.abandon()
        return copy_context()


def snapshot_of(kb):
    service = kb.site.service
    return service.engine.snapshot(service.collections.record(kb.name))


@pytest.fixture
def batches(site, monkeypatch):
    """The pairs that the real rerankers are given, call by call."""
    [profile] = (each for each in site.service.profiles.every() if each.name == "default")
    seen = []
    for name in (profile.settings.rerank.model, profile.settings.rerank.multilingual_model):
        reranker = site.service.models.reranker(name)
        monkeypatch.setattr(
            reranker, "score", lambda pairs, real=reranker.score: seen.append(pairs) or real(pairs)
        )
    return seen


@pytest.fixture(scope="module")
def tagged(site):
    def tags(n):
        return [f"{'odd' if n % 2 else 'even'}-{n}-{m}" for m in range(600)]

    return site.collection(
        *(doc(f"d{n}", f"Printer error ERR-{1000 + n}", {"tags": tags(n)}) for n in range(20))
    )


@pytest.mark.parametrize(
    ("query", "documents"),
    [
        ("refund", ["a," * 3_500_000]),
        ((CHINESE * 300)[: limits.QUERY_CHARACTERS], [CHINESE * 200] * 5),
    ],
    ids=["unspaced", "chinese"],
)
def test_the_reranker_is_given_little_more_than_it_reads(site, batches, query, documents):
    reply = ok(site.http.post("/v1/rerank", json={"query": query, "documents": documents}))
    assert len(reply["results"]) == len(documents)
    assert max(sum(len(f"{q}{text}".encode()) for q, text in b) for b in batches) < 16_000


def test_a_field_named_many_times_is_read_once(site):
    request = {"query": "refund", "documents": [{"a": "Refunds"}], "return_documents": True}
    reply = ok(site.http.post("/v1/rerank", json=request | {"rank_fields": ["a"] * 128}))
    assert reply["results"][0]["document"] == {"text": "Refunds"}


def test_only_the_longest_documents_are_cut_for_reranking(site, batches, monkeypatch):
    monkeypatch.setattr(limits, "RERANK_CHARACTERS", 10_000)
    filler, answer = "The garden grows well in spring. ", "Refunds take five days."
    documents = [filler * 100 + answer, filler * 1000 + answer]
    ok(site.http.post("/v1/rerank", json={"query": "refunds", "documents": documents}))
    assert ["Refunds" in text for _, text in batches[0]] == [True, False]


def test_the_window_is_the_richest_of_all():
    rng = random.Random(0)
    weights = [(frozenset({"x"}), 1.0), (frozenset({"y", "z"}), 2.5), (frozenset({"w"}), 0.25)]

    def richness(words):
        held = set("-".join(words).split("-"))
        return sum(weight for terms, weight in weights if terms & held)

    for _ in range(200):
        words = rng.choices(["x", "y", "z", "w", "x-x", "y-w", *"bcdefghj"], k=rng.randint(5, 30))
        window = reranker_input.richest_window(" ".join(words), "en", weights, 4).split()
        assert len(window) == 4
        assert richness(window) == max(richness(words[n : n + 4]) for n in range(len(words) - 3))


@pytest.mark.parametrize(
    "fields",
    [
        {"query": "refund " + "".join(f"{chr(0x4E00 + n) * 19}。" for n in range(30))},
        {"query": "refund" + ",;" * 4000},
        {"query": "and the refund?", "history": [CHINESE * 250] * 3},
    ],
    ids=["chinese", "punctuation", "history"],
)
def test_a_query_without_spaces_is_cut_to_its_point(demo, batches, fields):
    assert demo.search(**fields, limit=1, overrides={"rerank": {"depth": 1}})["results"]
    [(read, _), *_] = batches[0]
    assert len(read) <= (150 if "。" in fields["query"] else 1024)


@pytest.mark.parametrize("mode", MODES)
def test_broad_text_filters_name_no_values_to_tantivy(tagged, monkeypatch, mode):
    monkeypatch.setattr("twinrank.engine.local.keyword_search.POST_FILTER_SHARE", 1)
    named, real = [], tantivy_schema._fact_term
    monkeypatch.setattr(tantivy_schema, "_fact_term", lambda *f: named.append(f) or real(*f))
    clauses = [{"tags": {"$prefix": "odd"}}, *({"tags": {"$contains": str(n)}} for n in range(10))]
    found = tagged.ids(
        "printer ERR-1003 ERR-1004", filter={"$and": clauses}, mode=mode, rerank=False, limit=20
    )
    assert sorted(found) == sorted(f"d{n}" for n in range(1, 20, 2))
    assert len(named) < 10


def test_a_scan_of_values_stops_at_the_deadline(tagged):
    facts, context = snapshot_of(tagged).facts, abandoned()
    with pytest.raises(Unavailable):
        context.run(facts.resolve, parse_filter({"tags": {"$suffix": "absent"}}))


def test_replaced_values_are_freed_and_an_open_snapshot_keeps_its_own(site):
    def stamp(n):
        return (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=n)).isoformat()

    staff = {"principals": ["staff", "paid"], "rerank": False}
    kb = site.collection(
        doc("en", "Refunds take five days", {"at": stamp(0), "locale": "en"}),
        doc("de", "Refunds dauern fünf Tage", {"locale": "de"}, translation_of="en"),
        doc("vip", "Refunds are instant", access={"require": staff["principals"]}),
    )
    first = snapshot_of(kb)
    for n in range(1, 41):
        kb.patch("en", metadata={"at": stamp(n), f"field{n}": n, f"field{n - 1}": None})

    facts = snapshot_of(kb).facts
    assert facts.values("text:at") == [stamp(40)]
    assert facts.resolve(Between("number:field39", 0, 99)) == NOTHING
    assert first.view(parse_filter({"at": stamp(0)})).size == 1
    assert first.view(parse_filter({"at": {"$gt": stamp(0)}})).size == 0
    assert kb.ids("refunds", filter={"at": {"$gt": stamp(39)}}, **staff) == ["en"]
    assert kb.ids("refunds", filter={"at": {"$lt": stamp(40)}}, **staff) == []
    assert sorted(kb.ids("refunds", locales=["de", "en"], **staff)) == ["de", "vip"]
    assert kb.ids("refunds", locales=["en", "de"], rerank=False) == ["en"]

    for document_id in ("de", "en", "vip"):
        kb.delete(document_id)
    assert snapshot_of(kb).facts.values("text:$document_id") == []


def trials_of(demo, count):
    service, lines = demo.site.service, knowledge_base.QUESTIONS.read_text().splitlines()
    record = service.collections.record(demo.name)
    questions = [LabelledQuestion.model_validate_json(line) for line in lines[:count]]
    caller = service.keys.authenticate(demo.site.admin_key)
    return run_trials(
        service.searcher, snapshot_of(demo), caller, record, questions, RankingSettings()
    )


def test_an_evaluation_keeps_no_trial(demo):
    alive, counts = WeakSet(), []

    def watched():
        for trial in trials_of(demo, 10):
            alive.add(trial)
            counts.append(len(alive))
            yield trial

    evaluation = evaluate(demo.name, PROFILE, RankingSettings(), watched())
    assert (len(evaluation.questions), max(counts) <= 2) == (10, True)


def test_trials_and_tuning_stop_once_abandoned(demo):
    trials, context = list(trials_of(demo, 60)), abandoned()
    with pytest.raises(Unavailable):
        context.run(next, trials_of(demo, 1))
    with pytest.raises(Unavailable):
        context.run(tune, demo.name, PROFILE, RankingSettings(), trials, lambda _: None)
