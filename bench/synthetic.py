"""Large collections, made without embedding anything.

Documents are real ones repeated under new ids, with their digits shuffled. Each vector is mixed
from two real ones, drawn at random.
"""

import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from string import digits
from typing import Any

import numpy as np

from twinrank.domain.access import Access
from twinrank.domain.documents import Document
from twinrank.ingest.preparation import Preparer
from twinrank.models.base import unit_vectors
from twinrank.service import open_models
from twinrank.settings import Settings
from twinrank.store import collections, documents, vectors
from twinrank.store.database import Database, slices
from twinrank.store.documents import Chunked
from twinrank.text.markup import indexed_text

_MIX = 0.3
_BATCH_DOCUMENTS = 500

Fields = Callable[[int], dict[str, Any]]
"""Gives the nth document fields of its own."""


def multiply(
    data_dir: Path, source: str, target: str, texts: list[Document], passages: int, fields: Fields
) -> None:
    """Write `target` straight into the store: `texts` over and over, with `source`'s vectors."""
    rng = np.random.default_rng(0)
    with closing(Database(f"sqlite:///{data_dir}/twinrank.db")) as database:
        with database.write() as db:
            if collections.find(db, target):
                return
            original = collections.get(db, source)
            generation = original.generation.model_copy(update={"id": uuid.uuid4().hex})
            collection = collections.create(db, target, original.settings, generation)
        real = np.array([p["vector"] for page in stored_passages(data_dir, source) for p in page])
        with closing(open_models(Settings())) as models:
            copies = _copies(map(Preparer(models, generation).chunk, texts), passages, fields, rng)
            while batch := list(islice(copies, _BATCH_DOCUMENTS)):
                hashes = [text_hash for each in batch for text_hash in each.hashes]
                major, minor = real[rng.integers(len(real), size=(2, len(hashes)))]
                mixed = map(np.ndarray.tobytes, unit_vectors(major + _MIX * minor))
                with database.write() as db:
                    vectors.add(db, generation.id, dict(zip(hashes, mixed, strict=True)))
                    documents.put(db, collection, batch, "bench")


def _copies(
    originals: Iterable[Chunked], passages: int, fields: Fields, rng: np.random.Generator
) -> Iterator[Chunked]:
    for number, each in enumerate(cycle(originals)):
        if passages <= 0:
            return
        passages -= len(each.passages)
        shuffle = str.maketrans(digits, "".join(rng.permutation(list(digits))))
        text = each.document.text.translate(shuffle)
        own = {"id": f"d{number}", "text": text, "access": Access()} | fields(number)
        yield replace(
            each,
            document=each.document.model_copy(update=own),
            passages=[replace(passage, id=rng.bytes(8).hex()) for passage in each.passages],
            hashes=[rng.bytes(16) for _ in each.passages],
        )


def stored_passages(data_dir: Path, name: str) -> Iterator[list[dict[str, Any]]]:
    """Pages of a collection's passages, each with its row, vector and metadata."""
    with closing(Database(f"sqlite:///{data_dir}/twinrank.db")) as database, database.read() as db:
        collection = collections.get(db, name)
        for ids in slices(documents.changed_since(db, collection, 0), 2000):
            page = documents.load(db, collection, ids).values()
            known = vectors.known(db, collection.generation.id, {h for d in page for h in d.hashes})
            yield [
                {
                    "row": row,
                    "document": each.document.id,
                    "text": indexed_text(
                        piece.context, each.document.text[piece.start : piece.end]
                    ),
                    "vector": np.frombuffer(known[text_hash], "<f4"),
                    **each.document.metadata,
                }
                for each in page
                for row, piece, text_hash in zip(each.rows, each.passages, each.hashes, strict=True)
            ]
