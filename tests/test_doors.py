"""MCP, Dify and the rerank routes, through their own clients where those can be had."""

from contextlib import asynccontextmanager

import cohere
import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from tests.support import bearer, doc, ok


@pytest.fixture(scope="module")
def kb(site):
    return site.collection(
        doc(
            "a",
            "Refunds take five days",
            {"tag": "billing", "n": 5, "at": "2026-01-01"},
            url="https://e.example/a",
        ),
        doc("b", "Refunds by cheque", {"tag": "bill", "n": 10, "at": "2026-06-01", "note": ""}),
        doc("c", "Refunds in cash", {"note": "x"}),
        doc("secret", "Refund override code ZEBRA9", access={"allow": ["user:staff"]}),
    )


@asynccontextmanager
async def session(site, headers):
    async with (
        httpx2.AsyncClient(headers=headers) as http,
        mcp.Client(streamable_http_client(f"{site.url}/mcp", http_client=http)) as client,
    ):
        yield client


async def test_mcp_searches_and_fetches(site, kb):
    async with session(site, site.key("search", [kb.name]) | {"Host": "kb.example"}) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools.keys() == {"search", "fetch"}
        assert "principals" not in str([tool.input_schema for tool in tools.values()])
        found = (
            await client.call_tool("search", {"query": "how long do refunds take"})
        ).structured_content
        top = found["results"][0]
        assert (found["answerable"], top["url"]) == (True, "https://e.example/a")
        assert all(hit["url"] for hit in found["results"])
        fetched = (await client.call_tool("fetch", {"id": top["id"]})).structured_content
        assert fetched["text"] == "Refunds take five days"
        refused = await client.call_tool("search", {"query": " "})
        assert (refused.is_error, "blank" in refused.content[0].text) == (True, True)


@pytest.mark.parametrize(
    ("message", "reason", "step", "printed"),
    [
        ("hello", "small_talk", "Reply briefly", "small talk"),
        ("I want to talk to a human", "wants_human", "Hand over", "asks for a person"),
        ("ORA-01556", "unknown_code", "check it", "check it"),
        ("how do penguins sleep", "not_covered", "escalate", "probably do not answer"),
    ],
)
async def test_mcp_and_the_command_say_what_to_do(site, demo, cli, message, reason, step, printed):
    async with session(site, site.key("search", ["demo"])) as client:
        found = await client.call_tool("search", {"query": message})
    assert found.structured_content["reason"] == reason
    assert step in found.structured_content["next_step"]
    assert step in found.content[0].text
    assert printed in cli("search", message, "-c", "demo").out


async def test_mcp_and_the_command_name_the_part_with_no_answer(site, demo, cli):
    message = "How do I reset my password? Also, how do penguins sleep?"
    async with session(site, site.key("search", ["demo"])) as client:
        found = (await client.call_tool("search", {"query": message})).structured_content
    assert "which part has no answer" in found["next_step"]
    assert [part.get("reason") for part in found["answers"]] == [None, "not_covered"]
    assert (
        f"No answer to {found['answers'][1]['query']!r}" in cli("search", message, "-c", "demo").out
    )


async def test_mcp_leaks_nothing(site, kb, demo):
    bot = site.key("search", [kb.name], delegate=["user:*"])
    asked = {"query": "refund override code"}
    async with session(site, bot | {"X-Twinrank-Principals": "user:staff, user:1"}) as staff:
        secret = (await staff.call_tool("search", asked)).structured_content["results"][0]
        assert "ZEBRA9" in secret["text"]
    async with session(site, bot | {"X-Twinrank-Principals": '["user:1"]'}) as customer:
        for tool, arguments in (
            ("search", asked | {"principals": ["user:staff"]}),
            ("fetch", {"id": secret["id"]}),
        ):
            assert "ZEBRA9" not in str(await customer.call_tool(tool, arguments))
        assert (await customer.call_tool("search", asked | {"collection": "demo"})).is_error
    async with session(site, bot | {"X-Twinrank-Principals": "group:admins"}) as impostor:
        assert (await impostor.call_tool("search", asked)).is_error
    assert httpx2.post(f"{site.url}/mcp", json={}).status_code == 401


def dify(kb, headers=None, **fields):
    request = {
        "knowledge_id": kb.name,
        "query": "refund",
        "retrieval_setting": {"top_k": 9, "score_threshold": 0.0},
    }
    return kb.http.post("/v1/dify/retrieval", json=request | fields, headers=headers)


