"""Score: estimates how likely each leading passage is to answer the query."""

import math

import numpy as np

from twinrank.search.context import DEFAULT_LIMIT, SearchContext
from twinrank.search.identifiers import unmatched
from twinrank.search.ranked_list import RankedList, Scores

# Logistic models, one for each set of evidence at hand; `docs/benchmarks.md` says how they were
# fitted. Indexed by [has a logit][has a cosine].
_WEIGHTS = np.array(
    [
        # bias, coverage, cosine, logit, size of the view
        [[-4.1, 9.7, 0.0, 0.00, -0.5], [-4.6, 3.9, 5.3, 0.00, -1.4]],
        [[+3.7, 0.0, 0.0, 0.60, -1.5], [+0.2, 0.0, 3.9, 0.39, -1.8]],
    ]
)
_SMALL_VIEW, _LARGE_VIEW = 100, 30_000
# Such a model does poorly on the English samples that set its scale, which inflates other cosines.
_MULTILINGUAL_COSINE = 0.55
# An article about a sibling code reads as a near-perfect answer to every model.
_UNKNOWN_CODE_DISCOUNT = 0.2


def score(context: SearchContext, ranked: RankedList) -> RankedList:
    """The order also draws on BM25, so a later passage may have the higher score."""
    leading, query, embedder = ranked.head(context.choices), ranked.query, context.embedder.card
    held = context.view.matched_terms(query.keywords.terms, leading["row"].tolist())
    matches = [sum(not word.terms.isdisjoint(terms) for word in query.words) for terms in held]
    coverage = np.array(matches) / (len(query.words) or 1)
    cosines = leading["dense_absolute"] * (_MULTILINGUAL_COSINE if embedder.multilingual else 1)
    if not embedder.knows(query.language):
        cosines = np.full(len(leading), np.nan)
    # The more passages there are, the better the best of them looks by chance.
    size = math.log10(min(max(query.passages_in_view, _SMALL_VIEW), _LARGE_VIEW) / _SMALL_VIEW)

    features = np.column_stack(np.broadcast_arrays(1, coverage, cosines, leading["logit"], size))
    weights = _WEIGHTS[np.isfinite(leading["logit"]) * 1, np.isfinite(cosines) * 1]
    scores = sigmoid(np.nansum(weights * features, axis=1) + leading["identifier_boost"])
    if _is_about_unknown_codes(context, ranked):
        scores *= _UNKNOWN_CODE_DISCOUNT
    unscored = np.full(len(ranked) - len(leading), np.nan)
    return ranked.assign(
        coverage=np.concatenate([coverage, unscored]), score=np.concatenate([scores, unscored])
    )


def confidence(scored: RankedList) -> float:
    return float(np.nanmax(scored["score"], initial=0))


def sigmoid(log_odds: Scores) -> Scores:
    return np.exp(-np.logaddexp(0, -log_odds))


def _is_about_unknown_codes(context: SearchContext, ranked: RankedList) -> bool:
    """Excluded passages count as leading ones, since they were on an earlier page."""
    query = ranked.query
    # A code with no words around it is the subject, whatever it looks like.
    is_bare = not any(word.text.isalpha() and len(word.text) > 3 for word in query.words)
    if not (subjects := [each for each in query.mentions if each.is_subject or is_bare]):
        return False
    leaders = context.fetch(ranked["row"][:DEFAULT_LIMIT].tolist())
    holders = (row for each in subjects for row in each.holders["row"].tolist())
    return len(unmatched(subjects, leaders)) == len(subjects) and context.excluded.isdisjoint(
        holders
    )
