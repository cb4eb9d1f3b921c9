"""Gives a file's documents ids that overwrite no other file's."""

import hashlib
import re
from collections.abc import Sequence, Set
from itertools import chain
from pathlib import PurePosixPath

import sqlalchemy as sa

from twinrank.domain.documents import Document
from twinrank.domain.errors import InvalidRequest
from twinrank.domain.files import suffix_of
from twinrank.ingest.readers.base import Reading
from twinrank.store import documents, sources, statements
from twinrank.store.collections import CollectionRecord
from twinrank.store.sources import Origin
from twinrank.text.fingerprints import Overlap, fingerprint
from twinrank.text.sheets import SHEET_SUFFIXES

_ROW_MARK = re.compile(r"#[0-9a-f]{10}$")


def named_apart(
    connection: sa.Connection,
    collection: CollectionRecord,
    origin: Origin,
    reading: Reading,
    held: Sequence[str],
    superseded: Set[str],
) -> list[Document]:
    """An id that comes from the file's name is lengthened if it is taken; a stated one is refused.

    `held` are the ids that the file has now. `superseded` are the source's files that have gone
    or changed, and so may lose their ids.
    """
    where, read = (connection, collection), reading.documents
    stem = origin.file.removesuffix(PurePosixPath(origin.file).suffix)
    derived = [each for each in read if reading.kind == "authored" and _stem_of(each.id) == stem]
    stated = {each.id for each in read} - {each.id for each in derived}
    _refuse_taken(*where, origin, sorted(stated), superseded)
    if not derived:
        return read

    folder = PurePosixPath(origin.source).name
    tag = hashlib.sha256(origin.source.encode()).hexdigest()[:6]
    stems = [stem, f"{folder}/{stem}", f"{folder}-{tag}/{origin.file}"]
    # A file keeps its ids when its source is renamed, or joins another.
    earlier = {_stem_of(each) for each in held}
    stems = [*earlier, *stems] if len(earlier) == 1 and stated.isdisjoint(held) else stems
    choices = [{each + d.id.removeprefix(stem): d for d in derived} for each in stems]
    possible = list(set(chain.from_iterable(choices)))
    owners = sources.origins_of(*where, possible)
    stored = documents.existing(*where, possible).keys()
    here = {_stem_of(key) for key, owner in owners.items() if owner.is_file(origin)} | earlier
    vacated = {
        key
        for key, owner in owners.items()
        if owner.source == origin.source and owner.file in superseded
    }

    def is_available(choice: dict[str, Document]) -> bool:
        taken = (owners.keys() | stored) & choice.keys()
        return not taken or _are_same(*where, {key: choice[key] for key in taken}, owners, vacated)

    already = (choice for each, choice in zip(stems, choices, strict=True) if each in here)
    chosen = next(chain(already, filter(is_available, choices)), choices[-1])
    renamed = {document.id: key for key, document in chosen.items()}
    return [each.model_copy(update={"id": renamed.get(each.id, each.id)}) for each in read]


def _stem_of(document_id: str) -> str:
    return _ROW_MARK.sub("", document_id)


def _refuse_taken(
    connection: sa.Connection,
    collection: CollectionRecord,
    origin: Origin,
    ids: Sequence[str],
    superseded: Set[str],
) -> None:
    """As in the API, a stated id updates its document, unless another source keeps it in step."""
    owners = sources.origins_of(connection, collection, ids)
    exported = _from_export(connection, collection, owners)
    # A sheet's ids are often row numbers, which any other sheet has too.
    is_sheet = suffix_of(origin.file) in SHEET_SUFFIXES
    for document_id, owner in owners.items():
        if owner.is_file(origin) or (document_id in exported and not owner.mirrored):
            continue
        if owner.source == origin.source and owner.file in superseded:
            continue
        if owner.source == origin.source or owner.mirrored or is_sheet:
            raise InvalidRequest(
                f"the id {document_id!r} belongs to {owner.file} of the source {owner.source}; "
                "change it, or load this in that file's place",
                code="id_taken",
            )


def _from_export(
    connection: sa.Connection, collection: CollectionRecord, owners: dict[str, Origin]
) -> set[str]:
    known = statements.find(connection, collection, owners)
    return {
        key
        for key, owner in owners.items()
        if (known[key].kind == "export" if key in known else suffix_of(owner.file) == ".jsonl")
    }


def _are_same(
    connection: sa.Connection,
    collection: CollectionRecord,
    new: dict[str, Document],
    owners: dict[str, Origin],
    vacated: Set[str],
) -> bool:
    """Whether the stored documents with these ids are this file's, loaded in some other way."""
    exported = _from_export(connection, collection, {k: owners[k] for k in new if k in owners})
    if not all(key in exported or key in vacated or key not in owners for key in new):
        return False
    for key, stored in documents.load(connection, collection, list(new)).items():
        old = stored.document
        overlap = Overlap.of(fingerprint(new[key].text), fingerprint(old.text))
        if overlap.is_copy or (
            key in exported and (overlap.may_be_version or old.title == new[key].title)
        ):
            return True
    return False
