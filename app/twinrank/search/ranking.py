"""The final order: the reranker's verdict, blended with the first stage's."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from twinrank.domain.profiles import RankingSettings
from twinrank.search.candidates import Candidates, Indices, Quota, Scores
from twinrank.search.fusion import promoted_order, weighted_sum

_HOPE = 2
_GOOD_LOGIT = 5


@dataclass(frozen=True)
class Ranking:
    fused_scores: Scores
    fused_order: Indices
    logits: Scores
    """NaN for candidates that the reranker did not read."""
    order: Indices
    shortlisted: int = 0
    """How many at the head of `order` were on the reranker's shortlist."""


def rerank(
    candidates: Candidates,
    fused: Ranking,
    settings: RankingSettings,
    quota: Quota,
    judge: Callable[[Indices], Scores],
) -> Ranking:
    """`judge` gives the reranker's logits for some candidates."""
    # Absolute scores let the weights follow the query: a side that found little has little say.
    evidence = weighted_sum(candidates, settings.fusion.alpha, "absolute")
    # Fusion by rank favours what both sides found, and would bury one side's sure hit. So the
    # shortlist is drawn in turn from the order by evidence and the fused order.
    in_turn = np.column_stack([promoted_order(candidates, evidence), fused.fused_order]).ravel()
    merged = np.array(list(dict.fromkeys(in_turn.tolist())))
    # The reranker may choose among one passage more than a document has room for.
    merged = candidates.capped(merged, quota.per_document and quota.per_document + 1)
    limit = quota.limit * (2 if quota.per_document else 1)
    shortlist, rest = np.split(merged, [max(settings.rerank.depth, limit)])
    weight = settings.rerank.weight
    standing = (1 - weight) * evidence + candidates.lifts
    shortlist = shortlist[np.lexsort((-evidence[shortlist], -standing[shortlist]))]
    read, waiting = np.split(shortlist, [max(limit, (settings.rerank.depth + 1) // 2)])
    logits = fused.logits.copy()
    logits[read] = judge(read)

    def keys(indices: Indices, logits: Scores) -> Scores:
        return standing[indices] + weight * _endorsement(logits)

    # The weaker half is read only where a good verdict, better than any so far, would put it first.
    hope = np.maximum(np.nan_to_num(logits[read]).max(keepdims=True) + _HOPE, _GOOD_LOGIT)
    contends = keys(waiting, hope) > keys(read, logits[read]).max()
    contends |= np.minimum(candidates.sparse.ranks, candidates.dense.ranks)[waiting] == 1
    logits[waiting[contends]] = judge(waiting[contends])
    read = np.concatenate([read, waiting[contends]])
    reranked = read[np.lexsort((read, -keys(read, logits[read])))]
    order = candidates.capped(
        np.concatenate([reranked, waiting[~contends], rest]), quota.per_document
    )
    return Ranking(fused.fused_scores, fused.fused_order, logits, order, len(shortlist))


def _endorsement(logits: Scores) -> Scores:
    """A logit on the evidence's scale. The reranker is deaf to a pure paraphrase, so its praise
    counts for more than its scorn."""
    scores: Scores = 0.36 * np.logaddexp(0, np.nan_to_num(logits) / 4)
    return scores
