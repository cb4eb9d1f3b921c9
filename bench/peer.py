"""The peer: LanceDB hybrid search, with sentence-transformers embedding and reranking."""

import argparse
from typing import Any

import lancedb
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel
from sentence_transformers import CrossEncoder, SentenceTransformer

from bench.lance import build_table, hybrid_search
from twinrank.domain.profiles import RerankSettings
from twinrank.settings import Settings


class Search(BaseModel):
    query: str
    where: str | None = None
    rerank: bool = True


def create_app(folder: str) -> FastAPI:
    app = FastAPI()
    database = lancedb.connect(folder)
    encoder = SentenceTransformer(Settings().embedding_model)
    reranker = CrossEncoder(RerankSettings().model)
    opened: dict[str, Any] = {}

    @app.get("/readyz")
    def ready() -> None: ...

    @app.post("/ingest")
    def ingest(passages: list[dict[str, Any]]) -> None:
        vectors = encoder.encode([each["text"] for each in passages], normalize_embeddings=True)
        build_table(folder, "timed", passages, vectors)

    @app.post("/search")
    def search(request: Search) -> dict[str, Any]:
        if not opened:
            opened["table"] = database.open_table("passages")
        vector = encoder.encode(request.query, normalize_embeddings=True)
        depth = RerankSettings().depth if request.rerank else 5
        hits = hybrid_search(opened["table"], request.query, vector, depth, request.where)
        if request.rerank and hits:
            ranked = reranker.rank(request.query, [hit["text"] for hit in hits], top_k=5)
            hits = [hits[each["corpus_id"]] for each in ranked]
        return {"results": hits}

    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--port", type=int, required=True)
    arguments = parser.parse_args()
    uvicorn.run(create_app(arguments.folder), port=arguments.port, log_level="warning")
