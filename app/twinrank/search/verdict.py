"""Whether the results answer the question, or the bot should escalate."""

from collections.abc import Sequence

from twinrank.domain.passages import StoredPassage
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


def discount(question: Question, unmatched: list[str]) -> float:
    """What becomes of relevance when the question is about codes that no leading passage has."""
    subjects = {each.identifier.text for each in question.mentions if each.is_subject}
    # A bare code is the subject too, whatever it looks like.
    if not any(word.text.isalpha() and len(word.text) > 3 for word in question.words):
        subjects = {each.identifier.text for each in question.mentions}
    return _UNKNOWN_CODE_DISCOUNT if subjects and subjects <= set(unmatched) else 1.0
