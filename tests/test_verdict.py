"""The verdict on messages as customers write them."""

import pytest

from tests.support import doc
from twinrank.search.questions import split, without_courtesies

ACME = {
    "watch": "Install Acme on a phone. Download Acme from the App Store, and sign in.",
    "iphone": "Set up backups on iPhone. On an iPhone, open Acme and turn on Backups.",
    "android": "Set up backups on Android. On Android, open Acme and turn on Backups.",
    "storage": "Where your data is stored. All data in Acme is stored on servers in Frankfurt.",
    "attachments": "Attachments. The maximum size for an attachment in Acme is 25 MB.",
    "members": "Remove a member. When someone leaves your company, an admin of Acme can deactivate "
    "their account under Settings, Members. They lose access at once.",
    "refunds": "Refunds. Ask for a refund within 30 days, and Acme pays it to your card.",
    "password": "Reset a password. An admin can reset the password of any user of Acme by email.",
    "receipt": "Returns with a receipt. Bring the item and its receipt to an Acme shop for cash.",
    "no-receipt": "Returns without a receipt. With no receipt, an Acme shop gives store credit.",
    "delivery": "Missing deliveries. If your package has not arrived after ten days, Acme sends "
    "a new one.",
    "installer": "The installer. The package for Acme on Linux comes as a deb file. If it never "
    "finishes, download it again.",
}


@pytest.fixture(scope="module")
def acme(site):
    return site.collection(
        *(doc(k, text, title=text.partition(".")[0]) for k, text in ACME.items())
    )


def first(reply):
    return reply["results"][0]["document_id"], reply["answerable"]


@pytest.mark.parametrize("query", ["does Acme make pizza", "can Acme file my taxes"])
def test_the_products_name_answers_nothing(acme, query):
    assert acme.search(query)["reason"] == "not_covered"


def test_the_products_name_does_not_change_the_verdict(acme):
    named, plain = (acme.search(f"how do I get {it} on my watch") for it in ("Acme", "it"))
    assert named["confidence"] == plain["confidence"]


def test_one_of_two_products_keeps_its_name(site):
    articles = [
        (name, topic) for name in ("Wren", "Finch") for topic in ("export", "share", "print")
    ]
    articles += [("Wren", "archive"), ("Wren", "sign")]
    text = "To {1} a report in {0}, open the menu in {0} and choose {1}."
    kb = site.collection(*(doc(" ".join(each), text.format(*each)) for each in articles))
    for name in ("Wren", "Finch"):
        assert kb.ids(f"how do I export from {name}", mode="dense")[0] == f"{name} export"


@pytest.mark.parametrize(
    ("query", "article"),
    [
        (
            "Good morning, I hope that you are well. A colleague of mine left the company last "
            "week after many years. Could you kindly tell me how I can take away her access to "
            "Acme? Many thanks in advance, Margaret",
            "members",
        ),
        ("my parcel never came", "delivery"),
        ("reset the password for sample_user@example.org", "password"),
        ("can I return it, I don't have the receipt", "no-receipt"),
    ],
)
def test_a_messy_message_gets_its_article(acme, query, article):
    assert first(acme.search(query)) == (article, True)


def test_a_synonym_counts_as_the_word(acme):
    synonyms = {"vocabulary": {"synonyms": [["money back", "refund"]]}}
    assert first(acme.search("money back", overrides=synonyms)) == ("refunds", True)


def test_a_codes_siblings_score_low(site):
    kb = site.collection(
        *(doc(f"e{n}", f"Error ERR-{n}: the upload failed.") for n in (101, 102, 103))
    )
    best, *siblings = kb.search("upload failed with ERR-102")["results"]
    assert (best["document_id"], best["score"] > 0.8) == ("e102", True)
    assert max(each["score"] for each in siblings) <= 0.2
    assert kb.search("upload failed with ERR-104")["reason"] == "unknown_code"


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        *((each, "small_talk") for each in ("hi", "Hello!", "ok", "morning!", "thanks a bunch")),
        *((each, "small_talk") for each in ("Danke schön!", "merci bien", "どうもありがとう")),
        ("could I please speak to an actual human being", "wants_human"),
        ("Kann ich bitte mit einem echten Mitarbeiter reden?", "wants_human"),
        ("我要找人工客服", "wants_human"),
    ],
)
def test_what_is_not_a_question_is_named(demo, message, reason):
    reply = demo.search(message)
    assert (reply["answerable"], reply["reason"], reply["confidence"]) == (False, reason, 0)


