"""Retrieve: sends each query to BM25 and to the vector index at once, and joins their hits."""

import math
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from twinrank.domain.errors import Unavailable
from twinrank.domain.search import Mode
from twinrank.engine.protocol import HIT, Hits, Keywords, Vector
from twinrank.fitted import FITTED, Ranking
from twinrank.load import allowance
from twinrank.models.base import Embedder, ModelCard
from twinrank.search import identifiers
from twinrank.search.context import Embedding, SearchContext
from twinrank.search.degradation import Degradation
from twinrank.search.history import names_new_subject
from twinrank.search.long_queries import asking_sentences
from twinrank.search.ranked_list import RankedList, Scores, within_cap
from twinrank.search.understand import Query
from twinrank.text.languages import ENGLISH

# An embedder that cannot read the query only breaks ties.
_UNREADABLE_WEIGHT = 0.05
_DEEPEST_BACKGROUND = 50
# Assumed where the view has only one passage.
_LONE_BACKGROUND = 0.3
_NO_HITS: Hits = np.empty(0, HIT)


class _Nearest(NamedTuple):
    vector: Vector | None = None
    hits: Hits = _NO_HITS
    background: float = 0.0


def start_embedding(
    embedder: Embedder, texts: list[str], mode: Mode, degradation: Degradation
) -> Embedding | None:
    if texts and mode != "sparse":
        with degradation.tolerate("dense"):
            return Embedding(texts, embedder.start_queries(texts))
    return None


def start_vector_search(context: SearchContext) -> Future[dict[str, _Nearest]]:
    return context.pool.submit(copy_context().run, _vector_search, context, context.embedding)


def retrieve(
    context: SearchContext, queries: list[Query], as_typed: Future[dict[str, _Nearest]]
) -> list[RankedList]:
    """Each query's candidates, in no order yet. If one retriever fails, the other's are used."""
    mode, started = context.request.mode, context.embedding.texts if context.embedding else []
    embedders = [_embedder_for(context, query) for query in queries]
    again = [
        None
        if embedder is context.embedder and query.text in started
        else start_embedding(embedder, [query.text], mode, context.degradation)
        for query, embedder in zip(queries, embedders, strict=True)
    ]
    by_keywords = [_keyword_search(context, query) for query in queries]
    by_vector = [_vector_search(context, each) if each else as_typed.result() for each in again]
    as_typed.result()  # It may still note a failure.
    if context.degradation.stages >= ({"sparse", "dense"} if mode == "hybrid" else {mode}):
        allowance().require_time()
        raise Unavailable(
            "retrieval failed; the server's log has the cause", code="retrieval_failed"
        )
    return [
        _join(context, replace(query, embedder=embedder), hits, near.get(query.text, _Nearest()))
        for query, embedder, hits, near in zip(
            queries, embedders, by_keywords, by_vector, strict=True
        )
    ]


def _embedder_for(context: SearchContext, query: Query) -> Embedder:
    if context.request.mode == "sparse" or not query.is_language_certain:
        return context.embedder
    return context.models.embedder_for(query.language, context.embedder)


def _vector_search(context: SearchContext, embedding: Embedding | None) -> dict[str, _Nearest]:
    if embedding:
        with context.timer("dense"), context.degradation.tolerate("dense"):
            vectors = zip(embedding.texts, embedding.vectors(), strict=True)
            return {text: _Nearest(vector, *_search(context, vector)) for text, vector in vectors}
    return {}


def _keyword_search(context: SearchContext, query: Query) -> Hits | None:
    if context.request.mode != "dense":
        with context.timer("sparse"), context.degradation.tolerate("sparse"):
            return _search(context, query.keywords)[0]
    return None


def _search(context: SearchContext, query: Keywords | Vector) -> tuple[Hits, float]:
    """Hits to the profile's depth, and past it if a few long documents crowd the rest out.

    With them comes the score some way down the list, which is too far for an answer.
    """
    per_document = context.request.per_document
    depth = wanted = max(context.settings.retrieval.depth, context.choices)
    down = min(math.isqrt(context.view.size) + 1, _DEEPEST_BACKGROUND)
    while True:
        found = context.view.search(query, max(wanted + len(context.excluded), down))
        background = found["score"][down - 1] if len(found) >= down else math.nan
        hits = _unread(context, found)[:wanted]
        if per_document is None:
            return hits, background
        fits = np.array(within_cap(hits["document"].tolist(), per_document), bool)
        if fits.sum() >= context.choices or len(hits) < wanted:
            return hits.compress(fits | (np.arange(len(hits)) < depth)), background
        allowance().check()
        wanted *= 4


def _unread(context: SearchContext, hits: Hits) -> Hits:
    return hits[~np.isin(hits["row"], list(context.excluded))] if context.excluded else hits


