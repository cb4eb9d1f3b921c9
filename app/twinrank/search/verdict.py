"""Whether the results answer the question, or the bot should escalate."""

from collections.abc import Sequence

from twinrank.domain.passages import StoredPassage
from twinrank.index.snapshot import Scope
from twinrank.search.question import Question
from twinrank.text.identifiers import identifier_keys
from twinrank.text.markup import indexed_text

# An article about a sibling code reads as a near-perfect answer to every model.
_UNKNOWN_CODE_DISCOUNT = 0.2


def unmatched_identifiers(question: Question, passages: Sequence[StoredPassage]) -> list[str]:
    if not question.mentions:
        return []
    held = set().union(*(identifier_keys(indexed_text(p.context, p.text)) for p in passages))
    identifiers = (mention.identifier for mention in question.mentions)
    return [each.text for each in identifiers if held.isdisjoint(each.keys)]


def discount(question: Question, leaders: Sequence[StoredPassage], scope: Scope) -> float:
    """What becomes of relevance when the question is about codes that no leading passage has.

    Excluded passages count as leading, since they were on an earlier page.
    """
    # A bare code is the subject too, whatever it looks like.
    is_bare = not any(word.text.isalpha() and len(word.text) > 3 for word in question.words)
    subjects = [each.identifier for each in question.mentions if each.is_subject or is_bare]
    unmatched = unmatched_identifiers(question, leaders)
    is_known = (
        each.text not in unmatched or any(map(scope.excludes_holder, each.keys))
        for each in subjects
    )
    return _UNKNOWN_CODE_DISCOUNT if subjects and not any(is_known) else 1.0
