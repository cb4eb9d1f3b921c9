"""Random documents, filters, principals, updates and deletes, held to the plain oracle."""

import random

import pytest

from tests import oracle
from tests.support import MODES, doc
from twinrank.index import batches, dense, facts, restriction, sieve
from twinrank.index.snapshot import Scope

PRINCIPALS = ["user:1", "user:2", "User:1", "group:a", "group:" + "b" * 90]
ORDERED = [0, -0.0, 1, 1.0, -2.5, 7, 1e300, "2026-01-02", "2026-01-02T01:00:00+01:00"]
ORDERED += ["1969-12-31T23:59:59.999999Z", "2026-01-02 00:00:01"]
SCALARS = [*ORDERED, "pro", "Pro", "product", "", "1", "true", "long " * 30, True, False, None]
FIELDS = ["plan", "n", "a.b", "a"]
TOPICS = ["printer jams", "invoice totals", "password rules", "router lights"]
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
        document = doc(document_id, f"Help with {rng.choice(TOPICS)}", random_metadata(rng))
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


@pytest.mark.parametrize("seed", range(4))
def test_each_retriever_returns_exactly_what_is_permitted(site, monkeypatch, seed):
    # Without the last recheck, and with tiny segments, so that the engines themselves are judged.
    monkeypatch.setattr(Scope, "_rechecked", lambda _, hits: hits)
    monkeypatch.setattr(dense, "TAIL_ROWS", 8)
    # The seeds share out the ways that a keyword search can take.
    monkeypatch.setattr(sieve, "SIFTED_SHARE", 1 / 8 if seed % 2 else 1)
    monkeypatch.setattr(sieve, "MOST_WORK", 0 if seed >= 2 else 1000)
    if seed in (1, 2):
        # As a large collection would: text is matched in batches, and a scope is listed by row.
        monkeypatch.setattr(batches, "BATCH_ITEMS", 3)
        monkeypatch.setattr(facts, "MOST_NAMED", 1)
        monkeypatch.setattr(restriction, "FEW_TERMS", 0)
    rng, kb, expected = random.Random(seed), site.collection(), {}
    sizes = set()
    for _ in range(6):
        change_something(rng, kb, expected)
        for _ in range(14):
            audience = {"principals": some(rng, PRINCIPALS, 4)}
            audience["filter"] = random_filter(rng) if rng.random() < 0.85 else {}
            permitted = {
                document_id
                for document_id, document in expected.items()
                if oracle.may_see(document["access"], audience["principals"])
                and oracle.matches(document, audience["filter"])
            }
            sizes.add(len(permitted))
            for mode in MODES:
                found = kb.ids("help", mode=mode, rerank=False, limit=100, **audience)
                assert sorted(found) == sorted(permitted), (mode, audience)
            # With a cut-off of two, filtering afterwards would come up short.
            narrow = {"retrieval": {"depth": 2}, "rerank": {"depth": 2}}
            found = kb.ids(
                "printer help", mode=rng.choice(MODES), limit=2, overrides=narrow, **audience
            )
            assert set(found) <= permitted
            assert len(found) == min(2, len(permitted))
    assert len(sizes) > 6, "the cases are too alike to test much"
