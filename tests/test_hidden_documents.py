"""Collections with the same open documents and different hidden ones give the same replies."""

import math
import random
from collections import Counter
from itertools import pairwise

import pytest

from tests.support import EVERY_PATH, doc
from twinrank.engine.local import keyword_search, segment, segments, term_vectors

# No word has a stem of its own or is a stop word, so the oracle can split texts at spaces.
WORDS = "card refund order print paper jam router light reset modem port disk plan tax".split()
CODES = ["ORA-01555", "ORA-00942", "0x80070005"]
# Queries use these, and only hidden documents hold them or their neighbours in spelling.
SECRETS = ["zorblat", "merger", "ordex", "routen", "ORA-04031", "rechnungen", "cards"]
LOCALES = ["en", "en-GB", "de", "de-AT", None]
BY_RULE_OR_DATE = [
    {"access": {"allow": ["staff"]}},
    {"access": {"deny": ["user:1"]}},
    {"valid_until": "2020-01-01T00:00:00Z"},
]
BY_KEY = {"metadata": {"tenant": "other", "classified": True}}


def phrase(rng, vocabulary, length):
    return " ".join(rng.choices(vocabulary, range(len(vocabulary), 0, -1), k=length))


def open_documents(rng):
    texts = [phrase(rng, WORDS, rng.choice([2, 5, 12, 40, 130])) for _ in range(24)]
    texts += [f"{phrase(rng, WORDS, 6)} {code}" for code in CODES]
    # Copies tie in both retrievers, and there are more of them than a search goes deep.
    texts += ["reset modem"] * 9
    documents = []
    for n, text in enumerate(texts):
        metadata = {"tenant": "own", "shelf": n % 3, "locale": rng.choice(LOCALES)}
        title = phrase(rng, WORDS, 2) if n < 20 else None
        original = f"open{rng.randrange(n + 4, n + 8) % 12}" if n < 8 and n % 2 else None
        documents.append(
            doc(f"open{n}", text, metadata, title=title, language="en", translation_of=original)
        )
    # Without a rule of their own, they would take that of a hidden copy or translation.
    return [each | {"access": {}} for each in documents]


def hidden_documents(rng, count, lengths):
    vocabulary = rng.sample(WORDS + CODES + SECRETS, 16)
    for n in range(count):
        text = "reset modem" if n % 7 == 0 else phrase(rng, vocabulary, rng.choice(lengths))
        metadata = {"tenant": "own", "shelf": n % 3, "locale": rng.choice([*LOCALES, "en-AU"])}
        yield doc(
            f"hidden{n}",
            text,
            metadata,
            title=rng.choice([None, phrase(rng, vocabulary, rng.choice([1, 9]))]),
            language=rng.choice(["en", "de", "ru"]),
            translation_of=rng.choice([None, f"open{rng.randrange(12)}"]),
        )


def load(site, rng, visible, hiding, count, lengths):
    """In a random order and in several writes, so that rows and segments differ too."""
    others = list(hidden_documents(rng, count, lengths))
    deleted = others[::5]
    documents = [d if d in deleted else d | rng.choice(hiding) for d in others] + visible
    rng.shuffle(documents)
    kb = site.collection(language="en")
    for start in range(0, len(documents), 25):
        kb.put(*documents[start : start + 25])
    for document in deleted:
        kb.delete(document["id"])
    return kb


def random_request(rng, path, reviewing):
    query = phrase(rng, rng.sample(WORDS, 8), rng.choice([1, 2, 4, 7]))
    query += " " + rng.choice(["", "", *CODES, *SECRETS])
    email = ". ".join(phrase(rng, WORDS + SECRETS, 8) for _ in range(8))
    extras = [
        {"query": "reset modem"},
        {"query": email},
        {"queries": [phrase(rng, WORDS, 2)]},
        {"filter": {"shelf": 1}},
        {"filter": {"$not": {"classified": True}}},
        {"locales": rng.sample(LOCALES[:-1], 2)},
        {"per_document": 1},
        {"max_tokens": 120},
    ]
    request = {"query": query, "limit": 3, "principals": ["user:1"], **path}
    if reviewing:
        shallow = {"retrieval": {"depth": rng.choice([3, 8])}, "rerank": {"depth": 3}}
        request |= {"explain": True, "overrides": shallow}
    return request | rng.choice(extras) if rng.random() < 0.7 else request


