"""One search: understand, retrieve, fuse, rerank, score, judge, select.

Evaluation, tuning and diagnosis call these same functions.
"""

from twinrank.domain.search import SearchReply
from twinrank.load import allowance
from twinrank.search.context import SearchContext
from twinrank.search.fuse import fuse
from twinrank.search.judge import judge
from twinrank.search.ranked_list import RankedList
from twinrank.search.reply import reply
from twinrank.search.rerank import rerank
from twinrank.search.retrieve import retrieve, start_vector_search
from twinrank.search.score import score
from twinrank.search.select import select
from twinrank.search.understand import understand


def search(context: SearchContext) -> SearchReply:
    candidates = find_candidates(context)
    ranked = context.in_parallel(lambda each: score(context, rank(context, each)), candidates)
    ranked = judge(context, ranked)
    return reply(context, ranked, select(context, ranked))


def find_candidates(context: SearchContext) -> list[RankedList]:
    """One list for each of the request's queries."""
    # Most queries are embedded as they were typed, so the slower retriever need not wait.
    as_typed = start_vector_search(context)
    with context.timer("analysis"):
        synonyms = context.settings.vocabulary.synonyms
        queries = [understand(each, context.view, synonyms) for each in context.questions]
    candidates = retrieve(context, queries, as_typed)
    allowance().check()  # Past its deadline a search is refused here; later, it skips the reranker.
    return candidates


def rank(context: SearchContext, candidates: RankedList) -> RankedList:
    with context.timer("fusion"):
        ranked = fuse(candidates, context.settings.fusion)
    if context.reranker and len(ranked):
        with context.timer("rerank"), context.degradation.tolerate("rerank"):
            ranked = rerank(context, ranked, context.reranker)
    return ranked.capped(context.request.per_document)
