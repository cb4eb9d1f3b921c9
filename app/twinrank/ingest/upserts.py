"""The upsert job: chunk, embed, then commit the batch as one."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from twinrank.domain.documents import Document, UpsertResult
from twinrank.domain.filters import parse_filter
from twinrank.index.facts import meets
from twinrank.index.indexes import Indexes
from twinrank.ingest.loads import LoadCommit
from twinrank.ingest.manifest import Load
from twinrank.ingest.preparation import Preparer
from twinrank.ingest.relatives import Arrival, Relatives, inherited_rule, remember
from twinrank.ingest.writes import Writer, as_written
from twinrank.jobs.runner import Report
from twinrank.models.registry import Models
from twinrank.store import collections, documents, jobs, pending, restrictions, vectors
from twinrank.store.collections import CollectionRecord, Generation
from twinrank.store.database import Database
from twinrank.store.documents import Chunked
from twinrank.store.jobs import JobRecord
from twinrank.store.pending import Pending
from twinrank.text.fingerprints import Overlap

_EMBED_AT_ONCE = 128
_WAIT_SECONDS = 0.02


class UpsertJob:
    def __init__(self, database: Database, indexes: Indexes, models: Models) -> None:
        self._database = database
        self._indexes = indexes
        self._models = models

    def __call__(self, job: JobRecord, report: Report) -> dict[str, Any]:
        load = Load.model_validate(job.params["load"]) if "load" in job.params else None
        while True:
            generation, chunked, embedded = self._prepare(job, report)
            collection = self._wait_for_turn(job, report)
            if load is None or load.adds_text:
                self._indexes.require_room()
            with self._indexes.writing(collection) as connection:
                collection = collections.refresh(connection, collection)
                # If a reindex has switched meanwhile, these vectors are of the wrong model.
                if collection.generation.id == generation.id:
                    writer = Writer(connection, collection, job.params["actor"])
                    result = _commit(writer, job, load, chunked, embedded)
                    jobs.settle(connection, job, result)
                    return result

    def _prepare(
        self, job: JobRecord, report: Report
    ) -> tuple[Generation, dict[str, Chunked], dict[bytes, bytes]]:
        """The passages by document, and all their vectors. Only new text meets the model."""
        with self._database.read() as connection:
            collection = collections.get(connection, job.collection)
            batch = [waiting.document for waiting in pending.of_job(connection, job)]
            stored = documents.load(connection, collection, [document.id for document in batch])
        preparer, chunked = Preparer(self._models, collection.generation), {}
        for document in batch:
            report(0)
            chunked[document.id] = preparer.chunk(document, stored.get(document.id))
        hashes = {text_hash for each in chunked.values() for text_hash in each.hashes}
        with self._database.read() as connection:
            embedded = vectors.known(connection, collection.generation.id, hashes)
        for made in preparer.embed_missing(chunked.values(), embedded, _EMBED_AT_ONCE):
            embedded |= made
            report(len(embedded) / len(hashes))
        return collection.generation, chunked, embedded

    def _wait_for_turn(self, job: JobRecord, report: Report) -> CollectionRecord:
        while True:
            with self._database.read() as connection:
                if not connection.scalar(sa.select(jobs.waits_for_earlier(job.id))):
                    return collections.get(connection, job.collection)
            report(1)
            time.sleep(_WAIT_SECONDS)


def _commit(
    writer: Writer,
    job: JobRecord,
    load: Load | None,
    chunked: dict[str, Chunked],
    embedded: dict[bytes, bytes],
) -> dict[str, Any]:
    # Read again: a document may have been patched or deleted while it was being embedded.
    batch = pending.of_job(writer.connection, job)
    loaded = documents.load(*writer.where, [waiting.document.id for waiting in batch])
    stored = {key: each.document for key, each in loaded.items()}
    if load:
        files = LoadCommit(writer, load, batch, stored)
        written, inherited = files.documents()
    else:
        written, inherited = _with_rules(writer, batch, stored, job.params.get("filter"))

    counts = Counter(inherited=inherited)
    changed = []
    for document in written:
        old, parts = stored.get(document.id), chunked[document.id]
        outcome = "unchanged" if old and document.same_as(old) else "updated"
        counts[outcome if old else "created"] += 1
        counts["passages"] += len(parts.passages)
        counts["restricted"] += document.is_restricted
        if outcome != "unchanged":
            changed.append(replace(parts, document=document))
    needed = {text_hash: embedded[text_hash] for each in changed for text_hash in each.hashes}
    vectors.add(writer.connection, writer.collection.generation.id, needed)
    writer.put(changed)
    result = UpsertResult(**counts).model_dump()
    return result | {"files": [each.model_dump() for each in files.finish()]} if load else result


def _with_rules(
    writer: Writer,
    batch: Sequence[Pending],
    stored: Mapping[str, Document],
    key_filter: dict[str, Any] | None,
) -> tuple[list[Document], int]:
    """A program's documents as they will be stored, and how many of them inherit a rule."""
    written = {
        each.document.id: as_written(each, stored.get(each.document.id), writer.collection)
        for each in batch
    }
    ruleless = {each.document.id: each for each in batch if each.document.access is None}
    new = [key for key in ruleless if key not in stored]
    remember(*writer.where, [d for key, d in written.items() if d.is_restricted and key not in new])
    if not (ruleless and restrictions.any_in(*writer.where)):
        return list(written.values()), 0

    arrivals = [
        Arrival(written[key], stored.get(key))
        for key in ruleless
        if key in new or not written[key].is_restricted
    ]
    relatives = Relatives(*writer.where, arrivals, written)
    deleted = restrictions.find(*writer.where, new)
    inherited = 0
    for arrival in arrivals:
        key, found = arrival.document.id, relatives.of(arrival)
        if key_filter:
            # A key with a fixed filter may learn nothing of the documents outside it.
            others = documents.load(*writer.where, [each.document_id for each in found])
            reached = {k for k, s in others.items() if meets(s.document, parse_filter(key_filter))}
            found = [each for each in found if each.document_id in reached]
        rule = inherited_rule(None, found)
        if not key_filter and (before := deleted.get(key)) and not before.is_lifted:
            overlaps = (Overlap.of(arrival.fingerprint, each) for each in before.fingerprints)
            rule = before.rule if any(each.may_be_version for each in overlaps) else rule
        if rule:
            waiting = ruleless[key]
            written[key] = waiting.amended(waiting.document.model_copy(update={"access": rule}))
            inherited += 1
    return list(written.values()), inherited
