"""Select: chooses the hits to return from the ranked lists of one query or several."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from math import prod

from twinrank.domain.search import Context
from twinrank.search import budget
from twinrank.search.context import SearchContext
from twinrank.search.ranked_list import Hit, RankedList, within_cap

# How much of its score another query adds to a hit that it found too.
_AGREEMENT_WEIGHT = 0.3


def select(context: SearchContext, lists: Sequence[RankedList]) -> tuple[list[Hit], Context | None]:
    """The hits and, under a token budget, the text for a prompt."""
    request = context.request
    by_query = [_leading_hits(context, ranked) for ranked in lists]
    hits = _merge(by_query, context.choices, request.per_document)
    hits = [hit for hit in hits if hit.score >= (request.min_score or 0)]
    if request.max_tokens is None:
        return hits, None
    tokenizer = context.models.tokenizer(context.embedder.card.name, context.embedder.card.revision)
    return budget.fit(hits, request.limit, request.max_tokens, tokenizer)


def _leading_hits(context: SearchContext, ranked: RankedList) -> list[Hit]:
    leading = ranked.head(context.choices)
    passages = context.fetch(leading["row"].tolist())
    return [
        Hit(
            ranked.query, columns, passage, float(columns["score"]), (ranked.query.question.number,)
        )
        for columns, passage in zip(leading.table, passages, strict=True)
    ]


def _merge(by_query: Sequence[list[Hit]], limit: int, per_document: int | None) -> list[Hit]:
    """Every query's best hit gets a place. Hits that several queries found come next."""
    if len(by_query) == 1:
        return by_query[0]
    by_passage: dict[str, list[tuple[int, Hit]]] = defaultdict(list)
    for hits in by_query:
        for rank, hit in enumerate(hits, start=1):
            by_passage[hit.passage.passage_id].append((rank, hit))

    def priority(found: list[tuple[int, Hit]]) -> tuple[bool, float, float]:
        ranks = [rank for rank, _ in found]
        return 1 in ranks, sum(1 / (1 + rank) for rank in ranks), max(h.score for _, h in found)

    ordered = [
        _combined([hit for _, hit in found])
        for found in sorted(by_passage.values(), key=priority, reverse=True)
    ]
    allowed = within_cap([hit.passage.document_id for hit in ordered], per_document)
    chosen = [hit for hit, fits in zip(ordered, allowed, strict=True) if fits][:limit]
    return sorted(chosen, key=lambda hit: (-hit.score, hit.passage.passage_id))


def _combined(hits: list[Hit]) -> Hit:
    """One passage, as the query that scores it highest sees it. The others raise its score."""
    best, *others = sorted(hits, key=lambda hit: -hit.score)
    doubt = (1 - best.score) * prod(1 - _AGREEMENT_WEIGHT * hit.score for hit in others)
    numbers = dict.fromkeys(number for hit in hits for number in hit.queries)
    return replace(best, score=1 - doubt, queries=tuple(numbers))
