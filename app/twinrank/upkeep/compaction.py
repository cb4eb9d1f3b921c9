"""Removes deleted and replaced text from the store and the index files, and wherever it is quoted.

The old text is gone by now, so a quotation of it is known by what it refers to: a document that
no longer holds it, or a passage that no longer exists.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from twinrank.auth.trail import Trail
from twinrank.domain.evaluation import LabelledQuestion
from twinrank.engine.protocol import Engine, write_through
from twinrank.ingest.writes import UPSERT
from twinrank.jobs.runner import Report
from twinrank.quality.audit.job import AUDIT
from twinrank.quality.jobs import EVALUATION, TUNING
from twinrank.store import collections, documents, jobs, labels, trail, vectors
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import Database
from twinrank.store.jobs import JobRecord
from twinrank.text.quotations import word_runs, wording, wordings
from twinrank.upkeep.reindex import REINDEX

COMPACTION = "compaction"

_REPORTS = (AUDIT, EVALUATION, TUNING)
_ERASED = "its message was erased by a compaction"


class CompactionJob:
    def __init__(self, database: Database, engine: Engine, searches: Trail) -> None:
        self._searches = searches
        self._database = database
        self._engine = engine

    def __call__(self, job: JobRecord, _report: Report) -> dict[str, Any]:
        with self._database.read() as connection:
            collection = collections.get(connection, job.collection)
        self._searches.flush()
        self._engine.require_room(self._database.room_to_scrub())
        with write_through(self._database, self._engine, collection) as connection:
            # Tantivy cannot be told to merge, so every follower that sees this builds anew.
            collections.reserve(connection, collection, "compactions", 1)
            erased = {
                "labels": _erase_from_labels(connection, collection),
                "feedback": _erase_feedback(connection, collection),
                "searches": _erase_from_trail(connection, collection),
            }
            vectors.drop_orphans(connection, collection, collection.generation.id)
            _erase_from_finished_jobs(connection, collection)
            _erase_from_unfinished_jobs(connection, collection)
            name = collection.name
            trail.record(connection, COMPACTION, "collection", "compacted", name, erased, name)
        self._database.scrub()
        return erased


def _without_old_text(
    connection: sa.Connection, collection: CollectionRecord, questions: Sequence[LabelledQuestion]
) -> list[LabelledQuestion]:
    """The questions, less each answer that its documents have ceased to hold."""
    revised = documents.revised(connection, collection)
    # An answer whose documents never changed is its author's own text, even if none holds it.
    stale = {
        each.id: wording(each.answer)
        for each in questions
        if each.answer and revised and not (each.relevant and revised.isdisjoint(each.relevant))
    }
    by_document = defaultdict(list)
    for each in questions:
        for document_id in each.relevant if each.id in stale else ():
            by_document[document_id].append(each.id)
    for page in documents.pages(connection, collection, list(by_document)):
        for stored in page:
            held = wordings(f"{stored.document.title}\n{stored.document.text}")
            for question_id in by_document[stored.document.id]:
                if question_id in stale and stale[question_id] in held:
                    del stale[question_id]
    kept = (_without_answer(each) if each.id in stale else each for each in questions)
    return [each for each in kept if each]


def _without_answer(question: LabelledQuestion) -> LabelledQuestion | None:
    """`None` if the query is itself the answer, pasted, so that nothing would be left to ask."""
    answer = question.answer or ""

    def repeats_answer(text: str) -> bool:
        return bool(word_runs(answer)) and wording(answer) in wording(text)

    if repeats_answer(question.query):
        return None
    history = [turn for turn in question.history if not repeats_answer(turn)]
    return question.model_copy(update={"answer": None, "history": history})


def _erase_from_labels(connection: sa.Connection, collection: CollectionRecord) -> int:
    count = 0
    for name in labels.sizes(connection, collection):
        before = labels.questions(connection, collection, name)
        after = {each.id: each for each in _without_old_text(connection, collection, before)}
        changed = [each.id for each in before if after.get(each.id) != each]
        count += labels.remove(connection, collection, name, changed)
        labels.put(connection, collection, name, [after[key] for key in changed if key in after])
    return count


def _erase_feedback(connection: sa.Connection, collection: CollectionRecord) -> int:
    """An offer whose passage is gone may quote it, and can no longer become a label."""
    offers = {row.id: row.offer["passage_id"] for row in labels.offers(connection, collection)}
    present = documents.existing_passages(connection, collection, list(set(offers.values())))
    gone = [key for key, passage_id in offers.items() if passage_id not in present]
    for feedback_id in gone:
        labels.take_offer(connection, collection, feedback_id)
    return len(gone)


def _erase_from_trail(connection: sa.Connection, collection: CollectionRecord) -> int:
    """Erase each query that quoted a passage that is gone, also where it did not find it."""

    def asked(detail: dict[str, Any]) -> tuple[str, ...]:
        return detail.get("query", ""), *detail.get("queries", ())

    askers = defaultdict(set)
    for _, detail in trail.searches(connection, collection.id):
        for passage_id in detail.get("quoted", ()):
            askers[passage_id].add(asked(detail))
    present = documents.existing_passages(connection, collection, list(askers))
    quotations = {each for gone in askers.keys() - present for each in askers[gone]}
    if not quotations:
        return 0
    private = ("query", "queries", "answerable", "reason", "quoted")
    redacted = {
        entry_id: {k: v for k, v in detail.items() if k not in private} | {"erased": True}
        for entry_id, detail in trail.searches(connection, collection.id)
        if asked(detail) in quotations
    }
    trail.redact(connection, redacted)
    return len(redacted)


def _erase_from_finished_jobs(connection: sa.Connection, collection: CollectionRecord) -> None:
    """Reports are dropped, since they can be made again. Other jobs keep their outcome."""
    for kind in _REPORTS:
        jobs.forget_results(connection, collection, kind)
    for job in jobs.each_of(connection, collection, (UPSERT, REINDEX), finished=True):
        if job.result and (result := _without_quotations(job.result)) != job.result:
            jobs.replace_result(connection, job, result)


def _without_quotations(outcome: dict[str, Any]) -> dict[str, Any]:
    """A file's refusal may quote the file, and a reindex's comparison lists questions."""
    erased = dict(outcome)
    if files := outcome.get("files"):
        erased["files"] = [
            each | {"error": _ERASED} if each.get("error") else each for each in files
        ]
    if comparison := outcome.get("comparison"):
        erased["comparison"] = comparison | {"wins": [], "losses": []}
    return erased


def _erase_from_unfinished_jobs(connection: sa.Connection, collection: CollectionRecord) -> None:
    for job in jobs.each_of(connection, collection, (*_REPORTS, REINDEX), finished=False):
        request = job.params["request"]
        before = list(map(LabelledQuestion.model_validate, request["questions"]))
        after = _without_old_text(connection, collection, before)
        if before and not after:
            jobs.finish(connection, job, "cancelled")
        # A report that is under way may have read the old text, so it starts again.
        elif after != before or job.kind in _REPORTS:
            request = request | {"questions": [each.model_dump(mode="json") for each in after]}
            jobs.requeue(connection, job, timedelta(), params=job.params | {"request": request})
