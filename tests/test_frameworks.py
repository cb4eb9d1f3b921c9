"""The clients, the retrievers built on them, and the examples in the docs."""

import importlib
import os
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from langchain_tests.integration_tests import RetrieversIntegrationTests

from tests.support import ROOT
from twinrank.client import AsyncClient, Client, Document, ReadRequest, TwinrankError
from twinrank.domain.errors import TooManyRequests
from twinrank.domain.keys import KeyRequest
from twinrank.integrations import langchain, llama_index

RUNBOOK = "internal refund override runbook"


def secret_of(site, **fields):
    return site.key("search", **fields)["Authorization"].removeprefix("Bearer ")


def restricted(demo, document_ids):
    return [each for each in document_ids if demo.get(each)["access"]]


class TestLangChainsStandardSuite(RetrieversIntegrationTests):
    @pytest.fixture(autouse=True)
    def _server(self, site, demo):
        self.params = {"url": site.url, "api_key": site.admin_key, "collection": "demo"}

    @pytest.fixture
    def retriever(self, _server):
        return self.retriever_constructor(**self.params)

    retriever_constructor = property(lambda _: langchain.TwinrankRetriever)
    retriever_constructor_params = property(lambda self: self.params)
    retriever_query_example = property(lambda _: "send it back")


def test_langchain_leaks_nothing(site, demo):
    key = secret_of(site, delegate=["group:support"])
    retriever = langchain.TwinrankRetriever(
        url=site.url, api_key=key, collection="demo", abstain=True
    )
    as_staff = retriever.invoke(RUNBOOK, principals=["group:support"])
    assert restricted(demo, [each.metadata["document_id"] for each in as_staff])
    assert not restricted(
        demo, [each.metadata["document_id"] for each in retriever.invoke(RUNBOOK)]
    )
    assert retriever.invoke("how do penguins sleep") == []
    assert key not in repr(retriever)
    with pytest.raises(TwinrankError, match="may not"):
        retriever.invoke(RUNBOOK, principals=["group:finance"])


async def test_llama_index_retrieves_and_leaks_nothing(site, demo):
    retriever = llama_index.TwinrankRetriever(site.url, secret_of(site), "demo", limit=3)
    nodes = await retriever.aretrieve(RUNBOOK)
    assert [node.node_id for node in retriever.retrieve(RUNBOOK)] == [
        node.node_id for node in nodes
    ]
    assert len(nodes) == 3
    assert not restricted(demo, [node.metadata["document_id"] for node in nodes])


async def test_rasa_against_its_documented_interface(site, demo, monkeypatch):
    interface = SimpleNamespace(
        InformationRetrieval=object,
        InformationRetrievalException=LookupError,
        SearchResult=SimpleNamespace,
        SearchResultList=SimpleNamespace,
    )
    monkeypatch.setitem(
        sys.modules, "rasa.core.information_retrieval.information_retrieval", interface
    )
    retriever = importlib.import_module("twinrank.integrations.rasa").TwinrankRetriever()
    retriever.connect(
        SimpleNamespace(url=site.url, token=site.admin_key, kwargs={"collection": "demo"})
    )
    hits = (await retriever.search("refund", {"slots": {"principals": ["group:support"]}})).results
    assert hits[0].metadata["answer"] == hits[0].text
    assert not restricted(demo, [hit.metadata["document_id"] for hit in hits])
    assert (await retriever.search("how do penguins sleep", {})).results == []
    retriever.connect(SimpleNamespace(url=site.url, token="wrong", kwargs={"collection": "demo"}))
    with pytest.raises(LookupError):
        await retriever.search("refund", {})


async def test_the_async_client(site):
    name = site.collection().name
    async with AsyncClient(site.url, site.admin_key) as client:
        await client.upsert(name, [Document(id="a", text="Refunds")])
        [hit] = (await client.search(name, "refund")).results
        assert (await client.read(name, ReadRequest(passage_id=hit.passage_id)))[
            0
        ].text == "Refunds"
        await client.delete_document(name, "a")
        assert (await client.search(name, "refund")).results == []


def test_a_client_waits_out_a_rate_limit(site):
    with Client(site.url, site.admin_key) as admin:
        request = KeyRequest(name="x", role="reviewer", collections=["*"], rate_limit="1/second")
        key = admin.create_key(request).key
    with Client(site.url, key) as patient, Client(site.url, key, retries=0) as hasty:
        assert patient.profiles() == patient.profiles()
        with pytest.raises(TooManyRequests):
            hasty.profiles()


def test_the_example_bot_cites_and_escalates(site, demo):
    def bot(*turns):
        environment = {
            "TWINRANK_URL": site.url,
            "TWINRANK_API_KEY": secret_of(site, delegate=["user:*"]),
        }
        script = [sys.executable, ROOT / "docs/examples/support_bot.py", *turns]
        return subprocess.check_output(script, env=os.environ | environment, text=True)

    assert "[S1] https://help.larkspur.example/store/returns" in bot("send it back")
    assert "colleague" in bot("send it back", "how do penguins sleep")


def test_the_snippets_in_the_docs_run(site, demo, capsys):
    names = {"url": site.url, "api_key": site.admin_key}
    for snippet in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/integrations.md").read_text(), re.S
    ):
        exec(snippet, names)
    assert "Lost or delayed shipments" in capsys.readouterr().out
    assert len(names["documents"]) == len(names["nodes"]) == 3
