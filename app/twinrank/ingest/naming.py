"""Gives a file's documents ids that overwrite no other file's."""

import hashlib
from collections.abc import Set
from itertools import chain
from pathlib import PurePosixPath

import sqlalchemy as sa

from twinrank.domain.documents import Document
from twinrank.domain.errors import InvalidRequest
from twinrank.domain.files import suffix_of
from twinrank.store import documents, sources
from twinrank.store.collections import CollectionRecord
from twinrank.store.sources import Origin
from twinrank.text.sheets import SHEET_SUFFIXES


def named_apart(
    connection: sa.Connection,
    collection: CollectionRecord,
    origin: Origin,
    read: list[Document],
    superseded: Set[str],
) -> list[Document]:
    """An id that comes from the file's name is lengthened if it is taken; a stated one is refused.

    `superseded` are the source's files that have gone or changed, and so may lose their ids.
    """
    stem = origin.file.removesuffix(PurePosixPath(origin.file).suffix)
    derived = [each.id for each in read if each.id == stem or each.id.startswith(f"{stem}#")]

    def is_ours(owner: Origin | None) -> bool:
        if owner is None or owner.source != origin.source:
            return False
        return owner.file == origin.file or owner.file in superseded

    owners = sources.origins_of(connection, collection, [each.id for each in read])
    for document_id in owners.keys() - set(derived):
        owner = owners[document_id]
        # As in the API, a stated id updates its document, unless another source keeps it in step.
        # Row numbers are no such statement.
        jealous = (
            owner.source == origin.source
            or owner.mirrored
            or suffix_of(origin.file) in SHEET_SUFFIXES
        )
        if jealous and not is_ours(owner):
            raise InvalidRequest(
                f"the id {document_id!r} belongs to {owner.file} of the source {owner.source}; "
                "change it, or load this in that file's place",
                code="id_taken",
            )
    if not derived:
        return read

    folder = PurePosixPath(origin.source).name
    tag = hashlib.sha256(origin.source.encode()).hexdigest()[:6]
    stems = [stem, f"{folder}/{stem}", f"{folder}-{tag}/{origin.file}"]
    choices = [[each + rest.removeprefix(stem) for rest in derived] for each in stems]
    possible = list(chain.from_iterable(choices))
    owners = sources.origins_of(connection, collection, possible)
    held = documents.existing(connection, collection, possible).keys()
    here = {
        each
        for each, owner in owners.items()
        if (owner.source, owner.file) == (origin.source, origin.file)
    }
    already = (ids for ids in choices if not here.isdisjoint(ids))
    free = (ids for ids in choices if (owners.keys() | held).isdisjoint(ids))
    chosen = dict(zip(derived, next(chain(already, free), choices[-1]), strict=True))
    return [each.model_copy(update={"id": chosen.get(each.id, each.id)}) for each in read]
