"""Gives an upload's documents their ids, and the rules that they are sent with."""

from dataclasses import dataclass

import sqlalchemy as sa

from twinrank.domain import limits
from twinrank.domain.access import narrowest, require_overlap
from twinrank.domain.documents import Document
from twinrank.domain.errors import InvalidRequest
from twinrank.domain.files import FileOutcome, Note, ReadOptions, digest_of
from twinrank.ingest.manifest import LoadedFile
from twinrank.ingest.naming import named_apart
from twinrank.ingest.readers.base import Reading, unclear_access, unreadable
from twinrank.ingest.readers.cascade import may_cascade
from twinrank.store import documents, sources
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import slices
from twinrank.store.sources import FileState, Origin
from twinrank.text.fingerprints import fingerprint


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
    """A file, read as the one that `origin` names."""

    origin: Origin
    source_options: ReadOptions
    options: ReadOptions
    """Those that it was sent with, this time or before."""
    outcome: Reading | InvalidRequest


class Intake:
    """Gives one upload's documents their ids."""

    def __init__(
        self, connection: sa.Connection, collection: CollectionRecord, upload: Upload
    ) -> None:
        self._where, self._upload = (connection, collection), upload
        self.reserved: dict[str, Origin] = {}
        """The ids that nothing has yet. An id that is taken changes hands only at the commit."""
        self._superseded = set(upload.superseded | upload.gone)
        self.documents: dict[str, Document] = {}
        self.ruleless: list[str] = []

    def take(self, name: str, read: ReadFile) -> LoadedFile:
        upload, reading = self._upload, read.outcome
        held = sources.holdings(*self._where, read.origin.source, [read.origin.file])
        owners = sources.origins_of(*self._where, list(held)).values()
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
            named = named_apart(
                *self._where, origin, reading, list(held), self._superseded, self.reserved
            )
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
        gone = sources.holdings(*self._where, self._upload.source, self._upload.gone)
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
            return (
                document
                if rule == document.access
                else document.model_copy(update={"access": rule})
            )
        except InvalidRequest as error:
            raise unclear_access(error.detail) from None
