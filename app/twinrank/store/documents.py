"""Documents and their passages. Every write here is entered in the change log,
and every change of access in the audit trail.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from twinrank.domain.access import Access
from twinrank.domain.documents import Document
from twinrank.domain.passages import Passage
from twinrank.store import collections, trail, vectors
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import slices, slices_by_size
from twinrank.store.rows import insert_rows, select_rows
from twinrank.store.schema import changes, documents, passages

_PAGE_PASSAGES = 2048


@dataclass(frozen=True)
class Chunked:
    """A document with its passages, and the hash under which each one's vector is kept."""

    document: Document
    passages: list[Passage]
    hashes: list[bytes]
    language: str
    """The language that it is analysed in: declared, detected or the collection's."""


@dataclass(frozen=True)
class Stored(Chunked):
    first_row: int

    @property
    def rows(self) -> range:
        """Each version of a document has rows of its own, so a row never changes its meaning."""
        return range(self.first_row, self.first_row + len(self.passages))


def _document(row: Any, text: str) -> Document:
    # It was checked on the way in, and must still open if a limit is lowered later.
    fields = row.fields | {"access": Access.model_construct(**row.fields["access"])}
    return Document.model_construct(id=row.id, text=text, **fields)


def load(
    connection: sa.Connection, collection: CollectionRecord, ids: Sequence[str]
) -> dict[str, Stored]:
    pieces = defaultdict(list)
    for piece in select_rows(connection, collection, passages.c.document_id, dict.fromkeys(ids)):
        pieces[piece.document_id].append(piece)
    stored = {}
    for row in select_rows(connection, collection, documents.c.id, ids):
        own = sorted(pieces[row.id], key=lambda piece: piece.row)
        stored[row.id] = Stored(
            _document(row, row.text),
            [Passage(p.id, p.start, p.end, tuple(p.section), p.context) for p in own],
            [piece.text_hash for piece in own],
            row.language,
            row.first_row,
        )
    return stored


def pages(
    connection: sa.Connection, collection: CollectionRecord, ids: Sequence[str]
) -> Iterator[list[Stored]]:
    """Those of the documents that exist, a bounded number of passages at a time."""
    columns = documents.c.id, documents.c.passages
    for some in slices(ids):
        rows = select_rows(connection, collection, documents.c.id, some, *columns)
        counts = {row.id: row.passages for row in rows}
        sizes = ((key, counts[key]) for key in some if key in counts)
        for page in slices_by_size(sizes, _PAGE_PASSAGES, _PAGE_PASSAGES):
            yield list(load(connection, collection, page).values())


def holding_rows(
    connection: sa.Connection, collection: CollectionRecord, rows: Sequence[int]
) -> list[Stored]:
    """The documents that have passages at these rows now."""
    ours = passages.c.collection_id == collection.id, passages.c.row.in_(rows)
    ids = connection.scalars(sa.select(passages.c.document_id).where(*ours).distinct()).all()
    return list(load(connection, collection, ids).values())


def passage_text(
    connection: sa.Connection, collection: CollectionRecord, passage_id: str
) -> tuple[str, str] | None:
    """Its document's id, and its text. For callers who may read every document."""
    for row in list(select_rows(connection, collection, passages.c.id, [passage_id])):
        text = load(connection, collection, [row.document_id])[row.document_id].document.text
        return row.document_id, text[row.start : row.end]
    return None


def existing(
    connection: sa.Connection, collection: CollectionRecord, ids: Sequence[str]
) -> dict[str, Access | None]:
    """Those of the documents that are stored, each with its rule."""
    columns = documents.c.id, documents.c.fields
    rows = select_rows(connection, collection, documents.c.id, ids, *columns)
    return {row.id: _document(row, "").access for row in rows}


def following(
    connection: sa.Connection, collection: CollectionRecord, after: str
) -> Iterator[Document]:
    """Documents in the order of their ids, read as they are needed."""
    select = sa.select(documents).where(
        documents.c.collection_id == collection.id, documents.c.id > after
    )
    with connection.execute(
        select.order_by(documents.c.id).execution_options(yield_per=32)
    ) as rows:
        yield from (_document(row, row.text) for row in rows)