def documents(response):
    return "".join(sorted(record["metadata"]["document_id"] for record in ok(response)["records"]))


def test_difys_set_up_probes_and_error_codes(site, kb):
    key = site.key("search", [kb.name])
    assert ok(site.http.post("/v1/dify/retrieval", headers=key)) == {"records": []}
    assert ok(dify(kb, key, knowledge_id="", query="")) == {"records": []}
    assert ok(dify(kb, {"Authorization": "Token x"}), 403)["error_code"] == 1001
    assert ok(dify(kb, bearer("wrong")), 403)["error_code"] == 1002
    assert ok(dify(kb, knowledge_id="absent"), 404)["error_code"] == 2001
    bad = {"conditions": [{"name": "n", "comparison_operator": "~", "value": 1}]}
    assert "~" in ok(dify(kb, metadata_condition=bad), 422)["error_msg"]


@pytest.mark.parametrize(
    ("name", "operator", "value", "expected"),
    [
        ("tag", "contains", "lli", "a"),
        ("tag", "not contains", "lli", "bc"),
        ("tag", "start with", "bill", "ab"),
        ("tag", "end with", "ill", "b"),
        (["tag"], "is", "bill", "b"),
        ("tag", "is not", "bill", "ac"),
        ("tag", "in", "bill, billing", "ab"),
        ("tag", "not in", ["bill"], "ac"),
        ("note", "empty", None, "ab"),
        ("note", "not empty", None, "c"),
        ("n", "=", "5", "a"),
        ("n", "≠", 5, "bc"),
        ("n", ">", 5, "b"),
        ("n", "<", "10", "a"),
        ("n", "≥", 5, "ab"),
        ("n", "≤", 5.0, "a"),
        ("at", "before", "2026-03-01", "a"),
        ("at", "after", 1772323200, "b"),
        ("tag", "is", None, "abc"),
        ("tag", "not contains", None, "abc"),
    ],
)
def test_difys_operators(kb, name, operator, value, expected):
    condition = {"name": name, "comparison_operator": operator, "value": value}
    assert (
        documents(
            dify(kb, metadata_condition={"logical_operator": None, "conditions": [condition]})
        )
        == expected
    )


@pytest.mark.parametrize("joined_by", ["and", "or"])
def test_dify_skips_a_condition_with_no_value(kb, joined_by):
    conditions = [{"name": "n", "comparison_operator": "=", "value": each} for each in (None, 5)]
    condition = {"logical_operator": joined_by, "conditions": conditions}
    assert documents(dify(kb, metadata_condition=condition)) == "a"


def test_dify_leaks_nothing(site, kb):
    assert documents(dify(kb, site.key("search"), principals=["user:staff"])) == "abc"
    assert "secret" in documents(dify(kb, site.key("search", principals=["user:staff"])))
    either = [{"name": "n", "comparison_operator": op, "value": 5} for op in "=≠"]
    condition = {"logical_operator": "or", "conditions": either}
    assert (
        documents(dify(kb, site.key("search", filter={"n": 10}), metadata_condition=condition))
        == "b"
    )
    assert ok(dify(kb, site.key("search", ["other"])), 403)["error_code"] == 1002


@pytest.mark.parametrize("version", [cohere.Client, cohere.ClientV2])
def test_the_cohere_sdk_reranks(site, version):
    buried = "The garden grows well in spring. " * 200 + "Refunds take five days."
    texts = ["We open at nine", buried, "", "We open at nine"]
    client = version(api_key=site.admin_key, base_url=site.url)
    results = client.rerank(model="any", query="how long do refunds take", documents=texts).results
    assert (results[0].index, sorted(each.index for each in results)) == (1, [0, 1, 2, 3])
    assert (
        1
        >= results[0].relevance_score
        > 10 * results[1].relevance_score
        > results[-1].relevance_score
        == 0
    )


def test_rerank_returns_only_what_it_was_given(site, kb):
    request = {
        "query": "refund override code",
        "model": kb.name,
        "return_documents": True,
        "top_n": 1,
        "priority": 0,
    }
    given = [{"text": "Hours"}, {"text": "Refund codes"}]
    reply = ok(
        site.http.post(
            "/v1/rerank", json=request | {"documents": given}, headers=site.key("search")
        )
    )
    assert [(each["index"], each["document"]) for each in reply["results"]] == [(1, given[1])]
    assert ok(site.http.post("/v2/rerank", json=request | {"documents": []}))["results"] == []
