"""Score: estimates how likely each leading passage is to answer the query."""

from dataclasses import replace

import numpy as np

from twinrank.fitted import FITTED
from twinrank.search.context import SearchContext
from twinrank.search.evidence import evidence, kind_of
from twinrank.search.identifiers import lacks_subject
from twinrank.search.intents import intent_of
from twinrank.search.ranked_list import RankedList, Scores

# An article about a sibling code reads as a near-perfect answer to every model.
_OTHER_CODE_DISCOUNT = 0.2
# A rare code settles the matter, however little else the passage shares with the query.
_CODE_WEIGHT = 3


def score(context: SearchContext, ranked: RankedList) -> RankedList:
    """The order also draws on BM25, so a later passage may have the higher score."""
    ranked = RankedList(replace(ranked.query, intent=intent_of(context, ranked)), ranked.table)
    if not len(leading := ranked.head(context.choices)):
        return ranked
    features = evidence(context, leading)
    passages = (
        dict(zip(features, own, strict=True)) for own in zip(*features.values(), strict=True)
    )
    for_codes = _CODE_WEIGHT * leading["identifier_boost"]
    scores = sigmoid(np.array(list(map(_log_odds, passages))) + for_codes)
    scores[lacks_codes(context, leading)] *= _OTHER_CODE_DISCOUNT
    if ranked.query.intent:
        scores[:] = 0
    return ranked.assign(
        score=np.pad(scores, (0, len(ranked) - len(leading)), constant_values=np.nan)
    )


def lacks_codes(context: SearchContext, leading: RankedList) -> list[bool]:
    """For each passage, whether the query is about codes that its document does not have."""
    query, passages = leading.query, context.fetch(leading["row"].tolist())
    # A code with no words around it is the subject, whatever it looks like.
    is_bare = not any(word.text.isalpha() and len(word.text) > 3 for word in query.words)
    subjects = [each for each in query.mentions if each.is_subject or is_bare]
    return [
        lacks_subject(subjects, document, passage)
        for document, passage in zip(leading["document"], passages, strict=True)
    ]


def confidence(scored: RankedList) -> float:
    return float(np.nanmax(scored["score"], initial=0))


def sigmoid(log_odds: Scores) -> Scores:
    return np.exp(-np.logaddexp(0, -log_odds))


def _log_odds(features: dict[str, float]) -> float:
    weights = FITTED.relevance[kind_of(features)]
    return sum(weight * features[name] for name, weight in weights.items())
