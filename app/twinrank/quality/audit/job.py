"""The audit as a job."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from twinrank.auth.caller import Caller
from twinrank.domain.audit import Audit, AuditRequest, Finding, FindingKind
from twinrank.domain.trail import TrailQuery
from twinrank.jobs.runner import Report
from twinrank.models.registry import Models
from twinrank.quality.audit.articles import Article
from twinrank.quality.audit.contradictions import find_contradictions
from twinrank.quality.audit.exposure import find_exposure
from twinrank.quality.audit.shape import find_in
from twinrank.search.pipeline import Pipeline
from twinrank.store import collections, documents, trail
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import Database
from twinrank.store.jobs import JobRecord

AUDIT = "audit"

_MOST_OF_A_KIND = 500
_TRAIL_PAGES = 20


class AuditParams(BaseModel):
    caller: Caller
    request: AuditRequest


class AuditJob:
    def __init__(self, database: Database, pipeline: Pipeline, models: Models) -> None:
        self._database = database
        self._pipeline = pipeline
        self._models = models

    def __call__(self, job: JobRecord, report: Report) -> dict[str, Any]:
        from twinrank.quality.audit.duplicates import find_duplicates
        from twinrank.quality.audit.gaps import find_gaps

        params = AuditParams.model_validate(job.params)
        with self._database.read() as connection:
            collection = collections.get(connection, job.collection)
            ids = sorted(documents.changed_since(connection, collection, 0))
            stored = documents.load(connection, collection, ids).values()
        fields = params.request.audience_fields
        articles = [Article(each.document, each.passages, each.language, fields) for each in stored]
        findings: list[Finding] = []
        for done, article in enumerate(articles):
            report(0.4 * done / len(articles))
            findings += find_exposure(article)
            findings += find_in(article, params.request.stale_days)
        findings += find_duplicates(articles)
        report(0.6)
        findings += find_contradictions(articles)
        embedder = self._models.embedder(collection.generation.name, collection.generation.revision)
        findings += find_gaps(list(self._unanswered(params, collection, report)), embedder)

        counts: Counter[FindingKind] = Counter()
        shown = []
        for finding in sorted(findings, key=lambda each: -each.severity):
            counts[finding.kind] += 1
            if counts[finding.kind] <= _MOST_OF_A_KIND:
                shown.append(finding)
        audit = Audit(
            collection=job.collection, documents=len(articles), counts=counts, findings=shown
        )
        return audit.model_dump(mode="json")

    def _unanswered(
        self, params: AuditParams, collection: CollectionRecord, report: Report
    ) -> Iterator[str]:
        for question in params.request.questions:
            report(0.9)
            if (
                not question.grades
                or not self._pipeline.run(
                    params.caller, collection, question.as_search()
                ).reply.answerable
            ):
                yield question.query
        query = TrailQuery(collection=collection.name, kind="search", limit=1000)
        for _ in range(_TRAIL_PAGES):
            with self._database.read() as connection:
                page = trail.page(connection, query, [collection.name])
            yield from (
                e.detail["query"] for e in page.entries if e.detail.get("answerable") is False
            )
            if page.next_cursor is None:
                return
            query = query.model_copy(update={"cursor": page.next_cursor})