def outlines(
    connection: sa.Connection, collection: CollectionRecord, through: int
) -> Iterator[tuple[Document, str, range]]:
    """Documents unchanged since sequence `through`, without text; their language and rows."""
    logged = sa.and_(
        changes.c.collection_id == documents.c.collection_id,
        changes.c.document_id == documents.c.id,
    )
    select = (
        sa.select(*(column for column in documents.c if column.name != "text"))
        .join(changes, logged)
        .where(documents.c.collection_id == collection.id, changes.c.sequence <= through)
    )
    for row in connection.execute(select):
        yield _document(row, ""), row.language, range(row.first_row, row.first_row + row.passages)


def changed_since(
    connection: sa.Connection, collection: CollectionRecord, sequence: int
) -> Sequence[str]:
    """The ids of the documents written or deleted since, in the order of their rows."""
    select = sa.select(changes.c.document_id).where(
        changes.c.collection_id == collection.id, changes.c.sequence > sequence
    )
    return connection.scalars(select.order_by(changes.c.sequence)).all()


def revised(connection: sa.Connection, collection: CollectionRecord) -> set[str]:
    """The ids of the documents of which a version was ever replaced or deleted."""
    ours = sa.select(changes.c.document_id).where(changes.c.collection_id == collection.id)
    return set(connection.scalars(ours.where(changes.c.revised)))


def existing_passages(
    connection: sa.Connection, collection: CollectionRecord, ids: Sequence[str]
) -> set[str]:
    return {
        row.id for row in select_rows(connection, collection, passages.c.id, ids, passages.c.id)
    }


def put(
    connection: sa.Connection,
    collection: CollectionRecord,
    batch: Sequence[Chunked],
    actor: str,
    *,
    recut: bool = False,
) -> None:
    """Add or replace documents. Their vectors must be in the store already.

    A `recut` changes no document, so searches need not wait for it; and it keeps the old vectors.
    """
    if not batch:
        return
    rules = {each.document.id: each.document.access for each in batch}
    revises = not recut and existing(connection, collection, list(rules))
    retired = _remove(connection, collection, rules, actor)
    row = collections.reserve(
        connection, collection, "next_row", sum(len(each.passages) for each in batch)
    )
    document_rows, passage_rows = [], []
    for each in batch:
        document = each.document
        document_rows.append(
            {
                "id": document.id,
                "first_row": row,
                "passages": len(each.passages),
                "language": each.language,
                "fields": document.model_dump(mode="json", exclude={"id", "text"}),
                "text": document.text,
            }
        )
        for passage, text_hash in zip(each.passages, each.hashes, strict=True):
            passage_rows.append(
                vars(passage) | {"row": row, "document_id": document.id, "text_hash": text_hash}
            )
            row += 1
    insert_rows(connection, collection, documents, document_rows)
    insert_rows(connection, collection, passages, passage_rows)
    if revises:
        _revised(connection, collection, retired)


def delete(
    connection: sa.Connection, collection: CollectionRecord, ids: Sequence[str], actor: str
) -> None:
    _revised(connection, collection, _remove(connection, collection, dict.fromkeys(ids), actor))


def _revised(connection: sa.Connection, collection: CollectionRecord, retired: set[bytes]) -> None:
    collections.note_revision(connection, collection)
    vectors.drop_unused(connection, collection, retired)


def _remove(
    connection: sa.Connection,
    collection: CollectionRecord,
    new_rules: dict[str, Access | None],
    actor: str,
) -> set[bytes]:
    """Delete the stored versions and log the change. Returns the hashes that they used."""
    ids = list(new_rules)
    head = collections.advance_head(connection, collection, len(ids))
    logged: set[str] = set()
    retired: set[bytes] = set()
    for some in slices(ids):

        def erase(table: sa.Table, id_column: str, some: Sequence[str] = some) -> sa.Delete:
            ours = table.c.collection_id == collection.id
            return table.delete().where(ours, table.c[id_column].in_(some))

        retired.update(
            connection.scalars(erase(passages, "document_id").returning(passages.c.text_hash))
        )
        erased = connection.execute(
            erase(documents, "id").returning(documents.c.id, documents.c.fields)
        )
        old_rules = {row.id: _document(row, "").access for row in erased}
        for each in some:
            rules = old_rules.get(each), new_rules[each]
            trail.record_access(connection, actor, collection.name, each, *rules)
        # The log keeps one entry a document: a follower needs only the latest state.
        logged.update(
            connection.scalars(erase(changes, "document_id").returning(changes.c.document_id))
        )
    entries = [
        {"document_id": each, "sequence": n, "revised": each in logged}
        for n, each in enumerate(ids, start=head + 1)
    ]
    insert_rows(connection, collection, changes, entries)
    return retired
