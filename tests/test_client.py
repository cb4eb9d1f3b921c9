"""The clients, the retrievers built on them, and the examples in the docs.

These also run where only twinrank-client is installed, against a server that has the demo:

    TWINRANK_URL=... TWINRANK_API_KEY=<admin key> pytest --noconftest tests/test_client.py
"""

import ast
import importlib
import os
import re
import runpy
import subprocess
import sys
import tomllib
import uuid
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_tests.integration_tests import RetrieversIntegrationTests
from llama_index.core.instrumentation import get_dispatcher

from twinrank.client import (
    AsyncClient,
    Client,
    CollectionPatch,
    Document,
    DocumentPatch,
    FeedbackRequest,
    KeyRequest,
    ReadRequest,
    SearchReply,
    TwinrankError,
)
from twinrank.domain.errors import NotFound, TooManyRequests
from twinrank.integrations import langchain, llama_index

ROOT = Path(__file__).parents[1]
RUNBOOK = "internal refund override runbook"
REASONS = {
    "hello": "small_talk",
    "I want to talk to a human": "wants_human",
    "ORA-01556": "unknown_code",
    "how do penguins sleep": "not_covered",
}
TWO_PARTS = "How do I reset my password? Also, how do penguins sleep?"


@pytest.fixture
def server(request):
    # conftest.py clears these variables, so with it the tests use the suite's own server.
    if url := os.environ.get("TWINRANK_URL"):
        return SimpleNamespace(url=url, admin_key=os.environ["TWINRANK_API_KEY"])
    return request.getfixturevalue("demo").site


@pytest.fixture
def admin(server):
    with Client(server.url, server.admin_key) as client:
        yield client


@pytest.fixture
def collection(admin):
    return admin.create_collection(f"c{uuid.uuid4().hex[:12]}").name


def new_key(admin, role="search", **fields):
    return admin.create_key(KeyRequest(name="test", role=role, collections=["*"], **fields)).key


def restricted(admin, document_ids):
    return [each for each in document_ids if admin.document("demo", each).is_restricted]


