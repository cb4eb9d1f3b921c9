"""The upsert job: chunk, embed, then commit the batch as one."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from twinrank.domain import limits
from twinrank.engine.protocol import Engine, write_through
from twinrank.ingest.commits import Commit, Prepared
from twinrank.ingest.manifest import Load
from twinrank.ingest.preparation import Preparer
from twinrank.ingest.writes import Writer
from twinrank.jobs.runner import Report
from twinrank.load import allowance
from twinrank.models.registry import Models
from twinrank.store import collections, documents, jobs, pending, vectors
from twinrank.store.database import Database, slices_by_size
from twinrank.store.jobs import JobRecord

_EMBED_AT_ONCE = 128
_WHOLE_CHARACTERS, _PART_CHARACTERS = 4 * limits.MIB, limits.MIB
_PART_DOCUMENTS = 500


class UpsertJob:
    def __init__(self, database: Database, engine: Engine, models: Models) -> None:
        self._database = database
        self._engine = engine
        self._models = models

    def __call__(self, job: JobRecord, report: Report) -> dict[str, Any]:
        load = Load.model_validate(job.params["load"]) if "load" in job.params else None
        with self._database.read() as connection:
            parts = _parts(pending.sizes(connection, job), load)
        if len(parts) > 1:
            # All the embedding comes first, so that a load which is cancelled has changed nothing.
            for number, part in enumerate(parts):
                self._prepare(job, part, partial(_report_part, report, number, len(parts)), True)
            report = partial(_report_part, report, len(parts), len(parts))
        commit = Commit(job, load)
        for part in parts:
            with self._writing(job, part, report, adds_text=not load or load.adds_text) as (
                writer,
                prepared,
            ):
                commit.store(writer, part, prepared)
                is_done = part is parts[-1] and commit.end(writer)
        while not is_done:
            with self._writing(job, [], report, adds_text=False) as (writer, _):
                is_done = commit.end(writer)
        return commit.result

    @contextmanager
    def _writing(
        self, job: JobRecord, ids: Sequence[str], report: Report, *, adds_text: bool
    ) -> Iterator[tuple[Writer, Prepared]]:
        while True:
            prepared = self._prepare(job, ids, report, False)
            if adds_text:
                self._engine.require_room()
                if self._engine.failure_of(prepared.collection):
                    # Searches could no longer use a failing index after new content.
                    self._engine.catch_up(prepared.collection)
            allowance().require_time()
            with write_through(self._database, self._engine, prepared.collection) as connection:
                now = collections.refresh(connection, prepared.collection)
                # If a reindex has switched meanwhile, these vectors are of the wrong model.
                if now.generation.id == prepared.collection.generation.id:
                    yield Writer(connection, now, job.params["actor"]), prepared
                    return

    def _prepare(
        self, job: JobRecord, ids: Sequence[str], report: Report, keep_all: bool
    ) -> Prepared:
        """Only new text meets the model. Vectors are stored as they are made, so that a job
        which is tried again does not pay for them twice."""
        with self._database.read() as connection:
            collection = collections.get(connection, job.collection)
            batch = [waiting.document for waiting in pending.of_job(connection, job, ids)]
            stored = documents.load(connection, collection, ids)
        generation = collection.generation
        preparer, chunked = Preparer(self._models, generation), {}
        for document in batch:
            report(0)
            chunked[document.id] = preparer.chunk(document, stored.get(document.id))
        hashes = {text_hash for each in chunked.values() for text_hash in each.hashes}
        with self._database.read() as connection:
            embedded = vectors.known(connection, generation.id, hashes)
        for made in preparer.embed_missing(chunked.values(), embedded, _EMBED_AT_ONCE):
            embedded |= made
            if keep_all or len(embedded) < len(hashes):
                self._engine.require_room()
                with self._database.write() as connection:
                    jobs.update(connection, job, **jobs.NO_SETBACKS)
                    if collections.refresh(connection, collection).generation.id == generation.id:
                        vectors.add(connection, generation.id, made)
            report(len(embedded) / len(hashes))
        return Prepared(collection, chunked, embedded)


def _parts(sizes: Mapping[str, int], load: Load | None) -> list[list[str]]:
    """Every other write waits for a transaction, so a large load takes several."""
    if load is None:
        return [list(sizes)]
    ids = load.in_order(sizes)
    if len(ids) <= limits.BATCH_DOCUMENTS and sum(sizes.values()) <= _WHOLE_CHARACTERS:
        return [ids]
    return list(
        slices_by_size(((key, sizes[key]) for key in ids), _PART_CHARACTERS, _PART_DOCUMENTS)
    )


def _report_part(report: Report, number: int, parts: int, share: float) -> None:
    report(min((number + share) / parts, 1))
