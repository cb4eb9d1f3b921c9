"""A query, analysed for the passages in scope."""

from dataclasses import dataclass

from twinrank.index.snapshot import Scope
from twinrank.text.analysis import term, words
from twinrank.text.identifiers import Identifier, identifiers_in
from twinrank.text.languages import is_stop_word

_MOST_WORDS = 32
_MOST_IDENTIFIERS = 16


@dataclass(frozen=True)
class Word:
    terms: frozenset[str]
    """Its entry in the index, for each language in scope."""
    rarity: float


@dataclass(frozen=True)
class Question:
    text: str
    words: list[Word]
    """The words that carry meaning; of a long query, the rarest."""
    identifiers: list[Identifier]

    @property
    def term_weights(self) -> dict[str, float]:
        return {each: 1.0 for word in self.words for each in sorted(word.terms)}

    def coverage(self, held: set[str]) -> float:
        """The share of its words among the terms that a passage holds."""
        return sum(not word.terms.isdisjoint(held) for word in self.words) / (len(self.words) or 1)


def understand(text: str, scope: Scope) -> Question:
    languages = scope.languages
    written = list(dict.fromkeys(words(text)))
    meaningful = [
        w for w in written if not (languages and is_stop_word(w, languages[0]))
    ] or written
    analysed = []
    for word in meaningful:
        terms = frozenset(term(word, language) for language in languages)
        analysed.append(Word(terms, max(map(scope.rarity, terms), default=0.0)))
    analysed.sort(key=lambda word: -word.rarity)
    return Question(text, analysed[:_MOST_WORDS], identifiers_in(text)[:_MOST_IDENTIFIERS])