@pytest.mark.parametrize("mode", ["hybrid", "sparse"])
def test_thanks_is_not_a_follow_up(demo, mode):
    reply = demo.search("thanks, that worked!", history=["how do I reset my password"], mode=mode)
    assert reply["reason"] == "small_talk"


@pytest.mark.parametrize("rerank", [True, False])
@pytest.mark.parametrize("query", ["and on iphone?", "what about iPhone", "iphone?"])
def test_a_follow_ups_new_subject_comes_first(acme, query, rerank):
    history = ["how do I set up backups on Android"]
    assert acme.ids(query, history=history, rerank=rerank)[0] == "iphone"


def test_two_questions_get_two_answers(acme):
    reply = acme.search("Where is my data stored? Also is there a max size for attachments?")
    assert {hit["document_id"] for hit in reply["results"][:2]} == {"storage", "attachments"}
    assert [each["answerable"] for each in reply["answers"]] == [True, True]
    assert {number for hit in reply["results"] for number in hit["queries"]} == {0}


@pytest.mark.parametrize(
    ("message", "parts"),
    [
        ("How do I pay, and where are my invoices?", ["How do I pay", "where are my invoices?"]),
        ("如何退款？运费是多少？", ["如何退款？", "运费是多少？"]),
        ("Wo sind meine Daten? Und wie kündige ich?", ["Wo sind meine Daten?", "wie kündige ich?"]),
        ("Can I import and export contacts?", 1),
        ("Where is my order? Thanks!", 1),
        ("We moved house. How do I change my address, and does that cost money?", 1),
    ],
)
def test_only_separate_questions_are_split(message, parts):
    assert split(message) == ([message] if parts == 1 else parts)


@pytest.mark.parametrize(
    ("message", "body"),
    [
        ("Dear team, my card expired. Kind regards, Dr. Oh", "my card expired."),
        ("Hi! Where is my parcel?\n\nThanks,\nSam", "Where is my parcel?"),
        ("Hello, thanks!", "Hello, thanks!"),
        ("I paid twice. Thanks, but how do I get a refund?", None),
        ("hello world example fails", None),
    ],
)
def test_courtesies_are_left_out(message, body):
    assert without_courtesies(message) == (body or message)


def test_a_heading_alone_is_no_answer(site):
    text = "# Refunds\n\nA refund takes six working days to reach the card that you paid with."
    reply = site.collection(doc("a", text)).search("refunds", max_tokens=12)
    assert (reply["results"], reply["answerable"]) == ([], False)


def test_a_question_that_sounds_like_a_request_for_a_person_gets_its_article(site):
    kb = site.collection(
        doc("a", "Human detection tells people from cars and pets.", title="Human detection"),
        doc("b", "Charge the battery with the USB cable.", title="Charging"),
    )
    assert first(kb.search("human detection")) == ("a", True)
    assert kb.search("that did not help, get me a person")["reason"] == "wants_human"


def test_a_whole_question_after_and_is_a_new_topic(acme):
    query, history = "and how large can an attachment be?", ["how do I reset my password"]
    assert acme.search(query, history=history)["results"] == acme.search(query)["results"]


def test_a_short_hexadecimal_code_is_known_without_its_prefix(site):
    reply = site.collection(doc("a", "Update error 0x8004A1: free some space.")).search("8004A1")
    assert (reply["answerable"], reply["unmatched_identifiers"]) == (True, [])
