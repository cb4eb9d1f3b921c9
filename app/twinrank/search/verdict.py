"""Whether the selected hits answer each question, and if not, why."""

from collections.abc import Sequence

from twinrank.domain.search import Answer, Reason
from twinrank.search.context import SearchContext
from twinrank.search.ranked_list import Hit, RankedList
from twinrank.search.score import confidence, lacks_codes

# Of several questions' reasons, the first here is the one that a bot should act on.
_BY_URGENCY: tuple[Reason, ...] = ("wants_human", "unknown_code", "not_covered", "small_talk")


def answers_of(
    context: SearchContext, lists: Sequence[RankedList], hits: Sequence[Hit]
) -> list[Answer]:
    """The verdict is on what is returned, and not on what was found and then left out."""
    returned, answers = {hit.row for hit in hits}, []
    for ranked in lists:
        leading = ranked.head(context.choices)
        best = confidence(leading.where([row in returned for row in leading["row"].tolist()]))
        is_enough = bool(hits) and best >= context.settings.abstention.threshold
        reason = ranked.query.intent or (None if is_enough else _shortfall(context, leading))
        answers.append(
            Answer(
                query=ranked.query.question.typed,
                answerable=reason is None,
                reason=reason,
                confidence=best,
                judged=bool(leading["judged"].any()),
            )
        )
    return answers


def overall_reason(answers: Sequence[Answer]) -> Reason | None:
    reasons = {answer.reason for answer in answers}
    return None if None in reasons else next(each for each in _BY_URGENCY if each in reasons)


def _shortfall(context: SearchContext, leading: RankedList) -> Reason:
    is_unknown = not any(len(each.holders) for each in leading.query.mentions)
    return "unknown_code" if is_unknown and any(lacks_codes(context, leading)) else "not_covered"
