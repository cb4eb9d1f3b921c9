"""Judge: where the verdict is in doubt, a language model chooses among the leading passages."""

import numpy as np

from twinrank.load import allowance
from twinrank.models.chat import ChatModel
from twinrank.search.context import SearchContext
from twinrank.search.judge_prompt import INSTRUCTIONS, Prompt
from twinrank.search.ranked_list import RankedList
from twinrank.search.score import confidence

# The share of the room for searches past which a search does without the judge.
_MOST_PRESSURE = 1 / 2
# The rest of a search's time is left for answering without the judge.
_SHARE_OF_DEADLINE = 0.8
# Low enough that a declined passage stays under the threshold when several queries agree on it.
_DECLINED_SHARE = 0.25


def judge(context: SearchContext, lists: list[RankedList]) -> list[RankedList]:
    """Takes scored lists, and makes at most one call for all of them."""
    if context.judge is None:
        return lists
    band, threshold = context.settings.judge, context.settings.abstention.threshold
    doubtful = [ranked for ranked in lists if band.low < confidence(ranked) <= band.high]
    if not doubtful:
        return lists
    choices: dict[RankedList, list[int]] = {}
    with context.judge.turn() as may_call:
        if not may_call or allowance().pressure > _MOST_PRESSURE:
            context.degradation.stages.add("judge")
            return lists
        with context.timer("judge"), context.degradation.tolerate("judge"):
            choices = dict(zip(doubtful, _ask(context, context.judge, doubtful), strict=True))
    return [_decided(each, choices[each], threshold) if each in choices else each for each in lists]


def _ask(context: SearchContext, model: ChatModel, lists: list[RankedList]) -> list[list[int]]:
    prompt = Prompt(context, lists)
    timeout = context.settings.judge.timeout_seconds
    seconds = min(timeout, _SHARE_OF_DEADLINE * allowance().remaining())
    return prompt.chosen_rows(model.complete(INSTRUCTIONS, prompt.data, prompt.schema, seconds))


def _decided(ranked: RankedList, chosen: list[int], threshold: float) -> RankedList:
    """The chosen rows first, with scores from the threshold up. The others' fall below it."""
    rows = ranked["row"].tolist()
    first = [rows.index(row) for row in chosen]
    ordered = ranked.take(np.array(list(dict.fromkeys([*first, *range(len(rows))]))))
    scores = ordered["score"] * threshold * _DECLINED_SHARE
    # Highest first, since merging several queries' hits goes by score.
    lifts = np.sort(ordered["score"][: len(chosen)])[::-1]
    scores[: len(chosen)] = threshold + (1 - threshold) * lifts
    return ordered.assign(score=scores, judged=True)
