"""Applies a collection's change log to both indexes, and publishes them as one snapshot."""

import logging
import re
import threading
import time
from bisect import bisect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import sqlalchemy as sa
import tantivy
from pyroaring import BitMap

from twinrank.domain.conditions import Fact, Measure
from twinrank.domain.documents import Document
from twinrank.domain.errors import Unavailable
from twinrank.domain.passages import PAGE_BREAK, StoredPassage
from twinrank.index import sparse_schema
from twinrank.index.dense import DenseIndex
from twinrank.index.facts import FactIndex
from twinrank.index.folder import IndexFolder
from twinrank.index.segment import KEYS, Segment
from twinrank.index.snapshot import LANGUAGE_FIELD, Snapshot
from twinrank.index.sparse import SparseIndex
from twinrank.store import collections, documents, vectors
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import Database, slices
from twinrank.store.documents import Stored

_PAGE_DOCUMENTS = 1000
_WRITER_IDLE_SECONDS = 2

log = logging.getLogger(__name__)


class Follower:
    def __init__(self, database: Database, collection: CollectionRecord, path: Path) -> None:
        self._database = database
        self._collection = collection
        self._folder = IndexFolder(path, collection)
        self._lock = threading.Lock()
        self._published: Snapshot | None = None
        self._write_in_flight = False
        self._last_write = 0.0

    def snapshot(self, head: int) -> Snapshot:
        """A snapshot with every acknowledged write, given the log's `head` as just read."""
        # The flag is read first. A write that is in flight has not been acknowledged, and it
        # began from an up-to-date snapshot, so a search need not wait for it.
        in_flight, snapshot = self._write_in_flight, self._published
        if snapshot is not None and (in_flight or snapshot.sequence >= head):
            return snapshot
        with self._lock:
            return self._catch_up()

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """A transaction whose changes are searchable once the block ends."""
        with self._lock:
            self._catch_up()
            self._write_in_flight = True
            try:
                with self._database.write() as connection:
                    yield connection
                self._catch_up()
            finally:
                self._write_in_flight = False

    def maintain(self) -> None:
        """Merge segments and close an idle writer. For one background thread to call."""
        while (snapshot := self._published) and (
            parts := snapshot.dense.worth_merging(snapshot.live)
        ):
            survivors = any(part.rows.intersect(snapshot.live) for part in parts)
            merged = (Segment.seal(self._folder.dense, parts, snapshot.live),) if survivors else ()
            with self._lock:
                if (current := self._published) is None or parts[0] not in current.dense.sealed:
                    return
                self._publish(replace(current, dense=current.dense.replacing(parts, merged)))
                for part in parts:
                    self._folder.discard(part)
        with self._lock:
            if self._published and time.monotonic() - self._last_write > _WRITER_IDLE_SECONDS:
                self._sparse.close_writer()

    def close(self) -> None:
        with self._lock:
            if self._published:
                self._published = None
                self._sparse.close_writer()

    def _catch_up(self) -> Snapshot:
        try:
            with self._database.read() as connection:
                head = collections.refresh(connection, self._collection).head
                snapshot = self._published or self._open(connection, head)
                if snapshot.sequence < head:
                    snapshot = self._apply(connection, snapshot, head)
            if snapshot is not self._published:
                self._publish(snapshot)
        except OSError as error:
            raise Unavailable(f"the index failed: {error.strerror}", code="index_failed") from error
        return snapshot

    def _publish(self, snapshot: Snapshot) -> None:
        self._folder.save(snapshot.sequence, snapshot.dense)
        self._published = snapshot

    def _open(self, connection: sa.Connection, head: int) -> Snapshot:
        try:
            return self._reopen(connection, head)
        except (ValueError, EOFError, OSError, Unavailable) as cause:
            if head:
                log.warning("Rebuilding the indexes of %s: %s", self._collection.name, cause)
        self._folder.reset()
        self._sparse = SparseIndex(self._folder.sparse)
        return Snapshot(0, BitMap(), FactIndex(), self._sparse.reader(), DenseIndex())

    def _reopen(self, connection: sa.Connection, head: int) -> Snapshot:
        sequence, dense = self._folder.restore()
        if sequence > head:
            raise ValueError("they are ahead of the store")
        self._sparse = SparseIndex(self._folder.sparse)
        facts, live, unsealed = FactIndex(), BitMap(), []
        for document, language, rows in documents.outlines(connection, self._collection, sequence):
            facts.add(document, rows, *_describe(document, language))
            live.add_range(rows.start, rows.stop)
            if rows.start > dense.last_row:
                unsealed.append(document.id)
        dense = self._with_vectors(connection, dense, self._load(connection, unsealed), live)
        snapshot = Snapshot(sequence, live, facts, self._sparse.reader(), dense)
        snapshot = self._apply(connection, snapshot, head)
        if snapshot.sparse.size != len(snapshot.live):
            raise ValueError("the keyword index does not match the store")
        return snapshot

    def _apply(self, connection: sa.Connection, snapshot: Snapshot, head: int) -> Snapshot:
        """The snapshot at `head`. If this fails, the one it was given is untouched."""
        changed = documents.changed_since(connection, self._collection, snapshot.sequence)
        facts, dense = snapshot.facts, snapshot.dense
        live = snapshot.live - BitMap.union(BitMap(), *map(facts.rows_of, changed))

        def entries() -> Iterator[tantivy.Document]:
            nonlocal dense
            for ids in slices(changed, _PAGE_DOCUMENTS):
                page = self._load(connection, ids)
                for stored in page:
                    description = _describe(stored.document, stored.language)
                    facts.add(stored.document, stored.rows, *description)
                    live.add_range(stored.rows.start, stored.rows.stop)
                    yield from sparse_schema.entries(_passages(stored), *description)
                dense = self._with_vectors(connection, dense, page, live)

        if changed:
            self._last_write = time.monotonic()
            self._sparse.replace(changed, entries())
        return Snapshot(head, live, facts, self._sparse.reader(), dense)

    def _load(self, connection: sa.Connection, ids: Sequence[str]) -> list[Stored]:
        stored = documents.load(connection, self._collection, ids).values()
        return sorted(stored, key=lambda each: each.first_row)

    def _with_vectors(
        self, connection: sa.Connection, dense: DenseIndex, page: list[Stored], live: BitMap
    ) -> DenseIndex:
        generation = self._collection.generation
        hashes = [text_hash for stored in page for text_hash in stored.hashes]
        known = vectors.known(connection, generation.id, set(hashes))
        matrix = np.frombuffer(b"".join(map(known.__getitem__, hashes)), dtype="<f4")
        keys = [
            (row, int(passage.id, 16), stored.first_row)
            for stored in page
            for row, passage in zip(stored.rows, stored.passages, strict=True)
        ]
        matrix = matrix.reshape(-1, generation.dimension)
        return dense.extended(np.array(keys, KEYS), matrix, live, self._folder.dense)


def _describe(document: Document, language: str) -> tuple[set[Fact], set[Measure]]:
    facts, measures = document.describe()
    return facts | {(LANGUAGE_FIELD, language)}, measures


def _passages(stored: Stored) -> Iterator[tuple[int, StoredPassage]]:
    document = stored.document
    page_ends = [match.start() for match in re.finditer(PAGE_BREAK, document.text)]
    for row, passage in zip(stored.rows, stored.passages, strict=True):
        yield (
            row,
            StoredPassage(
                passage_id=passage.id,
                document_id=document.id,
                title=document.title,
                section=passage.section,
                text=document.text[passage.start : passage.end],
                span=(passage.start, passage.end),
                page=bisect(page_ends, passage.start) + 1 if page_ends else None,
                url=document.url,
                metadata=document.metadata,
                context=passage.context,
                language=stored.language,
            ),
        )
