"""The `Engine` protocol's conformance suite. A new engine joins it in the fixture `engine`.

Random documents, filters, principals, updates and deletes are held to the plain oracle.
"""

import math
import random
from collections import Counter
from contextlib import closing

import numpy as np
import pytest

from tests import oracle
from tests.support import MODES, doc
from twinrank.domain.access import visible_to
from twinrank.domain.conditions import EVERYTHING
from twinrank.domain.filters import parse_filter
from twinrank.engine import batches, facts
from twinrank.engine.local import keyword_search, restriction, segments
from twinrank.engine.local.engine import LocalEngine
from twinrank.engine.local.snapshot import LocalView
from twinrank.engine.protocol import Keywords

PRINCIPALS = ["user:1", "user:2", "User:1", "group:a", "group:" + "b" * 90]
ORDERED = [0, -0.0, 1, 1.0, -2.5, 7, 1e300, "2026-01-02", "2026-01-02T01:00:00+01:00"]
ORDERED += ["1969-12-31T23:59:59.999999Z", "2026-01-02 00:00:01"]
SCALARS = [*ORDERED, "pro", "Pro", "product", "", "1", "true", "long " * 30, True, False, None]
FIELDS = ["plan", "n", "a.b", "a"]
# Each word is its own term, so the oracle needs no analyser.
TOPICS = ["printer jam e1001", "refund total e1002", "password reset", "router light e1001"]
WORDS = ["help", "printer", "refund", "reset", "absent"]
IDS = [f"d{n}" for n in range(24)]


def some(rng, items, most=3):
    return rng.sample(items, rng.randint(0, most))


def random_metadata(rng):
    def value():
        return some(rng, SCALARS) if rng.random() < 0.3 else rng.choice(SCALARS)

    metadata = {field: value() for field in some(rng, FIELDS, 4)}
    return metadata | ({"a": {"b": value()}} if rng.random() < 0.3 else {})


def random_access(rng):
    return {rule: some(rng, PRINCIPALS, 2) for rule in some(rng, ["allow", "require", "deny"], 2)}


def random_filter(rng, depth=0):
    if depth < 3 and rng.random() < 0.35:
        joiner = rng.choice(["$and", "$or", "$not"])
        parts = [random_filter(rng, depth + 1) for _ in range(rng.randint(1, 3))]
        return {joiner: parts[0] if joiner == "$not" else parts}
    if rng.random() < 0.1:
        return {"$document_id": {"$in": some(rng, IDS, 12)}}
    operands = {
        **dict.fromkeys(["$eq", "$ne"], rng.choice(SCALARS)),
        **dict.fromkeys(["$in", "$nin", "$all"], some(rng, SCALARS)),
        **{name: rng.choice(ORDERED) for name in oracle.COMPARE},
        **dict.fromkeys(oracle.SUBSTRING, rng.choice(["pro", "ro", "2026", "", "t"])),
        "$exists": rng.random() < 0.5,
    }
    return {rng.choice(FIELDS): dict(rng.sample(list(operands.items()), rng.choice([1, 1, 1, 2])))}


def change_something(rng, kb, expected):
    batch = []
    for document_id in rng.sample(IDS, 6 if expected else 20):
        document = doc(document_id, f"help {rng.choice(TOPICS)}", random_metadata(rng))
        if rng.random() < 0.6:
            document["access"] = random_access(rng)
        batch.append(document)
        expected[document_id] = {
            "access": expected.get(document_id, {}).get("access", {})
        } | document
    kb.put(*batch)
    patched, deleted = rng.sample(sorted(expected), 2)
    metadata, access = random_metadata(rng), random_access(rng)
    kb.patch(patched, metadata=metadata, access=access)
    expected[patched]["metadata"] |= metadata
    expected[patched]["access"] = expected[patched]["access"] | access
    kb.delete(deleted)
    del expected[deleted]


@pytest.fixture(params=range(4))
def seed(request):
    return request.param


@pytest.fixture
def engine(site, monkeypatch, seed):
    # Without the last recheck, and with tiny segments, so that the indexes themselves are judged.
    monkeypatch.setattr(LocalView, "_rechecked", lambda _, rows: list(rows))
    monkeypatch.setattr(segments, "TAIL_ROWS", 8)
    # The seeds share out the ways that a keyword search can take.
    monkeypatch.setattr(keyword_search, "POST_FILTER_SHARE", 1 / 8 if seed % 2 else 1)
    monkeypatch.setattr(keyword_search, "ONE_PASS_POSTINGS", 0 if seed >= 2 else 1000)
    if seed in (1, 2):
        # As a large collection would: text is matched in batches, and a view is listed by row.
        monkeypatch.setattr(batches, "BATCH_ITEMS", 3)
        monkeypatch.setattr(facts, "MOST_NAMED", 1)
        monkeypatch.setattr(restriction, "FEW_TERMS", 0)
    return site.service.engine