def _join(context: SearchContext, query: Query, sparse: Hits | None, dense: _Nearest) -> RankedList:
    """`sparse` is `None` if BM25 did not run. Identifiers then boost nothing."""
    boosts = [] if sparse is None else identifiers.boosts(query.mentions)
    boosts = [_unread(context, each) for each in boosts]
    sparse = _NO_HITS if sparse is None else sparse
    every = np.concatenate([sparse, dense.hits, *boosts])
    passages, first = np.unique(every["passage"], return_index=True)
    keys = every.take(first)

    def column(hits: Hits, values: Scores, missing: float) -> Scores:
        filled = np.full(len(keys), missing, np.float64)
        filled[passages.searchsorted(hits["passage"])] = values
        return filled

    def scores(hits: Hits, rescore_by: Keywords | Vector | None) -> Scores:
        filled = column(hits, hits["score"], np.nan)
        if rescore_by is not None:
            filled[np.isnan(filled)] = context.view.rescore(
                rescore_by, keys["row"][np.isnan(filled)]
            )
        return filled

    # Each retriever also scores what only the other found. Rank fusion alone has no use for that.
    settings, card = context.settings, (query.embedder or context.embedder).card
    uses_scores = settings.rerank.enabled or settings.fusion.method != "rrf"
    is_rescored = uses_scores and len(sparse) and context.request.mode == "hybrid"
    bm25 = scores(sparse, query.keywords if is_rescored else None)
    cosines = scores(dense.hits, dense.vector)
    usual_bm25 = FITTED.ranking.usual_bm25 * math.sqrt(sum(word.idf for word in query.words) or 1)
    query = _with_language(context, query, sparse if len(sparse) else dense.hits)
    background = float(np.nan_to_num(card.absolute(dense.background), nan=_LONE_BACKGROUND))
    weight = dense_weight(card, query)
    query = replace(query, vector=dense.vector, background=background, dense_weight=weight)
    return RankedList.of(query, keys).assign(
        sparse_rank=column(sparse, np.arange(1.0, len(sparse) + 1), np.inf),
        dense_rank=column(dense.hits, np.arange(1.0, len(dense.hits) + 1), np.inf),
        sparse_score=bm25,
        dense_score=cosines,
        sparse_absolute=bm25 / usual_bm25,
        dense_absolute=_absolute_cosines(context, query, keys["row"].tolist(), cosines),
        identifier_boost=sum(column(each, each["score"], 0) for each in boosts),
        new_subject_boost=_new_subject_boosts(context, query, keys["row"].tolist()),
    )


def _absolute_cosines(
    context: SearchContext, query: Query, rows: list[int], cosines: Scores
) -> Scores:
    main, embedder = context.embedder, query.embedder or context.embedder
    absolute = embedder.card.absolute(cosines)
    if embedder is not main and not all(map(main.card.knows, query.languages_in_view)):
        # Two vectors that were both rotated are nearer than a rotated one and an English one.
        is_rotated = [not main.card.knows(each.language) for each in context.fetch(rows)]
        related, unrelated = FITTED.alignment.both_related, FITTED.alignment.both_unrelated
        return np.where(is_rotated, (cosines - unrelated) / (related - unrelated), absolute)
    return absolute


def _new_subject_boosts(context: SearchContext, query: Query, rows: list[int]) -> Scores:
    """Passages with the words that ask outrank those on an earlier turn's or a story's subject."""
    own = [word for word in query.words if not word.is_carried]
    if len(own) == len(query.words) or not (boost := subject_boost(query, FITTED.ranking)):
        return np.zeros(len(rows))
    held = context.view.matched_terms({term for word in own for term in word.terms}, rows)
    found = [sum(word.idf for word in own if word.terms & terms) for terms in held]
    total = sum(word.idf for word in own) or 1
    return np.array([boost * idf / total for idf in found])


def subject_boost(query: Query, numbers: Ranking) -> float:
    if names_new_subject(typed := query.question.typed):
        return numbers.new_subject_boost
    return numbers.story_question_boost if asking_sentences(typed) != typed else 0


def _with_language(context: SearchContext, query: Query, hits: Hits) -> Query:
    if query.is_language_certain:
        return query
    best = context.fetch(hits["row"][:1].tolist())
    return replace(query, language=best[0].language if best else ENGLISH)


def dense_weight(embedder: ModelCard, query: Query) -> float:
    if not embedder.knows(query.language):
        return _UNREADABLE_WEIGHT
    if query.language not in query.languages_in_view:
        return 1 / FITTED.ranking.cross_language_sparse_weight
    return FITTED.ranking.multilingual_dense_weight if embedder.multilingual else 1.0
