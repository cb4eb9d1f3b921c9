import pytest

from tests.support import MODES, doc, ok, problem

SNAPSHOT = "analytics/ora-01555-snapshot-too-old"


def test_each_part_of_a_compound_question_is_answered(demo):
    rewrites = [
        "return an unwanted item",
        "get a refund for my order",
        "ORA-01555",
        "how do penguins sleep",
    ]
    reply = demo.search("send it back", queries=rewrites, locales=["en"])
    found = {hit["document_id"]: hit["queries"] for hit in reversed(reply["results"])}
    assert {0, 1} <= set(found["store/returns"])
    assert found[SNAPSHOT] == [3]
    assert [answer["answerable"] for answer in reply["answers"]] == [True] * 4 + [False]
    scores = [hit["score"] for hit in reply["results"]]
    assert (len(scores), scores) == (5, sorted(scores, reverse=True))


def test_rewrites_corroborate_each_other(demo):
    def score(query, **fields):
        return demo.search(query, locales=["en"], **fields)["results"][0]["score"]

    queries = ["send it back", "mail an unwanted item to you"]
    assert score(queries[0], queries=queries[1:]) > max(map(score, queries))


@pytest.mark.parametrize(
    ("history", "query", "title"),
    [
        (["how do I set up sync on my iPhone"], "and on Android?", "Android"),
        (["I am getting ORA-01555"], "how do I fix it?", "ORA-01555"),
        (["I am getting ORA-01555", "why does it happen?"], "how do I fix it?", "ORA-01555"),
    ],
)
def test_a_follow_up_is_understood(demo, history, query, title):
    assert title in demo.search(query, history=history)["results"][0]["title"]


@pytest.mark.parametrize("query", ["is it possible to download an invoice", "what about ORA-12154"])
def test_a_change_of_topic_is_not_dragged_back(demo, query):
    assert demo.ids(query, history=["I am getting ORA-01555"])[0] == demo.ids(query)[0]


@pytest.fixture(scope="module")
def translated(site):
    def article(id, locale, **fields):
        return doc(id, "Guide", {"locale": locale}, **fields)

    kb = site.collection(article("a.de", "de", translation_of="a"), doc("plain", "Guide"))
    kb.put(
        article("a", "en"),
        article("a.at", "de_AT", translation_of="a"),
        article("a.fr", "fr", translation_of="a", access={"allow": ["staff"]}),
        article("b", "en-US"),
        article("b.ch", "de-CH", translation_of="b"),
        article("c", "den"),
    )
    return kb


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"locales": ["DE-at", "en"]}, "a.at b plain"),
        ({"locales": ["de", "en"]}, "a.de b.ch plain"),
        ({"locales": ["en", "de"]}, "a b plain"),
        ({"locales": ["fr", "en"]}, "a b plain"),
        ({"locales": ["fr", "en"], "principals": ["staff"]}, "a.fr b plain"),
        ({"locales": ["de", "en"], "filter": {"locale": {"$prefix": "en"}}}, "a b"),
        ({"locales": ["ja"]}, "plain"),
        ({"locales": ["en-GB"]}, "a plain"),
        ({"locales": ["de-AT-1996"]}, "a.at plain"),
        ({"locales": ["de-LU", "en"]}, "a.de b plain"),
        ({"locales": ["de-LU", "de-AT"]}, "a.at plain"),
        ({"locales": ["de-LU", "en", "de"]}, "a b plain"),
    ],
)
def test_only_the_best_permitted_translation_is_returned(translated, fields, expected):
    for mode in MODES:
        assert sorted(translated.ids("guide", limit=20, mode=mode, **fields)) == expected.split()


def test_a_document_is_returned_only_while_it_is_valid(site):
    kb = site.collection(
        doc("now", "Offer", valid_from="2020-01-01", valid_until="2999-01-01T00:00:00+02:00"),
        doc("later", "Offer", valid_from="2999-01-01"),
    )
    [hit] = kb.search("offer")["results"]
    kb.put(doc("now", "Offer", valid_until="2020-01-01"))
    assert [kb.ids("offer", mode=mode) for mode in MODES] == [[]] * 3
    problem(kb.read(hit["passage_id"]), 404)
    assert "valid_until" in problem(kb.post(doc("x", "Offer", valid_until="1/2/26")), 422)["detail"]


def test_a_warning_names_a_field_that_nothing_permitted_has(demo):
    reply = demo.search(
        "refund", filter={"$or": [{"product_line": "none"}, {"$not": {"prodct": 1}}]}
    )
    [warning] = reply["warnings"]
    assert "'prodct'" in warning


def test_neighbours_come_in_reading_order_from_one_document(site):
    text = "\n\n".join(f"## Part {n}\n\n" + f"Topic{n} words. " * 70 for n in range(4))
    kb = site.collection(doc("before", "Other"), doc("a", text, {"n": 1}), doc("after", "Other"))
    [hit] = kb.search("topic1", mode="sparse")["results"]
    passages = ok(kb.read(hit["passage_id"], before=5))["passages"]
    assert [each["section"] for each in passages] == [["Part 0"], ["Part 1"], ["Part 2"]]
    assert not {"context", "access"} & passages[0].keys()
    problem(kb.read(hit["passage_id"], filter={"n": 2}), 404)


@pytest.mark.parametrize(
    ("text", "query", "terms", "sentence"),
    [
        (
            "😀 Hi. Refunds (to cards) are refunded. Bye.",
            "refund card",
            "Refunds cards refunded",
            "Refunds (to cards) are refunded.",
        ),
        (
            "Re\u0301siliation prefix-résiliation",
            "resiliation",
            "Re\u0301siliation résiliation",
            None,
        ),
        ("你好。如何重置账户密码。", "密码", "密码", "如何重置账户密码。"),
    ],
)
def test_highlights_are_offsets_into_the_text(site, text, query, terms, sentence):
    [hit] = site.collection(doc("a", text)).search(query)["results"]
    assert [text[start:end] for start, end in hit["highlights"]["terms"]] == terms.split()
    assert text[slice(*hit["highlights"]["sentence"])] == (sentence or text)