def snapshot_of(engine, kb):
    return engine.snapshot(kb.site.service.collections.record(kb.name))


def check_view(view, everything, permitted, in_view, vector):
    """`permitted` and `in_view` give each document's words."""

    def ids(rows):
        return [passage.document_id for passage in everything.fetch(list(map(int, rows)))]

    def having(word, documents):
        return sorted(name for name, words in documents.items() if word in words)

    rows = view.scan()["row"].tolist()
    assert (sorted(ids(rows)), view.size) == (sorted(in_view), len(in_view))
    assert view.languages == (["en"] if in_view else [])
    assert [passage.document_id for passage in view.fetch(rows)] == ids(rows)
    assert sorted(view.locate(f"{each:016x}" for each in everything.scan()["passage"])) == rows
    assert view.matched_terms(WORDS, rows) == [set(WORDS) & in_view[name] for name in ids(rows)]
    counts = Counter(word for word in WORDS for _ in having(word, in_view))
    assert view.word_counts(WORDS) == counts
    for word, stats in view.term_stats(WORDS).items():
        n = len(having(word, permitted))
        idf = math.log1p((len(permitted) - n + 0.5) / (n + 0.5)) if n else 0
        assert stats == (pytest.approx(idf), word in counts)
    codes = {code: having(code, in_view) for code in ("e1001", "e1002", "e1003")}
    holders = {code: sorted(ids(hits["row"])) for code, hits in view.holders(codes, 100).items()}
    assert holders == {code: names for code, names in codes.items() if names}

    for query in (Keywords(["help", "printer"]), vector):
        hits = view.search(query, 100)
        assert sorted(hits["row"]) == rows
        assert hits["score"] == pytest.approx(view.rescore(query, hits["row"]), abs=1e-6)
        assert np.lexsort((hits["passage"], -hits["score"])).tolist() == list(range(len(hits)))
        # With a cut-off of two, filtering afterwards would come up short.
        assert view.search(query, 2).tolist() == hits[:2].tolist()


def test_every_call_answers_from_exactly_what_is_permitted(site, engine, seed):
    rng, kb, expected = random.Random(seed), site.collection(), {}
    embedder = site.service.models.embedder(site.service.settings.embedding_model)
    [vector], sizes = embedder.embed_queries(["printer help"]), set()
    for _ in range(6):
        change_something(rng, kb, expected)
        snapshot = snapshot_of(engine, kb)
        for _ in range(14):
            principals = some(rng, PRINCIPALS, 4)
            source = random_filter(rng) if rng.random() < 0.85 else {}
            permitted = {
                name: set(document["text"].split())
                for name, document in expected.items()
                if oracle.may_see(document["access"], principals)
            }
            in_view = {k: v for k, v in permitted.items() if oracle.matches(expected[k], source)}
            sizes.add(len(in_view))
            view = snapshot.view(visible_to(frozenset(principals))).where(parse_filter(source))
            check_view(view, snapshot.view(EVERYTHING), permitted, in_view, vector)
            request = {"principals": principals, "filter": source, "mode": rng.choice(MODES)}
            found = kb.ids("help", rerank=False, limit=100, **request)
            assert sorted(found) == sorted(in_view), request
    assert len(sizes) > 6, "the cases are too alike to test much"


@pytest.mark.parametrize("seed", [0])
def test_a_snapshot_is_not_changed_by_later_writes(site, engine):
    kb = site.collection(doc("a", "Refund rule"), doc("b", "Refund fee"))
    view = snapshot_of(engine, kb).view(EVERYTHING)
    kb.delete("a")
    kb.put(doc("b", "Gift card"), doc("c", "Refund form"))
    passages = view.fetch(view.search(Keywords(["refund"]), 5)["row"].tolist())
    assert {each.text for each in passages} == {"Refund rule", "Refund fee"}


@pytest.mark.parametrize("seed", [0])
def test_only_the_best_translation_is_in_a_view(site, engine):
    kb = site.collection(
        doc("en", "Refunds", {"locale": "en"}),
        doc("de", "Erstattung", {"locale": "de"}, translation_of="en"),
        doc("fees", "Fees", {"locale": "en"}),
        doc("fr", "Frais", {"locale": "fr"}),
    )
    view = snapshot_of(engine, kb).view(EVERYTHING).in_locales(["de-AT", "en"])
    assert {each.document_id for each in view.fetch(view.scan()["row"].tolist())} == {"de", "fees"}


@pytest.mark.parametrize("seed", [0])
def test_another_replica_gives_passages_the_same_rows(site, engine, tmp_path):
    rng, kb, expected = random.Random(0), site.collection(), {}
    for _ in range(3):
        change_something(rng, kb, expected)
    with closing(LocalEngine(site.service.database, tmp_path, serving=True)) as replica:
        here, there = (snapshot_of(each, kb).view(EVERYTHING).scan() for each in (engine, replica))
    assert len(here) == len(expected)
    assert here.tolist() == there.tolist()
