"""LanceDB's hybrid search, as its documentation sets it up."""

from pathlib import Path
from typing import Any

import lancedb
import numpy as np
from lancedb.index import FTS, Bitmap, BTree, IvfRq

VECTOR_INDEX = IvfRq()
"""Its manual advises this or IVF-PQ under filters. This is as fast, and finds more."""
REFINE = 2
"""With a vector index, this many candidates a hit are rescored exactly."""


def build_table(
    folder: str | Path, name: str, passages: list[dict[str, Any]], vectors: np.ndarray
) -> Any:
    rows = [each | {"vector": vector} for each, vector in zip(passages, vectors, strict=True)]
    table = lancedb.connect(folder).create_table(name, rows, mode="overwrite")
    for column, index in (("text", FTS()), ("guide", Bitmap()), ("updated", BTree())):
        if column in rows[0]:
            table.create_index(column, config=index)
    return table


def hybrid_search(
    table: Any, query: str, vector: np.ndarray, limit: int, where: str | None = None
) -> list[dict[str, Any]]:
    """BM25 and vectors, fused by its default, RRF."""
    search = table.search(query_type="hybrid").vector(vector).text(query).limit(limit)
    search = search.refine_factor(REFINE)
    if where:
        search = search.where(where, prefilter=True)
    return search.select(["document", "text"]).to_list()
