"""A labelled question put through the serving code, and judged against its label."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from twinrank.auth.caller import Caller
from twinrank.domain.evaluation import LabelledQuestion, Outcome
from twinrank.domain.profiles import RankingSettings
from twinrank.index.snapshot import Scope
from twinrank.load import allowance
from twinrank.search.candidates import Indices
from twinrank.search.inquiry import Inquiry
from twinrank.search.pipeline import Pipeline
from twinrank.search.stopwatch import Stopwatch
from twinrank.store.collections import CollectionRecord
from twinrank.text.markup import plain_text

_READ_AT_ONCE = 256


@dataclass(frozen=True)
class Trial:
    question: LabelledQuestion
    inquiry: Inquiry
    right: dict[int, str]
    """The candidates that answer it, each with its document's id."""
    unreachable: Outcome | None
    """Why no search could have found an answer."""
    broken_label: str | None

    def first_right(self, order: Indices) -> int | None:
        return next((n for n, i in enumerate(order.tolist(), 1) if i in self.right), None)

    def documents(self, order: Indices, most: int | None = None) -> list[str]:
        """What the candidates count as: a relevant document's id, or a name that no label has."""
        numbers = self.inquiry.candidates.documents[order].tolist()
        units = dict.fromkeys(map(self.right.get, order.tolist(), numbers))
        return [unit if isinstance(unit, str) else f"\0{unit}" for unit in islice(units, most)]


def run_trials(
    pipeline: Pipeline,
    caller: Caller,
    collection: CollectionRecord,
    questions: Iterable[LabelledQuestion],
    settings: RankingSettings,
) -> Iterator[Trial]:
    for question in questions:
        allowance().check()
        stopwatch = Stopwatch()
        [inquiry], _ = pipeline.inquire(
            caller, collection, question.as_search(), settings, stopwatch
        )
        stopwatch.lap("retrieval")
        yield _judged(question, inquiry)


def _judged(question: LabelledQuestion, inquiry: Inquiry) -> Trial:
    scope = inquiry.scope
    permitted = {document: scope.rows_of(document) for document in question.grades}
    right = {
        row: document
        for document, rows in permitted.items()
        for row in _holding(question.answer, rows, scope)
    }
    found = {
        n: right[row] for n, row in enumerate(inquiry.candidates.rows.tolist()) if row in right
    }
    gone = [document for document, rows in permitted.items() if not (rows or scope.hides(document))]
    broken = f"the collection has no document {gone[0]!r}" if gone else None
    unreachable: Outcome | None = None
    if not right:
        reached = any(permitted.values())
        hidden = not reached and len(gone) < len(permitted)
        unreachable = "filtered_out" if hidden else "not_in_corpus"
        if reached:
            broken = "no passage of the labelled document contains the answer"
    inquiry.keep_only_candidates()
    return Trial(question, inquiry, found, unreachable, broken)


def _holding(answer: str | None, rows: list[int], scope: Scope) -> list[int]:
    if answer is None:
        return rows
    wanted, holding = plain_text(answer).casefold(), []
    for start in range(0, len(rows), _READ_AT_ONCE):
        allowance().check()
        some = rows[start : start + _READ_AT_ONCE]
        passages = zip(some, scope.passages(some), strict=True)
        holding += [row for row, each in passages if wanted in plain_text(each.text).casefold()]
    return holding


def ranking_outcome(final_rank: int | None, limit: int, shortlisted: int) -> Outcome:
    """What became of a passage that was in scope."""
    if final_rank is None:
        return "missed_by_both"
    if final_rank <= limit:
        return "found"
    return "lost_in_rerank" if final_rank <= shortlisted else "lost_in_fusion"
