"""Which language a query is in."""

from collections.abc import Sequence

from twinrank.engine.stop_words import is_stop_word
from twinrank.text.analysis import words
from twinrank.text.detection import detect
from twinrank.text.dictionaries import has_dictionary, is_real_word

# With more of its words known than this, a query is in one of the collection's languages.
_KNOWN_SHARE = 0.75
# The detector is unsure of any short text, and seldom gives an English one more than this.
_LIKELY = 0.4


def by_stop_words(text: str, languages: Sequence[str]) -> tuple[str, bool]:
    """The language whose stop words the text has most of, and whether no other ties with it."""
    written = set(words(text))
    counts = {each: sum(is_stop_word(word, each) for word in written) for each in languages}
    best = max(counts, key=counts.__getitem__)
    return best, list(counts.values()).count(counts[best]) == 1


def detected(text: str, known_share: float, languages: Sequence[str]) -> str | None:
    """`known_share` of its words are in the passages or the dictionary of `languages`."""
    is_known = known_share > _KNOWN_SHARE
    if is_known and len(languages) == 1:
        return None
    language, probability = detect(text)
    if is_known and language not in languages:
        return None
    written = words(text)
    if probability < _LIKELY and (known_share or any(map(str.isascii, written))):
        return None
    # Misspelt words can look like another language's.
    if text.isascii() and has_dictionary(language) and not is_known:
        real = sum(is_real_word(word, language) for word in written)
        return language if 2 * real > len(written) else None
    return language
