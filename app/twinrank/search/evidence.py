"""The features from which a passage's relevance is estimated.

None depends on the other results, so a passage has the same score on any page of them.
"""

import math
import re

import numpy as np
from numpy.typing import ArrayLike

from twinrank.domain.passages import StoredPassage
from twinrank.search.context import SearchContext
from twinrank.search.ranked_list import RankedList, Scores
from twinrank.search.understand import Query, Word
from twinrank.text.analysis import terms
from twinrank.text.dictionaries import zipf

SOURCES = {
    "reranker": ("logit", "low_logit"),
    "embedder": ("cosine", "background"),
    "words": ("coverage", "unknown", "heading"),
    "halves": ("key_word", "rest"),
}
"""The features that are NaN if their source did not run, or cannot read the language."""

_SMALL_VIEW, _LARGE_VIEW = 10, 30_000
# On the Zipf scale "the" has 7, "month" 5 and "invoice" 3.
_COMMON_ZIPF, _RARE_ZIPF = 6, 2
_CARRIED_WEIGHT = 0.3
_LOW_LOGIT = 0.3


def evidence(context: SearchContext, leading: RankedList) -> dict[str, Scores]:
    query, rows = leading.query, leading["row"].tolist()
    passages = context.fetch(rows)
    is_same_language = np.array([each.language == query.language for each in passages])
    held = context.view.matched_terms(query.keywords.terms, rows)
    matches = np.array([[bool(word.terms & own) for word in query.words] for own in held])
    weights = np.array([_importance(word, query) for word in query.words])
    weights /= weights.sum() or 1
    unknown = sum(
        share for share, word in zip(weights, query.words, strict=True) if not word.in_view
    )
    embedder = query.embedder.card if query.embedder else context.embedder.card
    # The fit had no rotated passages, so their cosines with a rotated query are left out.
    main = context.embedder.card
    is_off_scale = np.array([not main.knows(each.language) for each in passages]) & (
        embedder is not main
    )
    has_cosine = ~is_off_scale & embedder.knows(query.language)
    features: dict[str, ArrayLike] = {
        "bias": 1.0,
        "logit": leading["logit_absolute"],
        # A paraphrase gets a low logit, but seldom one as low as an unrelated passage does.
        "low_logit": np.minimum(leading["logit_absolute"] - _LOW_LOGIT, 0),
        "cosine": np.where(has_cosine, leading["dense_absolute"], np.nan),
        # A high cosine means little if many passages have one.
        "background": query.background,
        "coverage": np.where(is_same_language, matches.reshape(len(rows), -1) @ weights, np.nan),
        "unknown": unknown,
        # Both models overrate a passage whose heading only repeats the query's words.
        "heading": [_repeated_share(passage, query) for passage in passages],
        # A long message has more words that no answer would repeat.
        "length": math.log(len(query.words) or 1),
        "size": math.log10(min(max(query.passages_in_view, _SMALL_VIEW), _LARGE_VIEW)),
        "other_language": ~is_same_language,
        "multilingual": embedder.multilingual,
    }
    features["key_word"] = features["rest"] = np.nan
    # This takes two more embeddings, which only a reranked search can spare.
    is_complete = has_cosine & is_same_language & np.isfinite(leading["logit"])
    if is_complete.any() and query.vector is not None and query.words:
        key_word, rest = _cosines_of_halves(context, leading, query.words[weights.argmax()])
        features |= {"key_word": np.where(is_complete, key_word, np.nan), "rest": rest}
    return {
        name: np.broadcast_to(value, len(rows)).astype(float) for name, value in features.items()
    }


def kind_of(features: dict[str, float]) -> str:
    """The sources that a passage has evidence from. Each kind has a model of its own."""
    return "+".join(name for name, own in SOURCES.items() if math.isfinite(features[own[0]]))


def _importance(word: Word, query: Query) -> float:
    """Most for a word that is rare both in the passages and in its language at large."""
    idf = word.idf if word.in_view else math.log(2 * query.passages_in_view + 2)
    if query.language not in query.languages_in_view:
        return idf  # Its words are not used, so no dictionary need be loaded.
    rarity = _COMMON_ZIPF - min(
        max(zipf(word.text, query.language), _RARE_ZIPF), _COMMON_ZIPF - 0.1
    )
    return idf * rarity * (_CARRIED_WEIGHT if word.is_carried else 1)


def _cosines_of_halves(context: SearchContext, leading: RankedList, key: Word) -> list[Scores]:
    """With the query's key word alone, and with the query without it.

    An answer is nearer to the whole query than to either. A near miss fits one and not the other.
    """
    query, embedder = leading.query, context.embedder
    if embedder.card.runtime != "remote":  # There it would cost a round trip.
        with context.degradation.tolerate("dense"):
            edge = r"\b" if key.text.isascii() else ""
            rest = re.sub(edge + re.escape(key.text) + edge, "", query.text, flags=re.I)
            vectors = embedder.embed_queries([key.text, " ".join(rest.split()) or "it"])
            return [
                embedder.card.absolute(context.view.rescore(v, leading["row"])) for v in vectors
            ]
    return [np.full(len(leading), np.nan)] * 2


def _repeated_share(passage: StoredPassage, query: Query) -> float:
    heading = set(terms(passage.context, passage.language))
    return len(heading.intersection(query.keywords.terms)) / (len(heading) or 1)
