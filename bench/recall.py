"""How many of the true nearest passages each system's vector search finds."""

from collections.abc import Callable, Iterable
from typing import Any

import httpx2
import numpy as np

from bench.datasets import query_vectors
from bench.lance import REFINE

TOP = 50

Finder = Callable[[str, np.ndarray], Iterable[float]]
"""Given a query and its vector, the cosines of the hits."""


class Truth:
    """Exact search over a LanceDB table's vectors, which are twinrank's too."""

    def __init__(self, table: Any, queries: list[str]) -> None:
        self._table, self._queries = table, queries
        self._vectors = query_vectors(queries)

    def recall(self, where: str | None, *finders: Finder) -> list[float]:
        """By cosine, so that a tie counts."""
        rows = _narrowed(self._table.search(), where).select(["vector"]).limit(None)
        cosines = np.concatenate(
            [
                np.stack(page["vector"].to_numpy(False)) @ self._vectors.T
                for page in rows.to_batches()
            ]
        )
        top = min(TOP, len(cosines))
        least = np.partition(cosines, -top, axis=0)[-top] - 1e-5
        trials = list(zip(self._queries, self._vectors, least, strict=True))
        return [
            sum(cosine >= bar for query, vector, bar in trials for cosine in find(query, vector))
            / (top * len(trials))
            for find in finders
        ]


def of_twinrank(http: httpx2.Client, collection: str, **fields: Any) -> Finder:
    def find(query: str, _: np.ndarray) -> list[float]:
        request = {"query": query, "mode": "dense", "rerank": False, "explain": True, "limit": TOP}
        reply = http.post(f"/v1/collections/{collection}/search", json=request | fields).json()
        return [hit["explain"]["dense"] for hit in reply["results"]]

    return find


def searched_as_typed(http: httpx2.Client, collection: str, queries: Iterable[str]) -> list[str]:
    """A query whose spelling twinrank mends has another vector."""
    path = f"/v1/collections/{collection}/search"
    replies = ((q, http.post(path, json={"query": q, "rerank": False}).json()) for q in queries)
    return [query for query, reply in replies if not reply["corrections"]]


def of_lancedb(table: Any, where: str | None) -> Finder:
    def find(_: str, vector: np.ndarray) -> np.ndarray:
        hits = _narrowed(table.search(vector), where).refine_factor(REFINE).limit(TOP).to_arrow()
        return np.stack(hits["vector"].to_numpy()) @ vector

    return find


def of_txtai(index: Any) -> Finder:
    return lambda _, vector: [cosine for _, cosine in index.ann.search(vector[None], TOP)[0]]


def _narrowed(search: Any, where: str | None) -> Any:
    return search.where(where) if where else search
