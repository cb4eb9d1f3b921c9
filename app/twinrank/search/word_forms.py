"""The forms in which the passages may have a query's words: split, joined or spelt otherwise."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

from twinrank.engine.protocol import View
from twinrank.engine.stop_words import is_stop_word
from twinrank.load import allowance
from twinrank.text.accents import other_spellings
from twinrank.text.analysis import term
from twinrank.text.compounds import LINKS, compound_parts, cuts, is_split_in_index
from twinrank.text.dictionaries import is_real_word
from twinrank.text.notation import SPACED_NUMBER

_MOST_WORDS = 64
_DIGRAPH_LANGUAGES = frozenset("da de fi nb no sv".split())


def in_known_forms(written: Sequence[str], language: str, view: View) -> list[str]:
    """The words with their other forms. One that no passage has gives way to those forms."""
    # A few keywords seldom show their language, so each of the view's is tried.
    languages = [each for each in view.languages if each in LINKS]
    opening = written[:_MOST_WORDS]
    forms = [
        _forms(word, languages, view)
        if languages and (language in LINKS or not is_real_word(word, language))
        else [word]
        for word in opening
    ]
    joined = (word for pair in pairwise(opening) for word in _joined(*pair, languages, view))
    return [*chain.from_iterable(forms), *written[_MOST_WORDS:], *joined]


def _forms(word: str, languages: list[str], view: View) -> list[str]:
    for language in languages:
        allowance().check()
        is_known = _is_known(word, language, view)
        spellings = other_spellings(word) if language in _DIGRAPH_LANGUAGES else []
        for other in () if is_known else spellings:
            if _is_known(other, language, view):
                return [other]
        if parts := _parts(word, language, view):
            return [word, *parts] if is_known else list(parts)
    return [word]


def _parts(word: str, language: str, view: View) -> Sequence[str]:
    listed = compound_parts(word, language)
    if any(_is_known(part, language, view) for part in listed):
        return listed
    if is_split_in_index(language) and _is_known(word, language, view):
        return ()
    # The passages' own words stand in for a word list.
    splits = (
        parts
        for parts in cuts(word, language)
        if all(
            _is_known(part, language, view) and not is_stop_word(part, language) for part in parts
        )
    )
    return max(splits, key=lambda parts: min(map(len, parts)), default=())


def _joined(first: str, second: str, languages: list[str], view: View) -> Iterator[str]:
    if SPACED_NUMBER.fullmatch(f"{first} {second}") and _is_known(first + second, "", view):
        yield first + second
    for language in languages:
        if not is_split_in_index(language):
            for a, b in ((first, second), (second, first)):
                compounds = (a + link + b for link in LINKS[language])
                yield from (word for word in compounds if _is_known(word, language, view))


def _is_known(word: str, language: str, view: View) -> bool:
    [stats] = view.term_stats([term(word, language)]).values()
    return stats.in_view
