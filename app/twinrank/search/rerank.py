"""Rerank: a cross-encoder reads a shortlist, and its logits are blended with retrieval's scores."""

import math

import numpy as np

from twinrank.fitted import FITTED
from twinrank.models.base import ModelCard, Reranker
from twinrank.search.context import SearchContext
from twinrank.search.fuse import boosted_order, weighted_sum
from twinrank.search.ranked_list import Indices, RankedList, Scores, within_cap
from twinrank.search.reranker_input import best_window, logits_of

# An unread passage is assumed to get at most a good logit, or this much more than the best so far.
_GOOD_LOGIT, _LOGIT_MARGIN = 5, 2
# Retrieval is weaker across languages, so the shortlist is this many times as long.
_CROSS_LANGUAGE_DEPTH = 1.5
_NEAREST = 5
_SAME_LANGUAGE = 0.15


def rerank(context: SearchContext, fused: RankedList, main: Reranker) -> RankedList:
    """By `main`, unless it cannot read the query, or a passage that may be the only answer."""
    ranked = _reranked(context, fused, main)
    if main.card.knows(fused.query.language) and not _may_have_missed(context, ranked, main.card):
        return ranked
    multilingual = context.models.optional_reranker(context.settings.rerank.multilingual_model)
    if multilingual is None:
        context.degradation.stages.add("rerank")
    return _reranked(context, fused, multilingual) if multilingual else ranked


def _may_have_missed(context: SearchContext, ranked: RankedList, card: ModelCard) -> bool:
    if (
        all(map(card.knows, ranked.query.languages_in_view))
        or (ranked["logit_absolute"] >= 1).any()
    ):
        return False
    nearest = context.fetch(ranked["row"][ranked["dense_rank"] <= _NEAREST].tolist())
    return not all(card.knows(passage.language) for passage in nearest)


def _reranked(context: SearchContext, fused: RankedList, reranker: Reranker) -> RankedList:
    settings, per_document = context.settings.rerank, context.request.per_document
    places = math.ceil(context.choices / len(context.questions)) * (2 if per_document else 1)
    # On absolute scales, a retriever that found nothing good has little say.
    retrieval = weighted_sum(fused, context.settings.fusion.alpha, "absolute")
    prior = (
        (1 - settings.weight) * retrieval + fused["identifier_boost"] + fused["new_subject_boost"]
    )

    depth = settings.depth
    if fused.query.language not in fused.query.languages_in_view:
        depth = round(depth * _CROSS_LANGUAGE_DEPTH)

    def blended(indices: Indices, logits: Scores) -> Scores:
        scores: Scores = prior[indices] + settings.weight * _rescaled(logits, reranker.card)
        return scores

    order = _interleaved(fused, retrieval, per_document)
    shortlist, rest = np.split(order, [max(depth, places)])
    shortlist = shortlist[np.lexsort((-retrieval[shortlist], -prior[shortlist]))]
    read, unread = np.split(shortlist, [max(places, (depth + 1) // 2)])
    if len(fused.query.languages_in_view) > 1:
        # Of an article and its translation, the one in the customer's language comes first.
        passages = context.fetch(fused["row"][shortlist].tolist())
        prior[shortlist] += [
            _SAME_LANGUAGE * (p.language == fused.query.language) for p in passages
        ]
    logits = np.full(len(fused), np.nan)
    logits[read] = _logits(context, fused.take(read), reranker)

    # Of the weaker half, read only those that could still come first, or that lead a retriever.
    ceiling = np.nan_to_num(logits[read]).max(keepdims=True) + _LOGIT_MARGIN
    contends = blended(unread, ceiling.clip(_GOOD_LOGIT)) > blended(read, logits[read]).max()
    contends |= np.minimum(fused["sparse_rank"], fused["dense_rank"])[unread] == 1
    logits[unread[contends]] = _logits(context, fused.take(unread[contends]), reranker)
    read = np.concatenate([read, unread[contends]])

    read = read[fused.take(read).order_by(blended(read, logits[read]))]
    final = np.concatenate([read, unread[~contends], rest])
    shortlisted = np.arange(len(final)) < len(shortlist)
    absolute = reranker.card.absolute(logits[final])
    return fused.take(final).assign(
        logit=logits[final], logit_absolute=absolute, shortlisted=shortlisted
    )


def _interleaved(fused: RankedList, retrieval: Scores, per_document: int | None) -> Indices:
    """The order by `retrieval` and the fused order, in turns.

    Rank fusion favours what both retrievers found, and would bury a sure hit of only one.
    """
    in_turns = np.column_stack([boosted_order(fused, retrieval), np.arange(len(fused))]).ravel()
    order = np.array(list(dict.fromkeys(in_turns.tolist())))
    if per_document is None:
        return order
    # The reranker may choose among one passage more than a document has room for.
    return order.compress(within_cap(fused["document"][order].tolist(), per_document + 1))


def _logits(context: SearchContext, some: RankedList, reranker: Reranker) -> Scores:
    """NaN if the reranker does not know the query's language, where it would only add noise."""
    query, known = some.query, context.logits
    keys = {row: (reranker.card.name, query.text, row) for row in some["row"].tolist()}
    unread = [row for row, key in keys.items() if key not in known]
    if unread and reranker.card.knows(query.language):
        windows = (best_window(query, passage) for passage in context.fetch(unread))
        logits = logits_of(query.text, windows, reranker).tolist()
        known.update(zip(map(keys.__getitem__, unread), logits, strict=True))
    return np.array([known.get(key, np.nan) for key in keys.values()])


def _rescaled(logits: Scores, card: ModelCard) -> Scores:
    """Onto retrieval's scale. A low logit is weak evidence, since paraphrases get low ones too."""
    fitted = FITTED.ranking
    weight, temperature = fitted.logit_weight, fitted.logit_temperature
    if card.multilingual:
        weight = fitted.multilingual_logit_weight
        temperature = fitted.multilingual_logit_temperature
    scores: Scores = weight * np.logaddexp(0, np.nan_to_num(logits) / temperature)
    return scores
