"""The audit as a job."""

import heapq
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel

from twinrank.auth.caller import Caller
from twinrank.auth.trail import Trail
from twinrank.domain.audit import Audit, AuditRequest, Finding, FindingKind
from twinrank.domain.trail import TrailQuery
from twinrank.jobs.runner import Report
from twinrank.models.registry import Models
from twinrank.quality.audit.article_checks import find_exposure, find_structure_and_age
from twinrank.quality.audit.articles import Article
from twinrank.quality.audit.contradictions import Contradictions
from twinrank.search import pipeline
from twinrank.search.searcher import Searcher
from twinrank.store import collections, documents, trail
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import Database, slices
from twinrank.store.jobs import JobRecord

AUDIT = "audit"

_MOST_OF_A_KIND = 500
_TRAIL_PAGES = 20
_PAGE_DOCUMENTS = 16
# No article could answer these, so they are not gaps.
_NOT_QUESTIONS = ("small_talk", "wants_human")


class AuditParams(BaseModel):
    caller: Caller
    request: AuditRequest


class _Worst:
    """Counts all findings, and keeps the worst of each kind."""

    def __init__(self) -> None:
        self.counts: Counter[FindingKind] = Counter()
        self._heaps: dict[FindingKind, list[tuple[float, int, Finding]]] = defaultdict(list)

    def add(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self.counts[finding.kind] += 1
            heap = self._heaps[finding.kind]
            heapq.heappush(heap, (finding.severity, -self.counts.total(), finding))
            if len(heap) > _MOST_OF_A_KIND:
                heapq.heappop(heap)

    def findings(self) -> list[Finding]:
        kept = sorted((each for heap in self._heaps.values() for each in heap), reverse=True)
        return [finding for _, _, finding in kept]


class AuditJob:
    def __init__(
        self, database: Database, searcher: Searcher, models: Models, searches: Trail
    ) -> None:
        self._searches = searches
        self._database = database
        self._searcher = searcher
        self._models = models

    def __call__(self, job: JobRecord, report: Report) -> dict[str, Any]:
        from twinrank.quality.audit.duplicates import Duplicates
        from twinrank.quality.audit.gaps import find_gaps

        params = AuditParams.model_validate(job.params)
        with self._database.read() as connection:
            collection = collections.get(connection, job.collection)
            ids = sorted(documents.changed_since(connection, collection, 0))
        worst, audited = _Worst(), 0
        with tempfile.TemporaryFile() as scratch:
            duplicates, contradictions = Duplicates(scratch), Contradictions(scratch)
            for article in self._articles(collection, ids, params.request):
                report(0.5 * audited / len(ids))
                audited += 1
                worst.add(find_exposure(article))
                worst.add(find_structure_and_age(article, params.request.stale_days))
                duplicates.add(article)
                contradictions.add(article)
            worst.add(duplicates.findings())
            report(0.6)
            worst.add(contradictions.findings())
        embedder = self._models.embedder(collection.generation.name, collection.generation.revision)
        worst.add(find_gaps(list(self._unanswered(params, collection, report)), embedder))

        findings = worst.findings()
        counts = {each.kind: worst.counts[each.kind] for each in findings}
        audit = Audit(
            collection=job.collection, documents=audited, counts=counts, findings=findings
        )
        return audit.model_dump(mode="json")

    def _articles(
        self, collection: CollectionRecord, ids: list[str], request: AuditRequest
    ) -> Iterator[Article]:
        for some in slices(ids, _PAGE_DOCUMENTS):
            with self._database.read() as connection:
                page = documents.load(connection, collection, some)
            for each in filter(None, map(page.get, some)):
                yield Article(each.document, each.passages, each.language, request.audience_fields)

    def _unanswered(
        self, params: AuditParams, collection: CollectionRecord, report: Report
    ) -> Iterator[str]:
        for question in params.request.questions:
            report(0.9)
            reply = pipeline.search(
                self._searcher.prepare(params.caller, collection, question.as_search())
            )
            if reply.reason not in _NOT_QUESTIONS and not (question.grades and reply.answerable):
                yield question.query
        self._searches.flush()
        query = TrailQuery(collection=collection.name, kind="search", limit=1000)
        for _ in range(_TRAIL_PAGES):
            with self._database.read() as connection:
                page = trail.page(connection, query, [collection.name])
            yield from (
                detail["query"]
                for detail in (entry.detail for entry in page.entries)
                if detail.get("answerable") is False and detail.get("reason") not in _NOT_QUESTIONS
            )
            if page.next_cursor is None:
                return
            query = query.model_copy(update={"cursor": page.next_cursor})
