"""Reads uploaded files, and makes an upsert job of them."""

import threading
import uuid
from collections import defaultdict
from collections.abc import Mapping
from pathlib import PurePosixPath

from twinrank.auth.caller import Caller
from twinrank.domain import limits
from twinrank.domain.documents import Document
from twinrank.domain.errors import InvalidRequest, TooLarge
from twinrank.domain.files import UPLOADS, ReadOptions
from twinrank.domain.sources import Source
from twinrank.engine.protocol import Engine
from twinrank.ingest.intake import Intake, ReadFile, Upload
from twinrank.ingest.manifest import Load
from twinrank.ingest.readers.base import Reading
from twinrank.ingest.sandbox import Sandboxes
from twinrank.ingest.writes import Writer
from twinrank.load import allowance
from twinrank.store import documents, sources
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import Database, slices
from twinrank.store.jobs import JobRecord
from twinrank.store.sources import Origin
from twinrank.text.detection import collection_language
from twinrank.text.fingerprints import Overlap, fingerprint
from twinrank.text.sizes import check_extracted_size, too_large

_MOST_SAME_NAMED = 8
_SAME_FILE_RESEMBLANCE = 0.5


class Files:
    def __init__(self, database: Database, engine: Engine, sandboxes: Sandboxes) -> None:
        self._database = database
        self._engine = engine
        self._sandboxes = sandboxes
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def language_of(self, files: dict[str, bytes], options: ReadOptions) -> str:
        readings = (self._parse(name, data, options) for name, data in files.items())
        sample, room = [], limits.FILE_TEXT_BYTES
        for reading in (each for each in readings if isinstance(each, Reading)):
            if (room := room - reading.size) < 0:
                break
            sample += reading.documents
        return collection_language(sample)

    def accept(
        self, caller: Caller, collection: CollectionRecord, upload: Upload, is_awaited: bool
    ) -> JobRecord:
        """Read the files, and make one upsert job of them. Nothing changes until it commits."""
        with self._database.read() as connection:
            known = sources.every(connection, collection)
        reads: dict[str, ReadFile] = {}
        taken: set[Origin] = set()
        rows = size = 0
        for name in upload.files:
            allowance().check()
            reads[name] = self._read_as_source_file(
                collection, known, upload, name, taken
            ) or self._read(
                collection, known, upload, name, Origin(source=upload.source, file=name)
            )
            taken.add(reads[name].origin)
            if isinstance(reading := reads[name].outcome, Reading):
                rows, size = rows + len(reading.documents), size + reading.size
            try:
                check_extracted_size(rows, size)
            except InvalidRequest:
                raise TooLarge("together the files are too large; send fewer at once") from None
        # Decide everything in a read transaction, because a write blocks all other collections.
        with self._locks[collection.id]:
            with self._database.read() as connection:
                intake = Intake(connection, collection, upload)
                files = [intake.take(name, read) for name, read in reads.items()]
                adds_text = intake.adds_text()
            # Restricting and deleting must work on a full disk too.
            if adds_text:
                self._engine.require_room()
            load = Load(
                id=upload.load_id or uuid.uuid4().hex,
                source=upload.source,
                files=files,
                superseded=upload.superseded - upload.files.keys(),
                gone=upload.gone - upload.files.keys(),
                reset_access=upload.reset_access,
                adds_text=adds_text,
                restricted=frozenset(d.id for d in intake.documents.values() if d.is_restricted),
            )
            params = load.model_dump(mode="json")
            waiting = list(intake.documents.values())
            for some in slices(list(intake.reserved)):
                with self._database.write() as connection:
                    sources.reserve(connection, collection, {k: intake.reserved[k] for k in some})
            with self._database.write() as connection:
                writer = Writer(connection, collection, caller.actor)
                return writer.enqueue(waiting, intake.ruleless, is_awaited, load=params)

    def _read_as_source_file(
        self,
        collection: CollectionRecord,
        known: Mapping[str, Source],
        upload: Upload,
        name: str,
        taken: set[Origin],
    ) -> ReadFile | None:
        """An upload that names no source may be a new version of one source's file."""
        if upload.source != UPLOADS or not known.keys() - {UPLOADS}:
            return None
        with self._database.read() as connection:
            same_named = sources.files_named(connection, collection, PurePosixPath(name).name)
        if Origin(source=UPLOADS, file=name) in same_named:
            return None
        others = [each for each in same_named if each.source != UPLOADS and each not in taken]
        same_path = [
            each for each in others if "/" in each.file and f"/{name}".endswith(f"/{each.file}")
        ]
        if len(same_path) == 1:
            return self._read(collection, known, upload, name, same_path[0])
        alike = []
        for origin in others if len(others) <= _MOST_SAME_NAMED else ():
            read = self._read(collection, known, upload, name, origin)
            if isinstance(read.outcome, Reading):
                with self._database.read() as connection:
                    held = sources.ids_in(connection, collection, origin)
                    stored = documents.load(connection, collection, held).values()
                new = [*read.outcome.documents, *(each.document for each in read.outcome.withheld)]
                if _resemblance(new, [each.document for each in stored]) >= _SAME_FILE_RESEMBLANCE:
                    alike.append(read)
        return alike[0] if len(alike) == 1 else None

    def _read(
        self,
        collection: CollectionRecord,
        known: Mapping[str, Source],
        upload: Upload,
        name: str,
        origin: Origin,
    ) -> ReadFile:
        with self._database.read() as connection:
            own = sources.state_of(connection, collection, origin).options.updated(upload.options)
        try:
            of_source = known.get(origin.source, Source(name="")).options_for(origin.file)
        except InvalidRequest as error:
            return ReadFile(origin, ReadOptions(), own, error)
        # Readers must report only the file's own rules. `Intake` adds the others.
        options = of_source.updated(own).model_copy(update={"access": None})
        return ReadFile(
            origin, of_source, own, self._parse(origin.file, upload.files[name], options)
        )

    def _parse(self, name: str, data: bytes, options: ReadOptions) -> Reading | InvalidRequest:
        if len(data) > limits.UPLOAD_BYTES:
            return too_large(f"over {limits.UPLOAD_BYTES:,} bytes")
        try:
            return self._sandboxes.read(name, data, options)
        except InvalidRequest as error:
            return error


def _resemblance(new: list[Document], old: list[Document]) -> float:
    ours, theirs = (fingerprint("\n".join(sorted(d.text for d in each))) for each in (new, old))
    overlap = Overlap.of(ours, theirs)
    return 1 if overlap.is_copy else overlap.resemblance
