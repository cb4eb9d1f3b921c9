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
from twinrank.load import allowance
from twinrank.models.base import Embedder, ModelCard
from twinrank.search import identifiers
from twinrank.search.context import Embedding, SearchContext
from twinrank.search.degradation import Degradation
from twinrank.search.ranked_list import RankedList, Scores, within_cap
from twinrank.search.understand import Query
from twinrank.text.languages import ENGLISH

_MULTILINGUAL_WEIGHT = 0.45
_FOREIGN_WEIGHT = 0.05
# BM25 gives a usual answer about this many times the square root of the query's total IDF.
_USUAL_BM25 = 9
_NO_HITS: Hits = np.empty(0, HIT)


class _Nearest(NamedTuple):
    vector: Vector | None = None
    hits: Hits = _NO_HITS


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
    rewritten = [query.text for query in queries if query.text not in started]
    embedding = start_embedding(context.embedder, rewritten, mode, context.degradation)
    by_keywords = [_keyword_search(context, query) for query in queries]
    by_vector = _vector_search(context, embedding) | as_typed.result()
    if context.degradation.stages >= ({"sparse", "dense"} if mode == "hybrid" else {mode}):
        allowance().require_time()
        raise Unavailable(
            "retrieval failed; the server's log has the cause", code="retrieval_failed"
        )
    return [
        _join(context, query, hits, by_vector.get(query.text, _Nearest()))
        for query, hits in zip(queries, by_keywords, strict=True)
    ]


def _vector_search(context: SearchContext, embedding: Embedding | None) -> dict[str, _Nearest]:
    if embedding:
        with context.timer("dense"), context.degradation.tolerate("dense"):
            vectors = zip(embedding.texts, embedding.vectors(), strict=True)
            return {text: _Nearest(vector, _search(context, vector)) for text, vector in vectors}
    return {}


def _keyword_search(context: SearchContext, query: Query) -> Hits | None:
    if context.request.mode != "dense":
        with context.timer("sparse"), context.degradation.tolerate("sparse"):
            return _search(context, query.keywords)
    return None


def _search(context: SearchContext, query: Keywords | Vector) -> Hits:
    """Hits to the profile's depth, and past it if a few long documents crowd the rest out."""
    per_document = context.request.per_document
    depth = wanted = max(context.settings.retrieval.depth, context.choices)
    while True:
        hits = _unread(context, context.view.search(query, wanted + len(context.excluded)))[:wanted]
        if per_document is None:
            return hits
        fits = np.array(within_cap(hits["document"].tolist(), per_document), bool)
        if fits.sum() >= context.choices or len(hits) < wanted:
            return hits.compress(fits | (np.arange(len(hits)) < depth))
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
    settings, card = context.settings, context.embedder.card
    uses_scores = settings.rerank.enabled or settings.fusion.method != "rrf"
    is_rescored = uses_scores and len(sparse) and context.request.mode == "hybrid"
    bm25 = scores(sparse, query.keywords if is_rescored else None)
    cosines = scores(dense.hits, dense.vector)
    usual_bm25 = _USUAL_BM25 * math.sqrt(sum(word.idf for word in query.words) or 1)
    query = _with_language(context, query, sparse if len(sparse) else dense.hits)
    return RankedList.of(query, keys).assign(
        sparse_rank=column(sparse, np.arange(1.0, len(sparse) + 1), np.inf),
        dense_rank=column(dense.hits, np.arange(1.0, len(dense.hits) + 1), np.inf),
        sparse_score=bm25,
        dense_score=cosines,
        sparse_absolute=bm25 / usual_bm25,
        dense_absolute=(cosines - card.unrelated) / (card.related - card.unrelated),
        identifier_boost=sum(column(each, each["score"], 0) for each in boosts),
    )


def _with_language(context: SearchContext, query: Query, hits: Hits) -> Query:
    language = query.language
    if not query.is_language_certain:
        best = context.fetch(hits["row"][:1].tolist())
        language = best[0].language if best else ENGLISH
    weight = _dense_weight(context.embedder.card, language)
    return replace(query, language=language, dense_weight=weight)


def _dense_weight(embedder: ModelCard, language: str) -> float:
    if not embedder.knows(language):
        return _FOREIGN_WEIGHT
    return _MULTILINGUAL_WEIGHT if embedder.multilingual else 1.0
