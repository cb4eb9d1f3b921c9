"""Understand: turns a customer's text into what the retrievers and the models look for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Literal

import regex

from twinrank.engine.protocol import Keywords, Vector, View
from twinrank.engine.stop_words import is_stop_word
from twinrank.load import allowance
from twinrank.models.base import Embedder
from twinrank.search.accents import with_accents
from twinrank.search.addresses import without_addresses
from twinrank.search.identifiers import Mention, find_mentions
from twinrank.search.language import by_stop_words, detected
from twinrank.search.long_queries import asking_sentences, key_sentences
from twinrank.search.product_name import COMMON_IDF, product_names, without_name
from twinrank.search.questions import Question
from twinrank.search.spelling import corrections_of, is_suspect
from twinrank.search.word_forms import in_known_forms
from twinrank.text.analysis import term, terms, tokens, words
from twinrank.text.dictionaries import is_real_word
from twinrank.text.languages import ENGLISH

_MOST_WORDS = 32
_MOST_CORRECTIONS = 8
_MOST_NAMES = 3
_MOST_SYNONYM_GROUPS = 32
# Letters joined to digits or by `_` are part of a code, and no code is ever corrected.
_PLAIN_WORD = regex.compile(r"(?<![\w\\/@]|\w[-.])[\p{L}\p{M}]+(?![\w\\/@]|[-. ]\d|\.\w)")

Synonyms = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Word:
    text: str
    terms: frozenset[str]
    """Its entries in the index: one for each language in the view, and its synonyms'."""
    idf: float
    in_view: bool
    """Whether some passage in the view has it."""
    is_carried: bool = False
    """Whether it comes from an earlier turn, or from the story that leads up to the question."""


@dataclass(frozen=True)
class Query:
    question: Question
    text: str
    """What the models read: spelling corrected, synonyms added, and a long text shortened."""
    words: list[Word]
    """Those that are not stop words; of a long query, the rarest."""
    keywords: Keywords
    mentions: list[Mention]
    corrections: dict[str, str]
    language: str
    is_language_certain: bool
    """If not, retrieval settles it by the language of the best hit."""
    languages_in_view: list[str]
    passages_in_view: int
    # Retrieval fills in the rest.
    embedder: Embedder | None = None
    vector: Vector | None = None
    background: float = 0.0
    """The cosine of a passage that is near the query but unlikely to answer it."""
    dense_weight: float = 1.0
    """The dense side's weight in fusion, relative to the sparse side's."""
    # And scoring this.
    intent: Literal["small_talk", "wants_human"] | None = None


def understand(question: Question, view: View, synonyms: Synonyms) -> Query:
    allowance().check()
    typed, languages = question.text, view.languages or [ENGLISH]
    language, is_certain = by_stop_words(typed, languages)
    searched = without_addresses(typed, language, view)
    analysed = _content_words(searched, language, view)
    if other := detected(searched, _known_share(searched, analysed, language), languages):
        language, is_certain = other, True
        analysed = _content_words(searched, language, view)
    if (plain := _without_product_name(typed, analysed, language, view)) != typed:
        analysed = _content_words(without_addresses(plain, language, view), language, view)
    text = key_sentences(plain, lambda word: analysed[word].idf if word in analysed else 0)

    suspects = _suspects(text, analysed, language, synonyms) if language in languages else []
    if corrections := corrections_of(suspects[:_MOST_CORRECTIONS], analysed, language, view):
        text = _PLAIN_WORD.sub(lambda run: corrections.get(run[0].casefold(), run[0]), text)
        corrected = " ".join(corrections.get(word, word) for word in analysed)
        analysed = _content_words(corrected, language, view)

    found = list(analysed.values())
    if (asked := asking_sentences(question.typed)) != typed:
        own = {corrections.get(word, word) for word in tokens(asked)}
        found = [replace(word, is_carried=word.text not in own) for word in found]
    for used, others in _synonyms_in(text, synonyms, language)[:_MOST_SYNONYM_GROUPS]:
        text += f" ({', '.join(others)})"
        added = list(_content_words(" ".join(others), language, view).values())
        found = [_widened(word, added) if word.terms & used else word for word in found]

    rarest = sorted(found, key=lambda word: -word.idf)[:_MOST_WORDS]
    pairs = _pairs(without_addresses(text, language, view), language)
    keywords = Keywords(sorted({t for word in rarest for t in word.terms}), pairs)
    if (accented := with_accents(text, keywords, view)) != text:
        text, restored = accented, detected(accented, 1, languages)
        language, is_certain = restored or language, is_certain or restored is not None
    mentions = find_mentions(typed, view)
    return Query(
        question, text, rarest, keywords, mentions, corrections,
        language, is_certain, languages, view.size,
    )  # fmt: skip


