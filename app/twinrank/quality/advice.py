"""What an evaluation means, in plain words."""

from collections.abc import Iterator, Mapping

from twinrank.domain.evaluation import Evaluation, Outcome, Run
from twinrank.quality.statistics import interval
from twinrank.search.ranked_list import Indices, Scores

ENOUGH_GROUPS = 20

_NEGLIGIBLE = 0.02
_GOOD_SERVED = 0.85
_TOLERABLE_WRONG = 0.05
_SIDES: dict[Run, str] = {"sparse": "keyword search", "dense": "vector search"}
_CURES: dict[Outcome, str] = {
    "missed_by_both": "missed by both retrievers: the articles may lack the customers' words, so "
    "add those to them, or add synonyms to the profile",
    "lost_in_fusion": "found by a retriever but lost in fusion: raise rerank.depth, or let "
    "`twinrank tune` weigh the two sides",
    "lost_in_rerank": "shortlisted for the reranker but left out of the top five: let "
    "`twinrank tune` try another rerank.weight",
    "filtered_out": "hidden by the question's own filter or principals: check the question, and "
    "the article's metadata and access",
}


def advise(evaluation: Evaluation, ndcg: Mapping[Run, Scores], groups: Indices) -> list[str]:
    distinct = len(set(groups.tolist()))
    advice = []
    if distinct < ENOUGH_GROUPS:
        advice.append(
            f"Only {distinct} distinct questions have an answer. Label {ENOUGH_GROUPS} or more "
            "before trusting a difference between the runs."
        )
    else:
        advice += [_on_fusion(ndcg, groups), _on_reranking(ndcg, groups)]
    return [*advice, *_on_misses(evaluation), *_on_verdicts(evaluation)]


def _on_fusion(ndcg: Mapping[Run, Scores], groups: Indices) -> str:
    best = max(_SIDES, key=lambda side: float(ndcg[side].mean()))
    gain = ndcg["fused"] - ndcg[best]
    low, high = interval(gain, groups)
    figures = f"{ndcg[best].mean():.3f} alone against {ndcg['fused'].mean():.3f} fused"
    if high < _NEGLIGIBLE:
        if interval(ndcg["reranked"] - ndcg[best], groups)[0] > 0:
            return f"Fusion pays only after reranking: {_SIDES[best]} scores {figures}."
        return f"One retriever is enough here: {_SIDES[best]} scores {figures}."
    if low > 0:
        return f"Both retrievers earn their place: the better, {_SIDES[best]}, scores {figures}."
    return f"These questions cannot tell whether fusion helps: {_SIDES[best]} scores {figures}."


def _on_reranking(ndcg: Mapping[Run, Scores], groups: Indices) -> str:
    gain = ndcg["reranked"] - ndcg["fused"]
    low, high = interval(gain, groups)
    if low > 0:
        return f"Reranking adds {gain.mean():.3f} to nDCG@10; keep it."
    if high < 0:
        return f"Reranking costs {-gain.mean():.3f} of nDCG@10; run `twinrank tune`."
    return f"Reranking changes nDCG@10 by {gain.mean():+.3f}, which is within noise."


def _on_misses(evaluation: Evaluation) -> Iterator[str]:
    for outcome, cure in _CURES.items():
        if count := evaluation.outcomes.get(outcome):
            yield f"{count} {'answer was' if count == 1 else 'answers were'} {cure}."
    if broken := [each.id for each in evaluation.questions if each.broken_label]:
        yield f"Labels that do not fit the collection: {len(broken)}. The first is {broken[0]}."


def _on_verdicts(evaluation: Evaluation) -> Iterator[str]:
    if evaluation.abstention.escalated is None:
        yield (
            "Add questions that nothing answers, with `relevant: []`. Without them, wrong is lower "
            "here than customers will find it."
        )
    if (verdicts := evaluation.verdicts) is None:
        return
    questions = evaluation.questions
    if verdicts.wrong and verdicts.wrong.value > _TOLERABLE_WRONG:
        wrong = evaluation.wrong_replies
        uncovered = sum(each.ndcg is None for each in wrong)
        yield (
            f"{verdicts.wrong.value:.0%} of the answerable replies were wrong: {uncovered} to "
            f"questions that nothing answers, and {len(wrong) - uncovered} that missed the right "
            f"article. `twinrank tune --max-wrong {_TOLERABLE_WRONG}` looks for a threshold that "
            "holds that rate, and shows what it costs in served."
        )
    if verdicts.served and verdicts.served.value < _GOOD_SERVED:
        withheld = sum(each.has_right_article and not each.answerable for each in questions)
        missed = sum(each.ndcg is not None and not each.has_right_article for each in questions)
        cure = (
            "A lower abstention.threshold serves more; the curve shows what that adds to wrong."
            if withheld > missed
            else "Start with the misses, which no threshold can serve."
        )
        yield (
            f"Only {verdicts.served.value:.0%} of the questions with an answer were served: "
            f"{missed} missed the right article, and {withheld} had it but were escalated. {cure}"
        )
