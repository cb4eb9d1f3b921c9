"""Recognises copies and versions of a text, from hashes that do not quote it.

A fingerprint is a bottom-k sketch of the text's word pairs (Broder, "On the resemblance and
containment of documents", 1997). Fingerprints are stored, so their hashes must never change.
"""

import heapq
import re
import zlib
from bisect import bisect
from dataclasses import dataclass
from typing import TypeAlias

from twinrank.text.analysis import words
from twinrank.text.likeness import word_pairs
from twinrank.text.markup import plain_text

Fingerprint: TypeAlias = tuple[int, ...]

ENOUGH_HASHES = 12
"""With fewer, two texts may share them all by chance."""

_SIZE = 64
_LONGEST_TEXT = 200_000
_DUPLICATE_RESEMBLANCE, _COPY_RESEMBLANCE = 0.9, 0.75
_REVISION_RESEMBLANCE, _VERSION_RESEMBLANCE = 0.6, 0.4
_CONTAINED = 0.9

# Such as `pay (1)`, `Copy of pay`, `pay_v2-final`, `pay.de` and `pay.pdf`.
_COPY_MARK = re.compile(
    r"^copy of |(?:\s?\(\d{1,3}\)|\.[a-z]{2,4}(?:-[a-z]{2})?|[ _.-]{1,3}"
    r"(?:copy(?: \d{1,3})?|kopie|copie|copia|v\d{1,3}|final|new|old|backup|updated|revised))$"
)


def short_hash(text: str) -> int:
    return zlib.crc32(text.encode())


def fingerprint(text: str) -> Fingerprint:
    pairs = word_pairs(words(plain_text(text[:_LONGEST_TEXT])))
    return tuple(heapq.nsmallest(_SIZE, {short_hash(" ".join(pair)) for pair in pairs}))


def base_name(document_id: str) -> str:
    """The last part of an id, without what people add to the name of a copy."""
    name, mark, row = document_id.rpartition("/")[2].casefold().partition("#")
    while (shorter := _COPY_MARK.sub("", name)) and shorter != name:
        name = shorter
    return name + mark + row


@dataclass(frozen=True)
class Overlap:
    """The hash counts of a new and an old text, within the range that both sketches cover."""

    shared: int
    new: int
    old: int

    @classmethod
    def of(cls, new: Fingerprint, old: Fingerprint) -> "Overlap":
        limit = min((each[-1] for each in (new, old) if len(each) == _SIZE), default=1 << 32)
        return cls(len(set(new).intersection(old)), bisect(new, limit), bisect(old, limit))

    @property
    def resemblance(self) -> float:
        """An estimate of Jaccard's similarity."""
        return self.shared / (self.new + self.old - self.shared) if self.shared else 0.0

    @property
    def is_duplicate(self) -> bool:
        return self.resemblance >= _DUPLICATE_RESEMBLANCE

    @property
    def is_copy(self) -> bool:
        """The new text is nearly the old one, or has nearly all of it."""
        return self.resemblance >= _COPY_RESEMBLANCE or self._covers(self.old)

    @property
    def is_derived(self) -> bool:
        """The new text is a copy, a revision or an excerpt, with no other sign needed."""
        is_excerpt = self.new >= ENOUGH_HASHES and self._covers(self.new)
        return self.is_copy or is_excerpt or self.resemblance >= _REVISION_RESEMBLANCE

    @property
    def may_be_version(self) -> bool:
        """A weaker test, for texts that something else already links, such as their titles."""
        return self.resemblance >= _VERSION_RESEMBLANCE or self._covers(min(self.new, self.old))

    def _covers(self, hashes: int) -> bool:
        is_significant = hashes >= ENOUGH_HASHES or self.resemblance >= 0.5
        return is_significant and self.shared >= _CONTAINED * hashes
