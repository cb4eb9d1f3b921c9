"""The peers' rankings, on the very passages that twinrank indexes."""

import hashlib
import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from sentence_transformers import CrossEncoder, SentenceTransformer

from bench.datasets import Dataset, passages_of, stored_vectors
from bench.lance import build_table, hybrid_search
from twinrank.domain.profiles import RerankSettings
from twinrank.settings import Settings

Rankings = dict[str, list[str]]

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_DEPTH = 100
# Twice as fast as float32 where the processor has it; logits move by about 0.01.
_BFLOAT16 = {"dtype": "bfloat16"}


@cache
def _encoder(name: str) -> SentenceTransformer:
    return SentenceTransformer(name, model_kwargs=_BFLOAT16)


def _encode(name: str, texts: list[str]) -> np.ndarray:
    vectors = _encoder(name).encode(texts, batch_size=8).astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


class Peers:
    """Rankings are kept in the work folder, until the passages or the questions change."""

    def __init__(self, dataset: Dataset, work: Path) -> None:
        self._dataset, self._work = dataset, work
        documents = [each.model_copy(update={"metadata": {}}) for each in dataset.documents()]
        self._passages = passages_of(documents)
        self._texts = [passage["text"] for passage in self._passages]
        self._questions = dataset.questions()
        digest = hashlib.sha256(json.dumps([self._passages, self._questions]).encode())
        self._folder = work / "peers" / f"{dataset.name}-{digest.hexdigest()[:12]}"
        self._folder.mkdir(parents=True, exist_ok=True)

    def rankings(self) -> dict[str, Rankings]:
        return {
            "LanceDB hybrid, MiniLM": self._kept("lancedb", self._lancedb),
            "txtai hybrid, MiniLM": self._kept("txtai", self._txtai),
            "the usual recipe, our models": self._kept("recipe", self._usual_recipe),
        }

    def _kept(self, name: str, rank: Callable[[], list[list[dict[str, Any]]]]) -> Rankings:
        path = self._folder / f"{name}.json"
        if not path.exists():
            documents = (list(dict.fromkeys(hit["document"] for hit in hits)) for hits in rank())
            path.write_text(json.dumps(dict(zip(self._questions, documents, strict=True))))
        return json.loads(path.read_text())

    def _minilm_vectors(self) -> np.ndarray:
        path = self._folder / "minilm.npy"
        if not path.exists():
            np.save(path, _encode(MINILM, self._texts))
        return np.load(path)

    def _hybrid(self, model: str, vectors: np.ndarray) -> list[list[dict[str, Any]]]:
        table = build_table(self._folder, "passages", self._passages, vectors)
        queries = list(self._questions.values())
        pairs = zip(queries, _encode(model, queries), strict=True)
        return [hybrid_search(table, query, vector, _DEPTH) for query, vector in pairs]

    def _lancedb(self) -> list[list[dict[str, Any]]]:
        return self._hybrid(MINILM, self._minilm_vectors())

    def _txtai(self) -> list[list[dict[str, Any]]]:
        from txtai import Embeddings

        queries = list(self._questions.values())
        known = dict(zip(self._texts, self._minilm_vectors(), strict=True))
        known |= zip(queries, _encode(MINILM, queries), strict=True)
        index = Embeddings(transform=lambda texts: np.array([known[t] for t in texts]), hybrid=True)
        index.index(self._texts)
        return [[self._passages[n] for n, _ in index.search(query, _DEPTH)] for query in queries]

    def _usual_recipe(self) -> list[list[dict[str, Any]]]:
        """RRF of BM25 and our embedder, then our reranker's order on 20 whole passages."""
        vectors = stored_vectors(self._work / "twinrank", self._dataset.name, self._passages)
        fused = self._hybrid(Settings().embedding_model, vectors)
        settings = RerankSettings()
        reranker = CrossEncoder(settings.model, model_kwargs=_BFLOAT16)
        reranked = []
        for query, hits in zip(self._questions.values(), fused, strict=True):
            texts = [hit["text"] for hit in hits[: settings.depth]]
            order = reranker.rank(query, texts, batch_size=2)
            reranked.append([hits[each["corpus_id"]] for each in order] + hits[settings.depth :])
        return reranked
