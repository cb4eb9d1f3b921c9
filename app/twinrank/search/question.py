"""A query, understood against the passages in scope."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import regex

from twinrank.index.snapshot import Scope
from twinrank.search.focus import focus
from twinrank.search.identifier_rule import Mention, find_mentions
from twinrank.search.spelling import correction
from twinrank.text.analysis import term, terms, words
from twinrank.text.languages import ENGLISH, is_stop_word

_MOST_WORDS = 32
_MOST_CORRECTIONS = 8
# Letters joined to digits or by `_` are part of a code, and no code is ever corrected.
_PLAIN_WORD = regex.compile(r"(?<![\w\\/@]|\w[-.])[\p{L}\p{M}]+(?![\w\\/@]|[-. ]\d|\.\w)")


@dataclass(frozen=True)
class Word:
    text: str
    terms: frozenset[str]
    """Its entries in the index: one for each language in scope, and its synonyms'."""
    rarity: float


@dataclass(frozen=True)
class Question:
    text: str
    """What the models read: spelling mended, synonyms added, and a long text cut to its point."""
    words: list[Word]
    """The words that carry meaning; of a long query, the rarest."""
    mentions: list[Mention]
    corrections: dict[str, str]

    @property
    def term_weights(self) -> dict[str, float]:
        return {each: 1.0 for word in self.words for each in sorted(word.terms)}

    def coverage(self, held: set[str]) -> float:
        """The share of its words among the terms that a passage holds."""
        return sum(not word.terms.isdisjoint(held) for word in self.words) / (len(self.words) or 1)


class _Reader:
    """Reads a query's words in the languages of a scope."""

    def __init__(self, query: str, scope: Scope) -> None:
        self._scope = scope
        self._languages = scope.languages or [ENGLISH]
        written = set(words(query))
        self.language = max(
            self._languages, key=lambda each: sum(is_stop_word(word, each) for word in written)
        )

    def meaningful(self, text: str) -> dict[str, Word]:
        """The words but for stop words, unless there are no others."""
        written = dict.fromkeys(words(text))
        kept = [word for word in written if not is_stop_word(word, self.language)] or written
        return {word: self._analysed(word) for word in kept}

    def _analysed(self, word: str) -> Word:
        stems = frozenset(term(word, language) for language in self._languages)
        return Word(word, stems, max(map(self._scope.rarity, stems)))


def understand(query: str, scope: Scope, synonyms: Sequence[Sequence[str]]) -> Question:
    reader = _Reader(query, scope)
    analysed = reader.meaningful(query)
    text = focus(query, lambda word: analysed[word].rarity if word in analysed else 0)

    plain = dict.fromkeys(word for run in _PLAIN_WORD.findall(text) for word in words(run))
    unknown = [w for w in plain if w in analysed and not scope.has_term(analysed[w].terms)]
    if unknown and synonyms:
        jargon = set(words(" ".join(phrase for group in synonyms for phrase in group)))
        unknown = [word for word in unknown if word not in jargon]
    tried = {word: correction(word, reader.language, scope) for word in unknown[:_MOST_CORRECTIONS]}
    if corrections := {word: mended for word, mended in tried.items() if mended}:
        text = _PLAIN_WORD.sub(lambda run: corrections.get(run[0].casefold(), run[0]), text)
        analysed = reader.meaningful(" ".join(corrections.get(word, word) for word in analysed))

    found = list(analysed.values())
    for used, others in _synonyms_in(text, synonyms, reader.language):
        text += f" ({', '.join(others)})"
        added = [word.terms for word in reader.meaningful(" ".join(others)).values()]
        found = [replace(w, terms=w.terms.union(*added)) if w.terms & used else w for w in found]

    rarest = sorted(found, key=lambda word: -word.rarity)[:_MOST_WORDS]
    return Question(text, rarest, find_mentions(query, scope), corrections)


def _synonyms_in(
    text: str, groups: Sequence[Sequence[str]], language: str
) -> list[tuple[set[str], list[str]]]:
    """For each group that the text uses: the terms it used, and the phrases it did not."""
    spoken = f" {' '.join(terms(text, language))} " if groups else ""
    found = []
    for group in groups:
        stems = {phrase: terms(phrase, language) for phrase in group}
        used = [phrase for phrase in group if f" {' '.join(stems[phrase])} " in spoken]
        if used and (others := [phrase for phrase in group if phrase not in used]):
            found.append(({stem for phrase in used for stem in stems[phrase]}, others))
    return found
