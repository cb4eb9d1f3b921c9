"""A query, understood against the passages in scope."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import regex

from twinrank.index.bm25 import Keywords
from twinrank.index.snapshot import Scope
from twinrank.load import allowance
from twinrank.search.focus import focus
from twinrank.search.identifier_rule import Mention, find_mentions
from twinrank.search.spelling import correction, is_suspect
from twinrank.text.analysis import term, terms, words
from twinrank.text.languages import ENGLISH, is_stop_word

_USUAL_SCORE = 9
_MOST_WORDS = 32
_MOST_CORRECTIONS = 8
_MOST_SYNONYM_GROUPS = 32
# Letters joined to digits or by `_` are part of a code, and no code is ever corrected.
_PLAIN_WORD = regex.compile(r"(?<![\w\\/@]|\w[-.])[\p{L}\p{M}]+(?![\w\\/@]|[-. ]\d|\.\w)")


@dataclass(frozen=True)
class Word:
    text: str
    terms: frozenset[str]
    """Its entries in the index: one for each language in scope, and its synonyms'."""
    idf: float


@dataclass(frozen=True)
class Question:
    text: str
    """What the models read: spelling mended, synonyms added, and a long text cut to its point."""
    words: list[Word]
    """The words that carry meaning; of a long query, the rarest."""
    mentions: list[Mention]
    corrections: dict[str, str]
    keywords: Keywords
    language: str | None
    """`None` where its stop words do not tell the languages in scope apart."""

    @property
    def usual_score(self) -> float:
        """About what BM25 gives an answer. It grows with the query, but more slowly."""
        return _USUAL_SCORE * math.sqrt(sum(word.idf for word in self.words) or 1)

    def coverage(self, held: set[str]) -> float:
        """The share of its words among the terms that a passage holds."""
        return sum(not word.terms.isdisjoint(held) for word in self.words) / (len(self.words) or 1)


class _Reader:
    """Reads a query's words in the languages of a scope."""

    def __init__(self, query: str, scope: Scope) -> None:
        self._scope = scope
        self._languages = scope.languages or [ENGLISH]
        written = set(words(query))
        hits = {x: sum(is_stop_word(word, x) for word in written) for x in self._languages}
        self.language = max(hits, key=hits.__getitem__)
        self.is_sure = list(hits.values()).count(hits[self.language]) == 1

    def meaningful(self, text: str) -> dict[str, Word]:
        """The words but for stop words, unless there are no others."""
        written = dict.fromkeys(words(text))
        kept = [word for word in written if not is_stop_word(word, self.language)] or written
        return {word: self._analysed(word) for word in kept}

    def pairs(self, text: str) -> list[tuple[str, str, int]]:
        """Terms that are neighbours, or have only one stop word between them."""
        language = self.language
        kept = [
            (n, term(w, language))
            for n, w in enumerate(words(text))
            if not is_stop_word(w, language)
        ]
        near = ((a, b, m - n - 1) for (n, a), (m, b) in pairwise(kept) if m - n <= 2)
        return list(dict.fromkeys(near))[:_MOST_WORDS]

    def _analysed(self, word: str) -> Word:
        allowance().check()
        stems = frozenset(term(word, language) for language in self._languages)
        return Word(word, stems, max(map(self._scope.idf, stems)))


def understand(query: str, scope: Scope, synonyms: Sequence[Sequence[str]]) -> Question:
    allowance().check()
    reader = _Reader(query, scope)
    analysed = reader.meaningful(query)
    text = focus(query, lambda word: analysed[word].idf if word in analysed else 0)

    # A capital inside a word marks an acronym or a name, unless the customer is shouting.
    runs = (run for run in _PLAIN_WORD.findall(text) if run[1:].islower() or text.isupper())
    plain = dict.fromkeys(word for run in runs for word in words(run))
    unknown = [w for w in plain if w in analysed and is_suspect(w, reader.language, scope)]
    if unknown and synonyms:
        jargon = set(words(" ".join(phrase for group in synonyms for phrase in group)))
        unknown = [word for word in unknown if word not in jargon]
    tried = {word: correction(word, reader.language, scope) for word in unknown[:_MOST_CORRECTIONS]}
    if corrections := {word: mended for word, mended in tried.items() if mended}:
        text = _PLAIN_WORD.sub(lambda run: corrections.get(run[0].casefold(), run[0]), text)
        analysed = reader.meaningful(" ".join(corrections.get(word, word) for word in analysed))

    found = list(analysed.values())
    for used, others in _synonyms_in(text, synonyms, reader.language)[:_MOST_SYNONYM_GROUPS]:
        text += f" ({', '.join(others)})"
        added = [word.terms for word in reader.meaningful(" ".join(others)).values()]
        found = [replace(w, terms=w.terms.union(*added)) if w.terms & used else w for w in found]

    rarest = sorted(found, key=lambda word: -word.idf)[:_MOST_WORDS]
    keywords = Keywords(sorted({t for word in rarest for t in word.terms}), reader.pairs(text))
    language = reader.language if reader.is_sure else None
    return Question(text, rarest, find_mentions(query, scope), corrections, keywords, language)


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
