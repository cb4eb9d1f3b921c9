"""Splits compounds such as `Versandkosten` into their parts.

The split is the one whose parts are commonest, by geometric mean, if they are clearly commoner
than the whole (Koehn and Knight, "Empirical methods for compound splitting", 2003).
"""

from collections.abc import Iterator

from twinrank.text.accents import fold_accents
from twinrank.text.dictionaries import uses

LINKS = {
    "de": ("", "s", "n", "en", "es", "e"),
    "nl": ("", "s", "en", "e"),
    "da": ("", "s", "e"),
    "nb": ("", "s", "e"),
    "no": ("", "s", "e"),
    "sv": ("", "s"),
    "fi": ("", "n"),
}
"""The letters that may join two parts, in each language that writes its compounds as one word."""

_SHORTEST_PART = 4
_MOST_PARTS = 4
_MARGIN = 3
# A short word that is rare is more often a name or a coincidence than a part.
_USES_OF_A_SHORT_PART = 100
# Prefixes, suffixes and function words, which the word lists hold as words.
_NO_GERMAN_PARTS = """
    aber alle allen aller auch chen dass dein deine dies diese durch eine einem einen einer eines
    eins enden ender endes entgegen erin fort gegen haft hafte haften heit heraus herein hervor
    hier hinter ihre inne innen inter isch ische ischen keit lich liche lichen ling lose losen
    mein meine nach nicht nieder noch oder ohne same samen schaft schaften sein seine sich sind
    sten tion uber ueber ungen unter voll voran voraus vorbei weise weiter wider wieder wird
    zuruck zurueck zusammen
    aufs bare baren barer ellen ende samt
"""
_NO_DUTCH_PARTS = """
    achter baar bare binnen boven buiten deze door eren heden heid hier ingen inter lijk lijke
    ling loos mijn naar niet onder over rond samen schap schappen tegen terug tussen voor voort
    weer zijn
"""
_NO_PARTS = {"de": frozenset(_NO_GERMAN_PARTS.split()), "nl": frozenset(_NO_DUTCH_PARTS.split())}


def cuts(word: str, language: str) -> Iterator[tuple[str, str]]:
    """Each way to read the word as a first part, a link and a rest."""
    for at in range(_SHORTEST_PART, len(word) - _SHORTEST_PART + 1):
        for link in LINKS.get(language, ()):
            if at - len(link) >= _SHORTEST_PART and word.endswith(link, 0, at):
                yield word[: at - len(link)], word[at:]


def is_split_in_index(language: str) -> bool:
    """Whether the language has a word list to split by."""
    return language in _NO_PARTS


def compound_parts(word: str, language: str) -> tuple[str, ...]:
    """Without accents. Empty for a word that is no compound."""
    if not is_split_in_index(language) or len(word) < 2 * _SHORTEST_PART or not word.isalpha():
        return ()
    splits = list(_splits(word := fold_accents(word), language, _MOST_PARTS))
    if not splits:
        return ()
    # Of two splits the one with fewer parts wins, since short words are common by chance.
    best, product = max(splits, key=lambda split: (-len(split[0]), split[1]))
    return best if product >= (_MARGIN * uses(word, language)) ** len(best) else ()


def _splits(word: str, language: str, most: int) -> Iterator[tuple[tuple[str, ...], int]]:
    """Each split, and the product of its parts' counts."""
    for first, rest in cuts(word, language):
        if not (count := _uses_as_part(first, language, is_last=False)):
            continue
        if last := _uses_as_part(rest, language, is_last=True):
            yield (first, rest), count * last
        elif most > 2:
            for more, product in _splits(rest, language, most - 1):
                yield (first, *more), count * product


def _uses_as_part(word: str, language: str, *, is_last: bool) -> int:
    if word in _NO_PARTS[language]:
        return 0
    count = uses(word, language)
    if not (count or is_last) and len(word) > _SHORTEST_PART:
        # A verb joins by its stem, as `bestellen` does in `Bestellnummer`.
        verb = word + ("n" if word.endswith(("e", "er", "el")) else "en")
        count = 0 if verb in _NO_PARTS[language] else uses(verb, language)
    return count if len(word) > _SHORTEST_PART or count >= _USES_OF_A_SHORT_PART else 0
