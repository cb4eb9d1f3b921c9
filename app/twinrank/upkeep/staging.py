"""Builds a new generation's passages and vectors beside the ones that serve."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from typing import NamedTuple

import sqlalchemy as sa

from twinrank.domain.documents import Document
from twinrank.domain.passages import Passage
from twinrank.engine.protocol import Engine, Snapshot
from twinrank.ingest.preparation import Preparer
from twinrank.load import postponed
from twinrank.store import collections, documents, vectors
from twinrank.store.collections import CollectionRecord, Generation
from twinrank.store.database import Database, slices
from twinrank.store.documents import Chunked, Stored

Transaction = Callable[[], AbstractContextManager[sa.Connection]]

_PAGE_DOCUMENTS = 32
_EMBED_AT_ONCE = 16


class _Cut(NamedTuple):
    """How a document is cut anew. Its text stays in the store."""

    wording: int
    passages: list[Passage]
    hashes: list[bytes]
    language: str


def _wording(document: Document) -> int:
    return hash((document.title, document.text))


class Staging:
    """Vectors are stored as they are made, so after a crash only the cutting is done again."""

    def __init__(
        self, collection: CollectionRecord, target: Generation, preparer: Preparer
    ) -> None:
        self._collection, self._target, self._preparer = collection, target, preparer
        current = collection.generation
        self.recuts = (target.max_tokens, target.language) != (current.max_tokens, current.language)
        self._recut: dict[str, _Cut] = {}
        self._sequence = 0
        self._seen = collection.position

    def advance(
        self, read: Transaction, write: Transaction, on_progress: Callable[[float, int], None]
    ) -> int:
        """Take in the changes since the last call, and return how many there were.

        `on_progress` gets the share done, and the number of passages just embedded.
        """
        with read() as connection:
            head = self._checked(connection).head
            changed = documents.changed_since(connection, self._collection, self._sequence)
        for number, ids in enumerate(slices(changed, _PAGE_DOCUMENTS)):
            share = number * _PAGE_DOCUMENTS / len(changed)
            on_progress(share, 0)
            with read() as connection:
                self._checked(connection)
                page: Sequence[Chunked] = list(
                    documents.load(connection, self._collection, ids).values()
                )
            if self.recuts:
                page = [self._preparer.chunk(each.document) for each in page]
                for document_id in ids:
                    self._recut.pop(document_id, None)
                for each in page:
                    self._recut[each.document.id] = _Cut(
                        _wording(each.document), each.passages, each.hashes, each.language
                    )
            self._embed(page, read, write, partial(on_progress, share))
        self._sequence = head
        return len(changed)

    def install(self, connection: sa.Connection, actor: str) -> None:
        """Within the switch's transaction: finish what is left, and put the new passages in."""

        def same() -> AbstractContextManager[sa.Connection]:
            return nullcontext(connection)

        self.advance(same, same, lambda *_: None)
        for ids in slices(list(self._recut), _PAGE_DOCUMENTS):
            page = self._staged(connection, ids)
            # A vector goes when its text leaves the collection, even if a new passage shares it.
            self._embed(page, same, same, lambda _: None)
            documents.put(connection, self._collection, page, actor, recut=True)

    @contextmanager
    def preview(self, database: Database, engine: Engine) -> Iterator[Snapshot]:
        """Temporary indexes of the collection as it would be."""
        with ExitStack() as stack:
            with database.read() as connection:
                known = partial(vectors.known, connection, self._target.id)
                preview = engine.preview(self._target, self._pages(connection), known)
                snapshot = stack.enter_context(preview)
            yield snapshot

    def _checked(self, connection: sa.Connection) -> CollectionRecord:
        """The collection now. If writes were lost, what was cut from them must not be installed."""
        now = collections.refresh(connection, self._collection)
        if not collections.has_passed(connection, now, self._seen):
            raise postponed("the store has gone backwards, so the reindex starts again")
        self._seen = now.position
        return now

    def _staged(self, connection: sa.Connection, ids: Sequence[str]) -> list[Chunked]:
        """The stored documents, with their new passages if these were cut from the same text."""
        return [
            Chunked(each.document, cut.passages, cut.hashes, cut.language)
            if (cut := self._recut.get(key)) and cut.wording == _wording(each.document)
            else each
            for key, each in documents.load(connection, self._collection, ids).items()
        ]

    def _pages(self, connection: sa.Connection) -> Iterator[list[Stored]]:
        row = 0
        for ids in slices(
            documents.changed_since(connection, self._collection, 0), _PAGE_DOCUMENTS
        ):
            staged = self._staged(connection, ids)
            known = vectors.existing(
                connection, self._target.id, {h for each in staged for h in each.hashes}
            )
            page = []
            # What was written in the last moment has no vectors yet.
            for each in (each for each in staged if known.issuperset(each.hashes)):
                page.append(Stored(each.document, each.passages, each.hashes, each.language, row))
                row += len(each.passages)
            yield page

    def _embed(
        self,
        page: Sequence[Chunked],
        read: Transaction,
        write: Transaction,
        on_embedded: Callable[[int], None],
    ) -> None:
        with read() as connection:
            known = vectors.existing(
                connection, self._target.id, {h for each in page for h in each.hashes}
            )
        for made in self._preparer.embed_missing(page, known, _EMBED_AT_ONCE):
            with write() as connection:
                vectors.add(connection, self._target.id, made)
            on_embedded(len(made))
