"""Every change to a document goes through here, so that each restricted text is recorded."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import sqlalchemy as sa

from twinrank.domain.access import Access
from twinrank.domain.documents import Document, DocumentPatch
from twinrank.ingest.relatives import record_restrictions
from twinrank.store import documents, jobs, pending, restrictions, sources, statements
from twinrank.store.collections import CollectionRecord
from twinrank.store.documents import Chunked, Stored
from twinrank.store.jobs import JobRecord
from twinrank.store.pending import Pending
from twinrank.text.detection import declared_language

UPSERT = "upsert"


def as_written(
    waiting: Pending, earlier: Document | None, collection: CollectionRecord
) -> Document:
    """A pending document as it will be stored: with a rule, and with later patches applied."""
    document = waiting.document
    if document.access is None:
        rule = earlier.access if earlier else collection.settings.default_access
        document = document.model_copy(update={"access": rule})
    return waiting.amended(document)


class Writer:
    """Changes one collection's documents, inside one transaction."""

    def __init__(self, connection: sa.Connection, collection: CollectionRecord, actor: str) -> None:
        self.connection, self.collection, self.actor = connection, collection, actor
        self.where = connection, collection
        """The first two arguments of most functions in `store`."""

    def enqueue(
        self,
        batch: Sequence[Document],
        ruleless: Sequence[str],
        is_awaited: bool,
        **params: object,
    ) -> JobRecord:
        """Make an upsert job. `ruleless` are the ids of the documents that bring no rule.

        They keep the rule of a version that is still waiting, even if that one is never stored.
        """
        kept: dict[str, DocumentPatch] = {}
        for waiting in pending.of_documents(*self.where, ruleless):
            if rule := waiting.amended(waiting.document).access:
                kept[waiting.document.id] = DocumentPatch(access=rule)
        params["actor"] = self.actor
        job = jobs.create(*self.where, UPSERT, params, "running" if is_awaited else "queued")
        pending.add(self.connection, job, batch, kept)
        return job

    def put(self, batch: Sequence[Chunked]) -> None:
        declared = [
            replace(each, language=declared_language(each.document) or each.language)
            for each in batch
        ]
        documents.put(*self.where, declared, self.actor)
        record_restrictions(*self.where, [each.document for each in batch])

    def set_rules(self, changes: Iterable[tuple[Stored, Access]]) -> None:
        self.put(
            [
                replace(stored, document=stored.document.model_copy(update={"access": rule}))
                for stored, rule in changes
                if rule != stored.document.access
            ]
        )

    def amend(self, document_id: str, patch: DocumentPatch) -> Document | None:
        """Change the stored version, and every version that is still waiting to be stored."""
        latest = None
        if stored := documents.load(*self.where, [document_id]).get(document_id):
            latest = patch.apply(stored.document)
            if not latest.same_as(stored.document):
                self.put([replace(stored, document=latest)])
        pending.amend(*self.where, document_id, patch)
        for waiting in pending.of_documents(*self.where, [document_id]):
            latest = as_written(waiting, latest, self.collection)
        if latest and latest.is_restricted and not stored:
            record_restrictions(*self.where, [latest])
        return latest

    def erase(self, ids: Sequence[str]) -> bool:
        """Delete the stored versions and those waiting. Returns whether there were any."""
        were_waiting = pending.withdraw(*self.where, ids)
        return bool(self.delete(ids) or were_waiting)

    def delete(self, ids: Sequence[str]) -> list[str]:
        """Delete the stored versions, and return their ids."""
        if stored := list(documents.existing(*self.where, ids)):
            documents.delete(*self.where, stored, self.actor)
        sources.release(*self.where, ids)
        # A restricted document that comes back is compared with its last statement.
        kept = statements.find(*self.where, restrictions.find(*self.where, ids))
        statements.forget(*self.where, ids)
        unquoted: dict[str, object] = {"metadata": {}, "url": None}
        statements.save(
            *self.where, {k: each.model_copy(update=unquoted) for k, each in kept.items()}
        )
        return stored


def following_translations(
    writer: Writer, originals: Mapping[str, Document], before: Mapping[str, Document]
) -> Iterator[tuple[Stored, Access]]:
    """The translations that state no rule and must follow their original's new one."""
    earlier = {key: before[key].access if key in before else None for key in originals}
    rules = {
        key: each.access
        for key, each in originals.items()
        if each.access and each.is_restricted and each.access != earlier[key]
    }
    stated = statements.find(*writer.where, rules, "translation_of")
    for key, stored in documents.load(*writer.where, list(stated)).items():
        original, current = stored.document.translation_of, stored.document.access
        if original in rules and key != original and stated[key].stated_rule is None:
            rule = rules[original]
            if current not in (earlier[original], stated[key].rule):
                rule = rule.narrowed_by(current)
            if rule != current:
                yield stored, rule
