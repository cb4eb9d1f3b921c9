"""Completes a follow-up question from the turns before it, with no language model."""

import re
from collections.abc import Sequence

from twinrank.engine.stop_words import is_stop_word
from twinrank.text.analysis import words
from twinrank.text.identifiers import identifiers_in
from twinrank.text.languages import ENGLISH

_CONTINUATION = re.compile(
    r"\W*(?:and|also|but|or|now|(?:what|how) about|same (?:for|thing)|(?:what|even) if)\b", re.I
)
_LAST_WORDS = frozenset("again instead then too".split())
# "Is it possible to…" and "is there a way…" refer to nothing.
_EMPTY_SUBJECT = re.compile(
    r"\b(?:is it|it is|it's|would it be) (?:\w+ )?(?:possible|true|safe|necessary|ok|okay|easy)\b",
    re.I,
)
_PRONOUNS = frozenset(
    "it its they them their this that these those one ones he she him her".split()
)
_PREPOSITIONS = frozenset("at by for from in on through using via with".split())
_VERBS = frozenset("am are can could did do does is should was were will would".split())
_QUESTION_WORDS = _VERBS | frozenset("how what when where which who why".split())
_ANTECEDENT_WORDS = 3
_BARE_WORDS = 1
_TURNS_BACK = 3
_TURN_WORDS = 40
# So that a turn without spaces is not carried whole.
_TURN_CHARACTERS = 512


def is_follow_up(turn: str) -> bool:
    """Whether it refers to something that it does not itself name."""
    if continuation := _CONTINUATION.match(turn):
        turn = turn[continuation.end() :]
        # "And how much is shipping?" is a whole question, and may be on a new topic.
        if not _QUESTION_WORDS.intersection(words(turn)[:1]):
            return True
    if identifiers_in(turn):
        return False
    if _LAST_WORDS.intersection(words(turn)[-1:]):
        return True
    named = 0
    for word in words(_EMPTY_SUBJECT.sub("", turn)):
        if word in _PRONOUNS and named < _ANTECEDENT_WORDS:
            return True
        named += not is_stop_word(word, ENGLISH)
    return named <= _BARE_WORDS


def standalone(query: str, history: Sequence[str]) -> str:
    """The query, followed by the words of the turns that it refers to."""
    carried: list[str] = []
    turn = query
    for earlier in reversed(history[-_TURNS_BACK:]):
        if not is_follow_up(turn):
            break
        turn = earlier
        carried += subject_of(_without_replaced_phrase(earlier, query))
    said = set(words(query))
    new = [word for word in dict.fromkeys(carried) if not said.issuperset(words(word))]
    if identifiers_in(query):
        new = [word for word in new if not identifiers_in(word)]  # Its own code replaces theirs.
    return f"{query} ({' '.join(new)})" if new else query


def names_new_subject(turn: str) -> bool:
    """Whether it asks the earlier question again about something else, as "and on iPhone?" does."""
    written = words(turn)
    is_fragment = not _PRONOUNS.intersection(written) and not _VERBS.intersection(written)
    return is_fragment and 0 < len(subject_of(_CONTINUATION.sub("", turn, 1))) <= _ANTECEDENT_WORDS


def _without_replaced_phrase(earlier: str, query: str) -> str:
    """After "and on iPhone?", the earlier "on Android" no longer holds."""
    opening = words(_CONTINUATION.sub("", query, 1))[:1]
    if not (names_new_subject(query) and _PREPOSITIONS.intersection(opening)):
        return earlier
    phrase = rf"\b{opening[0]}(?: (?!(?:{'|'.join(sorted(_PREPOSITIONS))})\b)[\w.+#'-]+){{1,3}}"
    return re.sub(phrase, "", earlier[:_TURN_CHARACTERS], flags=re.I)


def subject_of(turn: str) -> list[str]:
    """Its first words that are neither stop words nor pronouns."""
    spaced = (word.strip(".,;:!?()\"'") for word in turn[:_TURN_CHARACTERS].split()[:_TURN_WORDS])
    return [
        word
        for word in spaced
        if not all(is_stop_word(part, ENGLISH) or part in _PRONOUNS for part in words(word))
    ]
