"""TEI and OpenAI's API, from a mock server on loopback that runs the real models."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import doc, problem, serving
from twinrank.domain.profiles import RerankSettings


class ModelServer(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        texts = body.get("inputs") or body.get("input") or body["texts"]
        mock = self.server
        if self.headers["Authorization"] != "Bearer secret":
            return self.reply(401, {})
        if mock.hangs:
            return self.rfile.read(1)
        if mock.faults:
            return self.reply(*mock.faults.pop())
        if len(texts) > 20:
            return self.reply(413, {"error": "batch size", "error_type": "validation"})
        if self.path == "/rerank":
            scores = mock.reranker.score([(body["query"], text) for text in texts]).tolist()
            return self.reply(200, [{"index": n, "score": s} for n, s in enumerate(scores)][::-1])
        vectors = mock.embedder.embed_passages([text[:200] for text in texts]).tolist()
        listed = {"data": [{"index": n, "embedding": v} for n, v in enumerate(vectors)][::-1]}
        return self.reply(200, vectors if self.path == "/embed" else listed)

    def reply(self, status, content):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


@pytest.mark.parametrize("api", ["tei", "openai"])
def test_models_on_another_server(site, tmp_path, monkeypatch, api):
    local, name, reranker = (
        site.service.models,
        site.service.settings.embedding_model,
        RerankSettings().model,
    )
    tokenizer = str(local._prepared("embedder", name, None)[0])
    with ThreadingHTTPServer(("127.0.0.1", 0), ModelServer) as mock:
        mock.embedder, mock.reranker, mock.faults = (
            local.embedder(name),
            local.reranker(reranker),
            [],
        )
        mock.hangs = False
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        remote = {
            "url": f"http://127.0.0.1:{mock.server_port}",
            "api_key": "secret",
            "tokenizer": tokenizer,
        }
        with serving(
            tmp_path / "data",
            cache_dir=tmp_path / "cache",
            embedding_model="served",
            remote_embedder=remote | {"model": "served", "api": api},
            remote_reranker=remote | {"model": reranker},
        ) as far:
            far.service._load_embedder("served", None)
            kb = far.collection(
                doc("a", "Refunds take five days"), *(doc(f"n{n}", f"Note {n}") for n in range(30))
            )
            mock.faults += [(429, {}), (503, {})]
            reply = kb.search("when do I get my money back", explain=True)
            top = reply["results"][0]
            assert (top["document_id"], top["ranks"]["dense"], reply["degraded"]) == ("a", 1, [])
            assert top["explain"]["rerank"] is not None
            for wrong in ([[0.1, 0.2]], [], {"data": None}):
                mock.faults.append((200, wrong))
                assert problem(kb.post(doc("b", "New")), 503)["code"] == "model_failed"
            mock.hangs = True
            with monkeypatch.context() as hasty:
                hasty.setattr("twinrank.models.remote._SHARE_OF_DEADLINE", 0.02)
                reply = kb.search("refunds")
            assert reply["results"][0]["document_id"] == "a"
            assert set(reply["degraded"]) == {"dense", "rerank"}
        mock.shutdown()
