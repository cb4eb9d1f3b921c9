"""Gives an upload's documents their stated rules, and ids that overwrite no other file's."""

import hashlib
import re
from collections.abc import Sequence, Set
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import chain
from pathlib import PurePosixPath

import sqlalchemy as sa

from twinrank.domain import limits
from twinrank.domain.access import narrowest, require_overlap
from twinrank.domain.documents import Document
from twinrank.domain.errors import InvalidRequest
from twinrank.domain.files import FileOutcome, Note, ReadOptions, digest_of, suffix_of
from twinrank.ingest.manifest import LoadedFile
from twinrank.ingest.readers.base import Reading, unclear_access, unreadable
from twinrank.ingest.readers.front_matter import may_cascade
from twinrank.store import documents, sources, statements
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import slices
from twinrank.store.sources import FileState, Origin
from twinrank.text.fingerprints import Overlap, fingerprint
from twinrank.text.sheets import SHEET_SUFFIXES

_ROW_MARK = re.compile(r"#[0-9a-f]{10}$")


class _Match(IntEnum):
    """How the documents stored under candidate ids match a file, from worst to best."""

    OTHER_FILE = auto()
    FREE = auto()
    SAME_TITLE = auto()
    SAME_TEXT = auto()


@dataclass(frozen=True)
class Upload:
    files: dict[str, bytes]
    options: ReadOptions
    source: str
    mirrored: bool
    superseded: frozenset[str]
    gone: frozenset[str]
    reset_access: bool
    load_id: str | None


@dataclass(frozen=True)
class ReadFile:
    """An uploaded file, read with the options of the source file that `origin` names."""

    origin: Origin
    source_options: ReadOptions
    options: ReadOptions
    """The options sent with this upload of the file, or with earlier ones."""
    outcome: Reading | InvalidRequest


