import pytest

from tests.support import doc
from tests.test_search import DEMO_EXAMPLES


@pytest.mark.parametrize("query", DEMO_EXAMPLES)
def test_the_demo_examples_are_answerable(demo, query):
    reply = demo.search(query)
    assert reply["answerable"]
    assert reply["confidence"] == max(hit["score"] for hit in reply["results"])


@pytest.mark.parametrize("rerank", [True, False])
@pytest.mark.parametrize(
    ("query", "code"),
    [
        ("ORA-01556 snapshot too old", "ORA-01556"),
        ("ora 01556", "ora 01556"),
        ("the installer stops with error 0x8008", "0x8008"),
        ("what does MAX_RETRY_DELAYS do", "MAX_RETRY_DELAYS"),
    ],
)
def test_a_sibling_code_is_not_an_answer(demo, query, code, rerank):
    reply = demo.search(query, rerank=rerank)
    assert (reply["answerable"], reply["unmatched_identifiers"]) == (False, [code])
    assert 0 < reply["results"][0]["score"] < 0.3


@pytest.mark.parametrize(
    "number", ["order 88214-B", "order #ORD-55821", "88214-B", "my invoice number is SYNC-77120"]
)
def test_a_reference_number_does_not_spoil_the_answer(demo, number):
    reply = demo.search(f"what is your refund policy? {number}")
    assert (reply["answerable"], reply["results"][0]["document_id"]) == (True, "store/returns")
    assert len(reply["unmatched_identifiers"]) == 1


def test_an_unrelated_question_is_escalated_with_its_results(site):
    kb = site.collection(doc("a", "Change your billing address"), doc("b", "Export invoices"))
    reply = kb.search("how do penguins sleep")
    assert (reply["answerable"], len(reply["results"])) == (False, 2)
    assert not site.collection().search("anything")["answerable"]


def test_the_threshold_is_the_profiles(demo):
    assert not demo.search("send it back", overrides={"abstention": {"threshold": 1}})["answerable"]