def _without_product_name(text: str, analysed: dict[str, Word], language: str, view: View) -> str:
    common = {w.text: w.terms for w in analysed.values() if w.in_view and w.idf < COMMON_IDF}
    # With no other words, the question is about the product itself.
    if common and len(common) < len(analysed):
        for name in product_names(dict(islice(common.items(), _MOST_NAMES)), view):
            text = without_name(text, name, language)
    return text


def _known_share(text: str, analysed: dict[str, Word], language: str) -> float:
    """The share of its words that are stop words, or are in the view or the dictionary."""
    written = [word for word in set(words(text)) if word.isalpha()]
    unknown = [word for word in written if word in analysed and not analysed[word].in_view]
    return 1 - sum(not is_real_word(word, language) for word in unknown) / (len(written) or 1)


def _content_words(text: str, language: str, view: View) -> dict[str, Word]:
    """The words that are not stop words, or all of them if there are no others."""
    written = dict.fromkeys(tokens(text))
    kept = [word for word in written if not is_stop_word(word, language)] or list(written)
    kept = in_known_forms(kept, language, view)
    stems = {word: {x: term(word, x) for x in view.languages or [ENGLISH]} for word in kept}
    stats = view.term_stats({stem for own in stems.values() for stem in own.values()})
    return {
        word: Word(
            word,
            frozenset(own.values()),
            max(stats[stem].idf for stem in own.values()),
            any(stats[stem].in_view for stem in own.values()),
        )
        for word, own in stems.items()
    }


def _suspects(text: str, analysed: dict[str, Word], language: str, synonyms: Synonyms) -> list[str]:
    """The words that may be misspelt."""
    # A capital inside a word marks an acronym or a name, unless the whole text is in capitals.
    runs = (run for run in _PLAIN_WORD.findall(text) if run[1:].islower() or text.isupper())
    plain = dict.fromkeys(word for run in runs for word in words(run))
    # Another language's stemmer can make a known term of a misspelt word.
    known = {w.text for w in analysed.values() if w.in_view and len(w.terms) == 1}
    unknown = [word for word in plain if word in analysed and word not in known]
    suspects = [word for word in unknown if is_suspect(word, language)]
    if suspects and synonyms:
        jargon = set(words(" ".join(phrase for group in synonyms for phrase in group)))
        return [word for word in suspects if word not in jargon]
    return suspects


def _pairs(text: str, language: str) -> list[tuple[str, str, int]]:
    """Terms that are neighbours, or have only one stop word between them."""
    kept = [
        (place, term(word, language))
        for place, word in enumerate(tokens(text))
        if not is_stop_word(word, language)
    ]
    near = ((a, b, m - n - 1) for (n, a), (m, b) in pairwise(kept) if m - n <= 2)
    return list(dict.fromkeys(near))[:_MOST_WORDS]


def _widened(word: Word, synonyms: list[Word]) -> Word:
    every = [word, *synonyms]
    return replace(
        word,
        terms=word.terms.union(*(each.terms for each in synonyms)),
        idf=max(each.idf for each in every),
        in_view=any(each.in_view for each in every),
    )


def _synonyms_in(text: str, groups: Synonyms, language: str) -> list[tuple[set[str], list[str]]]:
    """For each group that the text uses: the terms it used, and the phrases it did not."""
    spoken = f" {' '.join(terms(text, language))} " if groups else ""
    found = []
    for group in groups:
        stems = {phrase: terms(phrase, language) for phrase in group}
        used = [phrase for phrase in group if f" {' '.join(stems[phrase])} " in spoken]
        if used and (others := [phrase for phrase in group if phrase not in used]):
            found.append(({stem for phrase in used for stem in stems[phrase]}, others))
    return found
