"""Loads uploaded files, and mirrors the sources that they come from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import sqlalchemy as sa

from twinrank.auth.caller import Caller
from twinrank.domain import limits
from twinrank.domain.access import Access
from twinrank.domain.documents import Document, DocumentPatch
from twinrank.domain.errors import InvalidRequest
from twinrank.domain.files import FileOutcome, ReadOptions
from twinrank.domain.jobs import JobStatus
from twinrank.index.indexes import Indexes
from twinrank.ingest.documents import amend, erase
from twinrank.ingest.naming import named_apart
from twinrank.ingest.readers.base import Reading, unreadable
from twinrank.ingest.renames import FormerRules
from twinrank.ingest.sandbox import Sandbox
from twinrank.ingest.upserts import UPSERT
from twinrank.store import documents, jobs, pending, sources
from twinrank.store.collections import CollectionRecord
from twinrank.store.jobs import JobRecord
from twinrank.store.sources import FileState, Origin
from twinrank.text.detection import collection_language

_NOBODY = Access(allow=[])


@dataclass(frozen=True)
class Upload:
    files: dict[str, bytes]
    options: ReadOptions
    source: str
    mirrored: bool
    superseded: frozenset[str]


class Files:
    def __init__(self, indexes: Indexes, sandbox: Sandbox) -> None:
        self._indexes = indexes
        self._sandbox = sandbox

    def language_of(self, files: dict[str, bytes], options: ReadOptions) -> str:
        readings = self._read(files, options).values()
        return collection_language(
            [d for r in readings if isinstance(r, Reading) for d in r.documents]
        )

    def accept(
        self, caller: Caller, collection: CollectionRecord, upload: Upload, status: JobStatus
    ) -> JobRecord:
        """Read the files, and make one upsert job of those that can be read."""
        self._indexes.require_room()
        readings = self._read(upload.files, upload.options)
        with self._indexes.writing(collection) as connection:
            intake = _Intake(connection, caller, collection, upload)
            outcomes = [intake.take(name, reading) for name, reading in readings.items()]
            params = {
                "actor": caller.actor,
                "source": upload.source,
                "states": {name: state.model_dump() for name, state in intake.states.items()},
                "files": [outcome.model_dump() for outcome in outcomes],
            }
            job = jobs.create(connection, collection, UPSERT, params, status)
            pending.add(connection, job, list(intake.documents.values()))
        return job

    def _read(
        self, files: dict[str, bytes], options: ReadOptions
    ) -> dict[str, Reading | InvalidRequest]:
        readings: dict[str, Reading | InvalidRequest] = {}
        for name, data in files.items():
            try:
                if len(data) > limits.UPLOAD_BYTES:
                    raise unreadable(
                        "too_large", f"it is too large: over {limits.UPLOAD_BYTES:,} bytes"
                    )
                readings[name] = self._sandbox.read(name, data, options)
            except InvalidRequest as error:
                readings[name] = error
        return readings


class _Intake:
    """One upload's files, as they are matched with what the source held before."""

    def __init__(
        self,
        connection: sa.Connection,
        caller: Caller,
        collection: CollectionRecord,
        upload: Upload,
    ) -> None:
        self._where = connection, collection
        self._actor, self._upload = caller.actor, upload
        self._before = sources.states(*self._where, upload.source, list(upload.files))
        self._superseded = set(upload.superseded)
        self.documents: dict[str, Document] = {}
        self.states: dict[str, FileState] = {}
        """What to record once the documents are stored, so that an interrupted load resumes."""

    @cached_property
    def _former_rules(self) -> FormerRules:
        replaced = self._upload.superseded | self._before.keys()
        held = sources.holdings(*self._where, self._upload.source) if replaced else {}
        ids = [key for key, (file, rule) in held.items() if file in replaced and rule.is_restricted]
        return FormerRules([each.document for each in documents.load(*self._where, ids).values()])

    def take(self, name: str, reading: Reading | InvalidRequest) -> FileOutcome:
        upload, before = self._upload, self._before.get(name, FileState())
        origin = Origin(source=upload.source, file=name, mirrored=upload.mirrored)
        try:
            if isinstance(reading, InvalidRequest):
                raise reading
            named = named_apart(*self._where, origin, reading.documents, self._superseded)
        except InvalidRequest as error:
            self._keep_old_version(name, before, hide=error.code == "unclear_access")
            return FileOutcome(file=name, documents=[], error=error.detail, code=error.code)
        ids = [document.id for document in named]
        sources.claim(*self._where, ids, origin)
        self._superseded.discard(name)
        self.documents |= {each.id: each for each in self._with_rules(named, before)}
        withheld = [each.document.id for each in reading.withheld]
        erase(*self._where, [each for each in withheld if each not in ids], self._actor)
        digest = upload.options.digest(upload.files[name])
        self.states[name] = FileState(digest=digest, documents=ids, export=reading.export)
        return FileOutcome(file=name, documents=ids)

    def _with_rules(self, named: Sequence[Document], before: FileState) -> list[Document]:
        stored = documents.existing(*self._where, [each.id for each in named])

        def inherited(document: Document) -> Access | None:
            if document.id not in stored:
                return self._former_rules.rule_for(document)
            return before.hidden_rules.get(document.id) if stored[document.id] == _NOBODY else None

        return [
            each if each.access is not None else each.model_copy(update={"access": inherited(each)})
            for each in named
        ]

    def _keep_old_version(self, name: str, before: FileState, *, hide: bool) -> None:
        state = before.model_copy(update={"digest": None}, deep=True)
        if hide:
            held = sources.holdings(*self._where, self._upload.source, name)
            for document_id, (_, rule) in held.items():
                state.hidden_rules.setdefault(document_id, rule)
                amend(*self._where, document_id, DocumentPatch(access=_NOBODY), self._actor)
        sources.save(*self._where, self._upload.source, {name: state})
