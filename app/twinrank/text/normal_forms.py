"""Unicode's normal forms, in linear time."""

import unicodedata
from typing import Literal

import regex

# Sorting a run of marks takes quadratic time. No script stacks this many, so a grapheme joiner ends
# the run there, as in Unicode's Stream-Safe Text Format.
_MARKS = regex.compile(r"[\p{M}\uff9e\uff9f]{30}")


def normalize(form: Literal["NFC", "NFKC"], text: str) -> str:
    return text if text.isascii() else unicodedata.normalize(form, _MARKS.sub("\\g<0>\u034f", text))