def imported_modules(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_client_distribution_imports_only_what_it_holds_or_requires():
    project = tomllib.loads((ROOT / "client/pyproject.toml").read_text("utf-8"))
    parts = project["tool"]["hatch"]["build"]["hooks"]["custom"]["parts"]
    allowed = {f"twinrank.{Path(part).stem}" for part in parts} | {"twinrank.__version__"}
    allowed |= {re.match(r"\w+", each)[0] for each in project["project"]["dependencies"]}
    allowed |= sys.stdlib_module_names
    frameworks = {"langchain": "langchain_core", "llama_index": "llama_index", "rasa": "rasa"}
    package = ROOT / "app/twinrank"
    files = [file for file in package.rglob("*.py") if file.relative_to(package).parts[0] in parts]
    assert files
    for file in files:
        for module in imported_modules(file):
            top = ".".join(module.split(".")[: 2 if module.startswith("twinrank.") else 1])
            assert top in allowed or top == frameworks.get(file.stem), f"{file} imports {module}"


class TestLangChainsStandardSuite(RetrieversIntegrationTests):
    @pytest.fixture(autouse=True)
    def _server(self, server):
        self.params = {"url": server.url, "api_key": server.admin_key, "collection": "demo"}

    @pytest.fixture
    def retriever(self, _server):
        return self.retriever_constructor(**self.params)

    retriever_constructor = property(lambda _: langchain.TwinrankRetriever)
    retriever_constructor_params = property(lambda self: self.params)
    retriever_query_example = property(lambda _: "send it back")


def test_langchain_leaks_nothing(server, admin):
    key = new_key(admin, delegate=["group:support"])
    retriever = langchain.TwinrankRetriever(
        url=server.url, api_key=key, collection="demo", abstain=True
    )
    as_staff = retriever.invoke(RUNBOOK, principals=["group:support"])
    assert restricted(admin, [each.metadata["document_id"] for each in as_staff])
    assert not restricted(
        admin, [each.metadata["document_id"] for each in retriever.invoke(RUNBOOK)]
    )
    assert retriever.invoke("how do penguins sleep") == []
    assert key not in repr(retriever)
    with pytest.raises(TwinrankError, match="may not"):
        retriever.invoke(RUNBOOK, principals=["group:finance"])


async def test_llama_index_retrieves_and_leaks_nothing(server, admin):
    retriever = llama_index.TwinrankRetriever(server.url, new_key(admin), "demo", limit=3)
    nodes = await retriever.aretrieve(RUNBOOK)
    assert [node.node_id for node in retriever.retrieve(RUNBOOK)] == [
        node.node_id for node in nodes
    ]
    assert len(nodes) == 3
    assert not restricted(admin, [node.metadata["document_id"] for node in nodes])


@pytest.fixture
def rasa_retriever(monkeypatch):
    interface = SimpleNamespace(
        InformationRetrieval=object,
        InformationRetrievalException=LookupError,
        SearchResult=SimpleNamespace,
        SearchResultList=SimpleNamespace,
    )
    monkeypatch.setitem(
        sys.modules, "rasa.core.information_retrieval.information_retrieval", interface
    )
    return importlib.import_module("twinrank.integrations.rasa").TwinrankRetriever()


async def test_rasa_against_its_documented_interface(server, admin, rasa_retriever):
    retriever = rasa_retriever
    retriever.connect(
        SimpleNamespace(url=server.url, token=server.admin_key, kwargs={"collection": "demo"})
    )
    hits = (await retriever.search("refund", {"slots": {"principals": ["group:support"]}})).results
    assert hits[0].metadata["answer"] == hits[0].text
    assert not restricted(admin, [hit.metadata["document_id"] for hit in hits])
    assert (await retriever.search("how do penguins sleep", {})).results == []
    retriever.connect(SimpleNamespace(url=server.url, token="wrong", kwargs={"collection": "demo"}))
    with pytest.raises(LookupError):
        await retriever.search("refund", {})


@pytest.mark.parametrize(("message", "reason"), REASONS.items())
async def test_a_retriever_that_abstains_gives_the_reason(
    server, rasa_retriever, monkeypatch, message, reason
):
    heard, verdict = [], {"answerable": False, "reason": reason}

    class Listener(BaseCallbackHandler):
        def on_custom_event(self, name, data, **_):
            heard.append(data)

        def handle(self, event, **_):
            if isinstance(event, llama_index.VerdictEvent):
                heard.append(event.verdict)

    chain = langchain.TwinrankRetriever(
        url=server.url, api_key=server.admin_key, collection="demo", abstain=True
    )
    assert chain.invoke(message, {"callbacks": [Listener()]}) == []
    events = [each async for each in chain.astream_events(message, version="v2")]
    heard += [each["data"] for each in events if each["name"] == "twinrank_verdict"]
    monkeypatch.setattr(get_dispatcher(), "event_handlers", [Listener()])
    index = llama_index.TwinrankRetriever(server.url, server.admin_key, "demo", abstain=True)
    assert index.retrieve(message) == []
    assert heard == [verdict] * 3

    options = {"collection": "demo", "responses": {"small_talk": "Hi!"}}
    rasa_retriever.connect(SimpleNamespace(url=server.url, token=server.admin_key, kwargs=options))
    found = await rasa_retriever.search(message, {})
    assert found.metadata == verdict
    assert [hit.metadata["answer"] for hit in found.results] == ["Hi!"] * (reason == "small_talk")


def test_a_document_names_the_part_with_no_answer(server):
    retriever = llama_index.TwinrankRetriever(server.url, server.admin_key, "demo")
    [(part, reason)] = retriever.retrieve(TWO_PARTS)[0].metadata["unanswered"].items()
    assert ("penguins" in part, reason) == (True, "not_covered")


def test_the_client_reads_a_reason_that_it_does_not_know(admin):
    verdict = {"answerable": False, "reason": "from_a_later_release", "confidence": 0}
    later = admin.search("demo", "refund").model_dump() | verdict
    reply = SearchReply.model_validate(later | {"answers": [verdict | {"query": "refund"}]})
    assert reply.reason == reply.answers[0].reason == "from_a_later_release"


async def test_the_async_client(server, collection):
    async with AsyncClient(server.url, server.admin_key) as client:
        await client.upsert(collection, [Document(id="a", text="Refunds")])
        [hit] = (await client.search(collection, "refund")).results
        assert (await client.read(collection, ReadRequest(passage_id=hit.passage_id)))[
            0
        ].text == "Refunds"
        await client.delete_document(collection, "a")
        assert (await client.search(collection, "refund")).results == []


def test_the_client_covers_a_documents_life(server, admin, collection):
    admin.upsert(collection, [Document(id="../a b", text="Refunds take five days")])
    admin.patch_document(collection, "../a b", DocumentPatch(metadata={"n": 1}))
    assert [each.metadata for each in admin.documents(collection)] == [{"n": 1}]
    reply = admin.search(collection, "refund")
    assert reply.results[0].span == (0, 22)
    offer = {"search_id": reply.search_id, "passage_id": reply.results[0].passage_id}
    admin.offer_feedback(collection, FeedbackRequest(query="refund", helpful=True, **offer))
    headers = {"Authorization": f"Bearer {server.admin_key}"}
    offered = httpx2.get(f"{server.url}/v1/collections/{collection}/feedback", headers=headers)
    assert len(offered.json()["feedback"]) == 1
    closed = CollectionPatch(default_access={"allow": []})
    assert admin.change_collection(collection, closed).default_access.allow == []
    admin.delete_document(collection, "../a b")
    with pytest.raises(NotFound):
        admin.document(collection, "../a b")


def test_a_client_waits_out_a_rate_limit(server, admin):
    key = new_key(admin, "reviewer", rate_limit="1/second")
    with Client(server.url, key) as patient, Client(server.url, key, retries=0) as hasty:
        assert patient.profiles() == patient.profiles()
        with pytest.raises(TooManyRequests):
            hasty.profiles()


def test_the_example_bot_cites_and_escalates(server, admin):
    def bot(*turns):
        environment = {
            "TWINRANK_URL": server.url,
            "TWINRANK_API_KEY": new_key(admin, delegate=["user:*"]),
        }
        script = [sys.executable, ROOT / "docs/examples/support_bot.py", *turns]
        return subprocess.check_output(script, env=os.environ | environment, text=True)

    assert "[S1] https://help.larkspur.example/store/returns" in bot("send it back")
    assert "colleague" in bot("send it back", "how do penguins sleep")


@pytest.mark.parametrize(
    ("message", "history", "expected"),
    [
        ("hello", [], "^Hello"),
        ("thanks, that worked!", ["reset my password"], "^Thank you"),
        ("I want to talk to a human", [], "^Of course.*colleague"),
        ("ORA-01556", [], "check it"),
        (TWO_PARTS, [], r'(?s)password-reset.*About "[^"]*penguins[^"]*": I am not sure'),
    ],
)
def test_the_example_bot_acts_on_the_reason(admin, message, history, expected):
    reply_to = runpy.run_path(ROOT / "docs/examples/support_bot.py")["reply_to"]
    assert re.search(expected, reply_to(admin, message, "7", history))


def test_the_snippets_in_the_docs_run(server, capsys):
    names = {"url": server.url, "api_key": server.admin_key}
    for snippet in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/integrations.md").read_text(), re.S
    ):
        exec(snippet, names)
    assert "Lost or delayed shipments" in capsys.readouterr().out
    assert len(names["documents"]) == len(names["nodes"]) == 3
