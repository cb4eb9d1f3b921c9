"""The upsert job: chunks and embeds a batch of documents, then stores it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from twinrank.domain import limits
from twinrank.domain.documents import Document, UpsertResult
from twinrank.domain.filters import parse_filter
from twinrank.engine.facts import meets
from twinrank.engine.protocol import Engine, write_through
from twinrank.ingest.load_end import LoadEnd
from twinrank.ingest.load_parts import LoadPart
from twinrank.ingest.manifest import Load, LoadContext
from twinrank.ingest.preparation import Preparer
from twinrank.ingest.relatives import Incoming, Relatives, inherited_rule, record_restrictions
from twinrank.ingest.writes import Writer, as_written
from twinrank.jobs.runner import Report
from twinrank.load import allowance
from twinrank.models.registry import Models
from twinrank.store import collections, documents, jobs, pending, restrictions, vectors
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import Database, slices_by_size
from twinrank.store.documents import Chunked
from twinrank.store.jobs import JobRecord
from twinrank.store.pending import Pending
from twinrank.text.fingerprints import Overlap

_REMOVED_AT_ONCE = 2000

_EMBED_AT_ONCE = 128
_WHOLE_CHARACTERS, _PART_CHARACTERS = 4 * limits.MIB, limits.MIB
_PART_DOCUMENTS = 500


@dataclass(frozen=True)
class Prepared:
    collection: CollectionRecord
    chunked: dict[str, Chunked]
    embedded: dict[bytes, bytes]


class Commit:
    """Stores a job's documents, in one transaction or in several."""

    def __init__(self, job: JobRecord, load: Load | None) -> None:
        self._job, self._load = job, load
        self._counts = Counter(job.tally)
        self._context: LoadContext | None = None
        self.result: dict[str, Any] = {}

    def store(self, writer: Writer, ids: Sequence[str], prepared: Prepared) -> None:
        # Read again: a document may have been patched or deleted while it was being embedded.
        batch = pending.of_job(writer.connection, self._job, ids)
        stored = {key: each.document for key, each in documents.load(*writer.where, ids).items()}
        if self._load is None:
            key_filter = self._job.params.get("filter")
            written, self._counts["inherited"] = _with_rules(writer, batch, stored, key_filter)
            self._put(writer, written, stored, prepared)
            return
        self._context = self._context or LoadContext(*writer.where, self._load)
        part = LoadPart(writer, self._context, batch, stored)
        written = part.documents()
        self._counts["inherited"] = self._context.notes.count("inherited")
        self._put(writer, written, stored, prepared)
        part.follow_up()
        pending.release(writer.connection, self._job, ids)
        jobs.update(writer.connection, self._job, tally=dict(self._counts))

    def end(self, writer: Writer) -> bool:
        """Finish the job. Returns false if another transaction is needed to remove documents."""
        self.result = UpsertResult(**self._counts).model_dump()
        if self._context:
            end = LoadEnd(writer, self._context)
            if end.remove_dropped(_REMOVED_AT_ONCE):
                return False
            self.result["files"] = [each.model_dump() for each in end.finish()]
        jobs.settle(writer.connection, self._job, self.result)
        return True

    def _put(
        self,
        writer: Writer,
        written: Sequence[Document],
        stored: Mapping[str, Document],
        prepared: Prepared,
    ) -> None:
        changed = []
        for document in written:
            old, parts = stored.get(document.id), prepared.chunked[document.id]
            outcome = "unchanged" if old and document.same_as(old) else "updated"
            self._counts[outcome if old else "created"] += 1
            self._counts["passages"] += len(parts.passages)
            self._counts["restricted"] += document.is_restricted
            if outcome != "unchanged":
                changed.append(replace(parts, document=document))
        needed = {h: prepared.embedded[h] for each in changed for h in each.hashes}
        vectors.add(writer.connection, writer.collection.generation.id, needed)
        writer.put(changed)


def _with_rules(
    writer: Writer,
    batch: Sequence[Pending],
    stored: Mapping[str, Document],
    key_filter: dict[str, Any] | None,
) -> tuple[list[Document], int]:
    """The batch of a documents request with its final rules, and the number inherited."""
    written = {
        each.document.id: as_written(each, stored.get(each.document.id), writer.collection)
        for each in batch
    }
    ruleless = {each.document.id: each for each in batch if each.document.access is None}
    new = [key for key in ruleless if key not in stored]
    record_restrictions(
        *writer.where, [d for key, d in written.items() if d.is_restricted and key not in new]
    )
    if not (ruleless and restrictions.any_in(*writer.where)):
        return list(written.values()), 0

    all_incoming = [
        Incoming(written[key], stored.get(key))
        for key in ruleless
        if key in new or not written[key].is_restricted
    ]
    relatives = Relatives(*writer.where, all_incoming, written)
    deleted = restrictions.find(*writer.where, new)
    inherited = 0
    for incoming in all_incoming:
        key, found = incoming.document.id, relatives.of(incoming)
        if key_filter:
            # A key with a fixed filter may learn nothing of the documents outside it.
            others = documents.load(*writer.where, [each.document_id for each in found])
            reached = {k for k, s in others.items() if meets(s.document, parse_filter(key_filter))}
            found = [each for each in found if each.document_id in reached]
        rule = inherited_rule(None, found)
        if not key_filter and (before := deleted.get(key)) and not before.is_lifted:
            overlaps = (Overlap.of(incoming.fingerprint, each) for each in before.fingerprints)
            rule = before.rule if any(each.may_be_version for each in overlaps) else rule
        if rule:
            waiting = ruleless[key]
            written[key] = waiting.amended(waiting.document.model_copy(update={"access": rule}))
            inherited += 1
    return list(written.values()), inherited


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
        adds_text = not load or load.adds_text
        for part in parts:
            with self._writing(job, part, report, adds_text=adds_text) as (writer, prepared):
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
        self, job: JobRecord, ids: Sequence[str], report: Report, store_all_vectors: bool
    ) -> Prepared:
        """Chunk the documents, and embed the passages that have no vector yet.

        Vectors are stored as they are made, so that a retry does not compute them again.
        """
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
            if store_all_vectors or len(embedded) < len(hashes):
                self._engine.require_room()
                with self._database.write() as connection:
                    jobs.update(connection, job, **jobs.NO_SETBACKS)
                    if collections.refresh(connection, collection).generation.id == generation.id:
                        vectors.add(connection, generation.id, made)
            report(len(embedded) / len(hashes))
        return Prepared(collection, chunked, embedded)


def _parts(sizes: Mapping[str, int], load: Load | None) -> list[list[str]]:
    """Split a large load into several transactions, because each blocks all other writes."""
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
