"""Public data sets in BEIR layout, and their passages as twinrank cuts them."""

import csv
import json
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from twinrank.domain.collections import Chunking
from twinrank.domain.documents import Document
from twinrank.ingest.readers import read_file
from twinrank.service import open_models
from twinrank.settings import Settings
from twinrank.store import collections, vectors
from twinrank.store.database import Database
from twinrank.text.chunking import Chunker
from twinrank.text.markup import indexed_text


@dataclass(frozen=True)
class Dataset:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    def documents(self) -> list[Document]:
        return read_file("corpus.jsonl", (self.folder / "corpus.jsonl").read_bytes()).documents

    def labels(self, split: str = "test") -> dict[str, dict[str, int]]:
        labels: dict[str, dict[str, int]] = defaultdict(dict)
        with (self.folder / "qrels" / f"{split}.tsv").open() as file:
            for row in csv.DictReader(file, delimiter="\t"):
                labels[row["query-id"]][row["corpus-id"]] = int(row["score"])
        return dict(labels)

    def queries(self, file: str = "queries.jsonl") -> dict[str, str]:
        with (self.folder / file).open(encoding="utf-8") as lines:
            return {query["_id"]: query["text"] for query in map(json.loads, lines)}

    def questions(self, split: str = "test") -> dict[str, str]:
        """The queries that have labels."""
        queries = self.queries()
        return {query_id: queries[query_id] for query_id in self.labels(split)}


def passages_of(documents: list[Document]) -> list[dict[str, Any]]:
    """What twinrank indexes, so that a peer can be given the very same passages."""
    settings = Settings()
    models = open_models(settings)
    card = models.embedder(settings.embedding_model).card
    chunker = Chunker(models.tokenizer(card.name, card.revision), Chunking().max_tokens)
    models.close()
    return [
        {
            "document": document.id,
            "text": indexed_text(passage.context, document.text[passage.start : passage.end]),
            **document.metadata,
        }
        for document in documents
        for passage in chunker.split(document)
    ]


def stored_vectors(data_dir: Path, collection: str, passages: list[dict[str, Any]]) -> np.ndarray:
    """twinrank's vectors for the passages, which spare a peer from embedding them again."""
    keys = [vectors.key_for(passage["text"]) for passage in passages]
    with closing(Database(f"sqlite:///{data_dir}/twinrank.db")) as database, database.read() as db:
        known = vectors.known(db, collections.get(db, collection).generation.id, set(keys))
    return np.array([np.frombuffer(known[key], "<f4") for key in keys])


def query_vectors(queries: list[str]) -> np.ndarray:
    """As twinrank's default model embeds them."""
    settings = Settings()
    with closing(open_models(settings)) as models:
        return models.embedder(settings.embedding_model).embed_queries(queries)
