"""Large collections, made from a loaded one without embedding anything.

Documents are real ones repeated under new ids, with their digits shuffled. Each copy's vectors
are mixed from real ones.
"""

import uuid
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path
from string import digits
from typing import Any

import numpy as np

from twinrank.store import collections, documents, vectors
from twinrank.store.database import Database, slices
from twinrank.text.markup import indexed_text

_MIX = 0.3


def multiply(
    data_dir: Path, source: str, target: str, passages: int, fields: Callable[[int], dict[str, Any]]
) -> None:
    """Write `target` straight into the store. `fields` gives the nth document its own."""
    rng = np.random.default_rng(0)
    with closing(Database(f"sqlite:///{data_dir}/twinrank.db")) as database:
        with database.write() as db:
            if collections.find(db, target):
                return
            original = collections.get(db, source)
            ids = [each.id for each in documents.following(db, original, "")]
            real = list(documents.load(db, original, ids).values())
            known = vectors.known(db, original.generation.id, {h for d in real for h in d.hashes})
            generation = original.generation.model_copy(update={"id": uuid.uuid4().hex})
            collection = collections.create(db, target, original.settings, generation)
        matrix = np.frombuffer(b"".join(known.values()), "<f4").reshape(len(known), -1)
        position = {text_hash: n for n, text_hash in enumerate(known)}
        numbers, written = count(), 0
        while written < passages:
            for some in slices(real, 500):
                batch, mixed = [], {}
                for each in some:
                    if written >= passages:
                        break
                    written += len(each.passages)
                    number = next(numbers)
                    own = matrix[[position[text_hash] for text_hash in each.hashes]]
                    blend = own + _MIX * matrix[rng.integers(len(matrix), size=len(own))]
                    blend /= np.linalg.norm(blend, axis=1, keepdims=True)
                    hashes = [rng.bytes(16) for _ in own]
                    mixed.update(zip(hashes, map(np.ndarray.tobytes, blend), strict=True))
                    shuffle = str.maketrans(digits, "".join(rng.permutation(list(digits))))
                    text = each.document.text.translate(shuffle)
                    document = each.document.model_copy(
                        update={"id": f"d{number}", "text": text} | fields(number)
                    )
                    pieces = [replace(p, id=rng.bytes(8).hex()) for p in each.passages]
                    batch.append(replace(each, document=document, passages=pieces, hashes=hashes))
                with database.write() as db:
                    vectors.add(db, generation.id, mixed)
                    documents.put(db, collection, batch, "bench")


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
