"""Chooses the hits from the rankings of one query or several."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

from twinrank.domain.passages import StoredPassage
from twinrank.search.candidates import within_cap
from twinrank.search.inquiry import Inquiry
from twinrank.search.ranking import Ranking

_CORROBORATION = 0.3


@dataclass(frozen=True)
class Hit:
    """A passage, as the query that rates it highest sees it."""

    inquiry: Inquiry
    ranking: Ranking
    index: int
    passage: StoredPassage
    score: float
    queries: tuple[int, ...]

    @property
    def row(self) -> int:
        return int(self.inquiry.candidates.rows[self.index])


def hits_of(number: int, inquiry: Inquiry, ranking: Ranking, count: int) -> list[Hit]:
    top, scores = ranking.order[:count], inquiry.scores(ranking, count)
    return [
        Hit(inquiry, ranking, index, passage, score, (number,))
        for index, passage, score in zip(
            top.tolist(), inquiry.passages(top), scores.tolist(), strict=True
        )
    ]


def merge(lists: Sequence[list[Hit]], limit: int, per_document: int | None) -> list[Hit]:
    """Every query's best hit gets a place. Hits that several queries found come next."""
    if len(lists) == 1:
        return lists[0]
    findings: dict[str, list[tuple[int, Hit]]] = defaultdict(list)
    for hits in lists:
        for rank, hit in enumerate(hits, start=1):
            findings[hit.passage.passage_id].append((rank, hit))

    def claim(found: list[tuple[int, Hit]]) -> tuple[bool, float, float]:
        ranks = [rank for rank, _ in found]
        return 1 in ranks, sum(1 / (1 + rank) for rank in ranks), max(h.score for _, h in found)

    ordered = [
        _corroborated([hit for _, hit in found])
        for found in sorted(findings.values(), key=claim, reverse=True)
    ]
    allowed = within_cap([hit.passage.document_id for hit in ordered], per_document)
    chosen = [hit for hit, fits in zip(ordered, allowed, strict=True) if fits][:limit]
    return sorted(chosen, key=lambda hit: (-hit.score, hit.passage.passage_id))


def _corroborated(hits: list[Hit]) -> Hit:
    best, *others = sorted(hits, key=lambda hit: -hit.score)
    doubt = (1 - best.score) * prod(1 - _CORROBORATION * hit.score for hit in others)
    return replace(best, score=1 - doubt, queries=tuple(n for hit in hits for n in hit.queries))
