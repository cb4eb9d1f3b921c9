"""A labelled question put through the serving code, and judged against its label."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from twinrank.auth.caller import Caller
from twinrank.domain.conditions import EVERYTHING
from twinrank.domain.evaluation import LabelledQuestion, Outcome
from twinrank.domain.profiles import RankingSettings
from twinrank.engine.protocol import Snapshot, View
from twinrank.load import allowance
from twinrank.search import pipeline
from twinrank.search.context import SearchContext
from twinrank.search.ranked_list import RankedList, interleaved
from twinrank.search.scope import rows_of
from twinrank.search.score import score
from twinrank.search.searcher import Searcher
from twinrank.search.select import select
from twinrank.search.verdict import answers_of
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import slices
from twinrank.text.markup import plain_text

_READ_AT_ONCE = 256


class Verdict(NamedTuple):
    answerable: bool
    confidence: float
    has_right_article: bool


@dataclass(frozen=True, eq=False)
class Trial:
    question: LabelledQuestion
    context: SearchContext
    candidates: list[RankedList]
    """One list, unless the message holds several questions."""
    retrieval_ms: float
    right: dict[int, str]
    """The rows of the candidates that answer it, each with its document's id."""
    unreachable: Outcome | None
    """Why no search could have found an answer."""
    broken_label: str | None

    def verdict(self, ranked: list[RankedList], context: SearchContext) -> Verdict:
        """Runs the stages that follow `pipeline.rank`."""
        scored = [score(context, each) for each in ranked]
        hits, _ = select(context, scored)
        answers = answers_of(context, scored, hits)
        return Verdict(
            any(answer.answerable for answer in answers),
            max(answer.confidence for answer in answers),
            any(hit.passage.document_id in self.question.grades for hit in hits),
        )

    def first_right(self, ranked: RankedList) -> int | None:
        return first_rank(ranked, self.right)

    def documents(self, ranked: RankedList, most: int | None = None) -> list[str]:
        """What the passages count as: a relevant document's id, or a name that no label has."""
        rows, numbers = ranked["row"].tolist(), ranked["document"].tolist()
        units = dict.fromkeys(map(self.right.get, rows, numbers))
        return [unit if isinstance(unit, str) else f"\0{unit}" for unit in islice(units, most)]


def run_trials(
    searcher: Searcher,
    snapshot: Snapshot,
    caller: Caller,
    collection: CollectionRecord,
    questions: Iterable[LabelledQuestion],
    settings: RankingSettings,
) -> Iterator[Trial]:
    everything = snapshot.view(EVERYTHING)
    for question in questions:
        context = searcher.prepare(caller, collection, question.as_search(), snapshot, settings)
        candidates = pipeline.find_candidates(context)
        took = context.timer.milliseconds()["total"]
        right, unreachable, broken = _checked_label(question, context.view, everything)
        found = {row: right[row] for row in interleaved(candidates)["row"].tolist() if row in right}
        # Later stages read only the candidates. A view for each of many trials would fill memory.
        context = replace(context, view=everything, embedding=None)
        yield Trial(question, context, candidates, took, found, unreachable, broken)


def _checked_label(
    question: LabelledQuestion, view: View, everything: View
) -> tuple[dict[int, str], Outcome | None, str | None]:
    """The rows in the view that answer; why there are none; and what is wrong with the label."""
    permitted = {document: rows_of(view, document) for document in question.grades}
    right = {
        row: document
        for document, rows in permitted.items()
        for row in _containing(question.answer, rows, view)
    }
    gone = [each for each, rows in permitted.items() if not (rows or rows_of(everything, each))]
    broken = f"the collection has no document {gone[0]!r}" if gone else None
    if right:
        return right, None, broken
    if any(permitted.values()):
        return right, "not_in_corpus", "no passage of the labelled document contains the answer"
    return right, "filtered_out" if len(gone) < len(permitted) else "not_in_corpus", broken


def _containing(answer: str | None, rows: list[int], view: View) -> list[int]:
    if answer is None:
        return rows
    wanted, found = plain_text(answer).casefold(), []
    for some in slices(rows, _READ_AT_ONCE):
        allowance().check()
        passages = zip(some, view.fetch(some), strict=True)
        found += [row for row, each in passages if wanted in plain_text(each.text).casefold()]
    return found


def first_rank(ranked: RankedList, rows: Container[int]) -> int | None:
    return next((n for n, row in enumerate(ranked["row"].tolist(), 1) if row in rows), None)


def ranking_outcome(ranked: RankedList, final_rank: int | None, limit: int) -> Outcome:
    """What became of a passage that was in the view."""
    if final_rank is None:
        return "missed_by_both"
    if final_rank <= limit:
        return "found"
    return "lost_in_rerank" if ranked["shortlisted"][final_rank - 1] else "lost_in_fusion"
