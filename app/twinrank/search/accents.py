"""Puts back the accents that a query was typed without, since the models need them."""

import re

from twinrank.engine.protocol import Keywords, View
from twinrank.text.accents import unaccented_spellings
from twinrank.text.analysis import words
from twinrank.text.dictionaries import dictionary
from twinrank.text.languages import ENGLISH
from twinrank.text.markup import indexed_text

_WORD = re.compile(r"(?<![\w\\/@.-])[A-Za-z]+(?![\w\\/@]|[-.]\w)")


def with_accents(text: str, keywords: Keywords, view: View) -> str:
    """Spells its words as the best passage by BM25 does, unless they are right as they are."""
    if not text.isascii() or set(view.languages) <= {ENGLISH}:
        return text
    best = view.fetch(view.search(keywords, 1)["row"].tolist())
    if not best or best[0].language == ENGLISH:
        return text
    written = words(indexed_text(best[0].context, best[0].text))
    accented = {bare: word for word in reversed(written) for bare in unaccented_spellings(word)}
    listed = dictionary(best[0].language) or ()

    def restored(typed: re.Match[str]) -> str:
        if (word := typed[0].lower()) not in accented or word in written or word in listed:
            return typed[0]
        return accented[word].capitalize() if typed[0].istitle() else accented[word]

    return _WORD.sub(restored, text)
