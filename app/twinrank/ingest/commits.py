"""Stores an upsert job's documents, once they are cut and embedded."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from twinrank.domain.documents import Document, UpsertResult
from twinrank.domain.filters import parse_filter
from twinrank.engine.facts import meets
from twinrank.ingest.load_end import LoadEnd
from twinrank.ingest.load_parts import LoadPart
from twinrank.ingest.manifest import Load, LoadContext
from twinrank.ingest.relatives import Arrival, Relatives, inherited_rule, remember
from twinrank.ingest.writes import Writer, as_written
from twinrank.store import documents, jobs, pending, restrictions, vectors
from twinrank.store.collections import CollectionRecord
from twinrank.store.documents import Chunked
from twinrank.store.jobs import JobRecord
from twinrank.store.pending import Pending
from twinrank.text.fingerprints import Overlap

_REMOVED_AT_ONCE = 2000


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
        """Returns false if there is more to remove, in another transaction."""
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
