"""What customers really type."""

import pytest

from tests.support import doc

SNAPSHOT = "analytics/ora-01555-snapshot-too-old"


@pytest.mark.parametrize("mode", ["hybrid", "sparse", "dense"])
def test_misspelt_words_are_mended(demo, mode):
    reply = demo.search("pasword resett", mode=mode)
    assert reply["corrections"] == {"pasword": "password", "resett": "reset"}
    assert reply["results"] == demo.search("password reset", mode=mode)["results"]


def test_a_real_word_is_left_alone(site):
    kb = site.collection(doc("a", "The parcel was sent to the wrong house"))
    assert kb.search("horse mouse", mode="sparse")["corrections"] == {}


def test_spelling_is_mended_from_permitted_passages_only(site):
    kb = site.collection(doc("a", "Launch"), doc("b", "Nightjar", access={"allow": ["board"]}))
    assert kb.search("nightjer")["corrections"] == {}
    assert kb.search("nightjer", principals=["board"])["corrections"] == {"nightjer": "nightjar"}


@pytest.mark.parametrize(
    "query", ["ora 01555", "ORA-1555", "ora1555", "ＯＲＡ－０１５５５", "ORA–01555"]
)
def test_a_code_is_found_in_any_spelling(demo, query):
    reply = demo.search(query)
    assert (reply["results"][0]["document_id"], reply["unmatched_identifiers"]) == (SNAPSHOT, [])


def test_hexadecimal_codes_and_spaced_numbers(site):
    texts = {
        "a": "Error 0x80070005",
        "b": "Error 0x80070057",
        "c": "Stop 0x0000007B",
        "d": "KB 4033369",
    }
    kb = site.collection(*(doc(id, text) for id, text in texts.items()))
    queries = ["80070005", "0X80070057", "0x7b", "kb4033369"]
    assert [kb.ids(query, mode="sparse")[0] for query in queries] == list(texts)


@pytest.mark.parametrize(
    "query", ["QXRA-4417", "qxra 4417", "0x8007000f", "MAX_RETRIEZ", "v1.23.4"]
)
def test_one_code_never_becomes_another(site, query):
    kb = site.collection(doc("a", "QXRB-4417 0x8007000e MAX_RETRIES v12.3.4"))
    reply = kb.search(query, explain=True)
    assert (reply["corrections"], reply["results"][0]["explain"]["identifier"]) == ({}, 0)


def test_a_pasted_log(demo):
    lines = [
        f"2026-11-02 03:{n:02}:11 INFO worker-{n} heartbeat ok latency={n}ms" for n in range(60)
    ]
    lines.insert(45, "2026-11-02 03:45:12 ERROR job 77123 aborted: ORA-01555 in segment _SYSSMU9")
    reply = demo.search("\n".join(lines))
    assert (reply["results"][0]["document_id"], reply["answerable"]) == (SNAPSHOT, True)


def test_a_whole_email(demo):
    email = """Hello team,

    I hope that you are all well and had a lovely weekend. My neighbour recommended you to me some
    years ago, and my whole family has been happy ever since. We were away visiting my sister in
    Scotland for a fortnight, which is why I am only writing now.

    I have forgotten my password, so how can I reset it and sign in again?

    Many thanks in advance, and best wishes,
    Margaret Okafor
    Sent from my tablet. This message is confidential and meant only for its addressee."""
    assert demo.ids(email)[0] == demo.ids("reset my password")[0]


def test_synonyms_come_from_the_profile(site):
    kb = site.collection(doc("a", "Charging the Wren hub"), doc("b", "Charging a phone"))
    vocabulary = {"vocabulary": {"synonyms": [["base station", "Wren"]]}}
    assert kb.ids("base stations", mode="sparse") == []
    assert kb.ids("base stations", mode="sparse", overrides=vocabulary) == ["a"]
    assert kb.ids("station", mode="sparse", overrides=vocabulary) == []
