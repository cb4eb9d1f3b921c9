"""The peers: LanceDB or txtai hybrid search, with sentence-transformers embedding and reranking."""

import argparse
from collections.abc import Callable
from functools import cache, partial
from typing import Any, Literal

import lancedb
import numpy as np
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
    engine: Literal["lancedb", "txtai"] = "lancedb"


def txtai_index(table: Any, encode: Callable[[str], np.ndarray] | None = None) -> Any:
    """Over a LanceDB table's passages and vectors. `encode` embeds the queries."""
    from txtai import Embeddings

    rows = table.to_arrow()
    texts = rows["text"].to_pylist()
    known = dict(zip(texts, rows["vector"].to_numpy(), strict=True))

    def embed(texts: list[str]) -> np.ndarray:
        return np.array([known[text] if text in known else encode(text) for text in texts])

    index = Embeddings(transform=embed, hybrid=True, content=True)
    index.index(texts)
    return index


def create_app(folder: str) -> FastAPI:
    app = FastAPI()
    database = lancedb.connect(folder)
    encoder = SentenceTransformer(Settings().embedding_model)
    reranker = CrossEncoder(RerankSettings().model)

    @cache
    def table() -> Any:
        return database.open_table("passages")

    @cache
    def txtai() -> Any:
        return txtai_index(table(), partial(encoder.encode, normalize_embeddings=True))

    @app.get("/readyz")
    def ready() -> None: ...

    @app.post("/ingest")
    def ingest(passages: list[dict[str, Any]]) -> None:
        vectors = encoder.encode([each["text"] for each in passages], normalize_embeddings=True)
        build_table(folder, "timed", passages, vectors)

    @app.post("/search")
    def search(request: Search) -> dict[str, Any]:
        if request.engine == "txtai":
            return {"results": txtai().search(request.query, 5)}
        vector = encoder.encode(request.query, normalize_embeddings=True)
        depth = RerankSettings().depth if request.rerank else 5
        hits = hybrid_search(table(), request.query, vector, depth, request.where)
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