class Intake:
    def __init__(
        self, connection: sa.Connection, collection: CollectionRecord, upload: Upload
    ) -> None:
        self._where, self._upload = (connection, collection), upload
        self.reserved: dict[str, Origin] = {}
        """The unused ids that this upload claims. A used id changes its owner only at the commit.
        """
        self._superseded = set(upload.superseded | upload.gone)
        """The source's files that were deleted or changed, and so may lose their ids."""
        self.documents: dict[str, Document] = {}
        self.ruleless: list[str] = []

    def take(self, name: str, read: ReadFile) -> LoadedFile:
        upload, reading = self._upload, read.outcome
        held = sources.ids_in(*self._where, read.origin)
        owners = sources.origins_of(*self._where, held).values()
        mirrored = upload.mirrored or any(owner.mirrored for owner in owners)
        origin = read.origin.model_copy(update={"mirrored": mirrored})
        state = FileState(options=upload.options, is_correction=origin.source != upload.source)
        try:
            if isinstance(reading, InvalidRequest):
                raise reading
            if held and not (reading.documents or reading.withheld or reading.export):
                raise unreadable(
                    "empty", "it has no documents now; delete it to remove the old ones"
                )
            named = self._assign_ids(origin, reading, held)
            stated = [self._with_stated_rule(each, read) for each in named]
        except InvalidRequest as error:
            outcome = FileOutcome(file=name, documents=[], error=error.detail, code=error.code)
            return LoadedFile(origin=origin, outcome=outcome, state=state)

        ids = [each.id for each in named]
        free = set(ids) - sources.origins_of(*self._where, ids).keys()
        free -= documents.existing(*self._where, list(free)).keys()
        self.reserved |= dict.fromkeys(free, origin)
        self._superseded.discard(origin.file)
        self.documents |= {each.id: each for each in stated}
        if upload.options.access is None and not upload.reset_access:
            self.ruleless += [each.id for each in named if each.access is None]
        # A cascade's dates may pass, so every load reads it again.
        if not may_cascade(origin.file, upload.files[name]):
            state.digest = digest_of(upload.files[name])
        state.documents, state.withholds_folder = ids, reading.withholds_folder
        state.withheld, state.export = len(reading.withheld), reading.export
        notes = [
            Note(kind="withheld", document=w.document.id, detail=w.reason) for w in reading.withheld
        ]
        return LoadedFile(
            origin=origin,
            outcome=FileOutcome(
                file=name, documents=ids, notes=notes, omitted=sorted(reading.omitted)
            ),
            state=state,
            read_with=read.source_options,
            kind=reading.kind,
            file_rules={d.id: d.access for d in named if d.access != self.documents[d.id].access},
            withheld={w.document.id: fingerprint(w.document.text) for w in reading.withheld},
        )

    def adds_text(self) -> bool:
        gone = sources.documents_of(*self._where, self._upload.source, self._upload.gone)
        new = {each.text for each in self.documents.values()}
        for some in slices([*self.documents, *gone], limits.BATCH_DOCUMENTS):
            new -= {each.document.text for each in documents.load(*self._where, some).values()}
        return bool(new)

    @staticmethod
    def _with_stated_rule(document: Document, read: ReadFile) -> Document:
        rules = document.access, read.options.access, read.source_options.access
        try:
            require_overlap(*rules)
            rule = narrowest(*rules)
        except InvalidRequest as error:
            raise unclear_access(error.detail) from None
        return document if rule == document.access else document.model_copy(update={"access": rule})

    def _assign_ids(self, origin: Origin, reading: Reading, held: Sequence[str]) -> list[Document]:
        """The file's documents with their final ids. `held` are the ids that the file has now.

        A taken id gets a prefix if it comes from the file name, and is refused if it is stated.
        """
        read = reading.documents
        stem = origin.file.removesuffix(PurePosixPath(origin.file).suffix)
        derived = [d for d in read if reading.kind == "authored" and _stem_of(d.id) == stem]
        stated = {each.id for each in read} - {each.id for each in derived}
        self._refuse_taken(origin, self._owners(sorted(stated)))
        if not derived:
            return read

        folder = PurePosixPath(origin.source).name
        tag = hashlib.sha256(origin.source.encode()).hexdigest()[:6]
        stems = [stem, f"{folder}/{stem}", f"{folder}-{tag}/{origin.file}"]
        # A file keeps its ids when its source is renamed, or merged into another.
        earlier = {_stem_of(each) for each in held}
        stems = [*earlier, *stems] if len(earlier) == 1 and stated.isdisjoint(held) else stems
        choices = [{each + d.id.removeprefix(stem): d for d in derived} for each in stems]
        possible = list(set(chain.from_iterable(choices)))
        owners = self._owners(possible)
        stored = documents.existing(*self._where, possible).keys()
        own_stems = {
            _stem_of(key) for key, owner in owners.items() if owner.is_file(origin)
        } | earlier
        released = {
            key
            for key, owner in owners.items()
            if owner.source == origin.source and owner.file in self._superseded
        }

        def match(choice: dict[str, Document]) -> _Match:
            taken = {key: choice[key] for key in (owners.keys() | stored) & choice.keys()}
            return self._match(taken, owners, released) if taken else _Match.FREE

        chosen = next(
            (c for each, c in zip(stems, choices, strict=True) if each in own_stems), None
        )
        if chosen is None:
            best = max(choices, key=match)
            chosen = choices[-1] if match(best) is _Match.OTHER_FILE else best
        renamed = {d.id: d.model_copy(update={"id": k}) for k, d in chosen.items() if k != d.id}
        return [renamed.get(each.id, each) for each in read]

    def _owners(self, ids: list[str]) -> dict[str, Origin]:
        reserved = {key: self.reserved[key] for key in ids if key in self.reserved}
        return sources.origins_of(*self._where, ids) | reserved

    def _refuse_taken(self, origin: Origin, owners: dict[str, Origin]) -> None:
        """As in the API, a stated id updates its document, unless another file must keep it."""
        exported = self._from_export(owners)
        # A sheet's ids are often row numbers, which any other sheet has too.
        is_sheet = suffix_of(origin.file) in SHEET_SUFFIXES
        for document_id, owner in owners.items():
            if owner.is_file(origin) or (document_id in exported and not owner.mirrored):
                continue
            if owner.source == origin.source and owner.file in self._superseded:
                continue
            if owner.source == origin.source or owner.mirrored or is_sheet:
                raise InvalidRequest(
                    f"the id {document_id!r} belongs to {owner.file} of the source {owner.source}; "
                    "change it, or load this in that file's place",
                    code="id_taken",
                )

    def _from_export(self, owners: dict[str, Origin]) -> set[str]:
        known = statements.find(*self._where, owners)
        return {
            key
            for key, owner in owners.items()
            if (known[key].kind == "export" if key in known else suffix_of(owner.file) == ".jsonl")
        }

    def _match(
        self, new: dict[str, Document], owners: dict[str, Origin], released: Set[str]
    ) -> _Match:
        """Whether the stored documents with these ids are this file's, loaded in some other way."""
        exported = self._from_export({k: owners[k] for k in new if k in owners})
        best = _Match.OTHER_FILE
        if not all(key in exported or key in released or key not in owners for key in new):
            return best
        for key, stored in documents.load(*self._where, list(new)).items():
            old = stored.document
            overlap = Overlap.of(fingerprint(new[key].text), fingerprint(old.text))
            if overlap.is_copy or (key in exported and overlap.may_be_version):
                return _Match.SAME_TEXT
            # A title that only repeats a bare name, such as `index`, could be any folder's.
            is_distinctive = old.title != key or old.is_restricted
            if key in exported and old.title == new[key].title and is_distinctive:
                best = _Match.SAME_TITLE
        return best


def _stem_of(document_id: str) -> str:
    return _ROW_MARK.sub("", document_id)