def two_pages(kb, key, request):
    first = kb.search(headers=key, **request)
    read = [hit["passage_id"] for hit in first["results"]]
    pages = (
        [first] if request["rerank"] else [first, kb.search(headers=key, exclude=read, **request)]
    )
    return [page | {"search_id": None, "took_ms": None} for page in pages]


@pytest.fixture
def small_thresholds(monkeypatch):
    monkeypatch.setattr(segments, "TAIL_ROWS", 16)
    monkeypatch.setattr(segment, "QUANTIZED_ROWS", 16)
    monkeypatch.setattr(segment, "_FEWEST_RESCORED", 1)
    monkeypatch.setattr(segment, "_RESCORED_PER_HIT", 1)
    monkeypatch.setattr(keyword_search, "_FEWEST_POST_FILTERED", 1)
    monkeypatch.setattr(term_vectors, "_PASSAGES_AT_ONCE", 7)


@pytest.mark.usefixtures("small_thresholds")
@pytest.mark.parametrize(("seed", "reviewing"), [(0, True), (1, True), (2, False)])
def test_replies_are_the_same_whatever_hidden_documents_hold(site, monkeypatch, seed, reviewing):
    # A reviewer can ask for raw scores and a shallow search, but its key cannot have a filter.
    confined = {"filter": {"tenant": "own"}, "delegate": ["user:*"]}
    key = site.key("reviewer") if reviewing else site.key("search", **confined)
    hiding = BY_RULE_OR_DATE if reviewing else [*BY_RULE_OR_DATE, BY_KEY, BY_KEY]
    rng = random.Random(seed)
    visible = open_documents(rng)
    hidden = [(0, []), (12, [60, 150]), (90, [1, 2, 4])]
    alone, *others = (load(site, rng, visible, hiding, *each) for each in hidden)
    answered = 0
    for path in EVERY_PATH:
        for _ in range(2 if path["rerank"] else 10):
            monkeypatch.setattr(keyword_search, "POST_FILTER_SHARE", rng.choice([1 / 8, 1 / 2, 1]))
            monkeypatch.setattr(keyword_search, "ONE_PASS_POSTINGS", rng.choice([0, 150, 10**6]))
            request = random_request(rng, path, reviewing)
            expected = two_pages(alone, key, request)
            answered += bool(expected[0]["results"])
            for kb in others:
                assert two_pages(kb, key, request) == expected, request
    assert answered > 25


def plain_bm25(documents, query):
    """Scores by id, for documents of one short passage, as the manual describes them."""
    headings = {d["id"]: (d["title"] or "").split() for d in documents}
    bodies = {d["id"]: headings[d["id"]] + d["text"].split() for d in documents}

    def idf(field, word):
        holders = sum(word in held for held in field.values())
        return math.log(1 + (len(field) - holders + 0.5) / (holders + 0.5))

    def gain(field, id, count):
        average = sum(map(len, field.values())) / len(field)
        return 2.2 * count / (count + 1.2 * (0.25 + 0.75 * len(field[id]) / average))

    scores = Counter()
    for id, body in bodies.items():
        for field, weight in ((bodies, 1), (headings, 0.3)):
            for word in set(query):
                scores[id] += weight * idf(field, word) * gain(field, id, field[id].count(word))
        for pair in set(pairwise(query)):
            weight = 0.4 * sum(idf(bodies, word) for word in pair)
            scores[id] += weight * gain(bodies, id, list(pairwise(body)).count(pair))
    return +scores


@pytest.mark.usefixtures("small_thresholds")
@pytest.mark.parametrize("lengths", [[1, 2], [100]], ids=["shorter", "longer"])
def test_keyword_search_is_plain_bm25_over_the_permitted_passages(site, lengths):
    rng = random.Random(0)
    visible = [
        doc(
            f"open{n}",
            phrase(rng, WORDS, rng.randint(1, 35)),
            title=phrase(rng, WORDS, rng.randint(1, 3)),
            language="en",
        )
        for n in range(50)
    ]
    kb = load(site, rng, visible, BY_RULE_OR_DATE, 40, lengths)
    options = {"mode": "sparse", "rerank": False, "explain": True, "principals": ["user:1"]}
    for _ in range(30):
        query = rng.choices(WORDS, k=rng.randint(1, 5))
        expected = plain_bm25(visible, query)
        reply = kb.search(" ".join(query), overrides={"retrieval": {"depth": 5}}, **options)
        found = {hit["document_id"]: hit["explain"]["sparse"] for hit in reply["results"]}
        assert found == pytest.approx({id: expected[id] for id in found})
        assert list(found.values()) == pytest.approx([s for _, s in expected.most_common(5)])
