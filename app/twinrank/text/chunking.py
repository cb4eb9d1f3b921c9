"""Cuts a document into passages at the strongest boundaries that its Markdown offers."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from twinrank.domain.documents import Document
from twinrank.domain.passages import PAGE_BREAK, Passage
from twinrank.load import allowance
from twinrank.text.outline import Outline, outline_of

_WORD_START = re.compile(r"(?<=\s)\S")
_SENTENCE_START = re.compile(r"(?<=[.!?؟])\s|(?<=[。！？])")  # noqa: RUF001
# A tokenizer may take any length of unknown text as one token; count it by characters then.
_LONGEST_TOKEN = 32
# A tokenizer needs hundreds of bytes per token, so long text is tokenized in windows. The margins
# make the tokens at a window's edge the same as in the whole text.
_WINDOW, _MARGIN = 32_768, 512
_FILLED_PAGE = re.compile(rf"\S[^{PAGE_BREAK}]*")
_SPARE_PAGES, _PAGE_CHARACTERS = 64, 128


class _Cut(IntEnum):
    """How good a place is to end a passage."""

    FORBIDDEN = 0
    LAST_RESORT = 1
    WORD = 2
    LINE = 3
    SENTENCE = 4
    NESTED_BLOCK = 5
    BLOCK = 6
    TITLE = 12  # less one for each level of heading below it


def context_tokens(max_tokens: int) -> int:
    """The room for title, section path and table header in front of a passage."""
    return max_tokens // 4


def _by_page(spans: Iterator[tuple[int, int]], text: str) -> Iterator[tuple[int, int]]:
    """No passage runs over the end of a page, so the page that it cites is the right one.

    But pages of a few characters each would make more passages than the text is worth.
    """
    if sum(1 for _ in _FILLED_PAGE.finditer(text)) > _SPARE_PAGES + len(text) // _PAGE_CHARACTERS:
        yield from spans
        return
    for start, end in spans:
        while (page_end := text.find(PAGE_BREAK, start, end)) >= 0:
            yield start, (start := page_end + 1)
        yield start, end


class Chunker:
    """Passages cover every character but white space, in order and without overlap."""

    def __init__(self, tokenizer: Tokenizer, max_tokens: int) -> None:
        self._tokenizer = tokenizer
        self._max_tokens = max_tokens

    def split(self, document: Document) -> list[Passage]:
        text = document.text
        outline = outline_of(text)
        repeats: Counter[str] = Counter()
        passages = []
        context, work = lru_cache(1)(self._context), allowance()
        for cut_start, cut_end in _by_page(self._spans(text, outline), text):
            work.check()
            piece = text[cut_start:cut_end]
            if not (content := piece.strip()):
                continue
            start = cut_end - len(piece.lstrip())
            repeats[content] += 1
            identity = f"{document.id}\0{repeats[content]}\0{content}"
            section = outline.section_at(start)
            passages.append(
                Passage(
                    id=hashlib.blake2b(identity.encode(), digest_size=8).hexdigest(),
                    start=start,
                    end=start + len(content),
                    section=section,
                    context=context(document.title, section, outline.table_header_at(start)),
                )
            )
        return passages

    def _spans(self, text: str, outline: Outline) -> Iterator[tuple[int, int]]:
        offsets, strengths = self._cuts(text, outline)
        token, start = 0, 0
        while len(offsets) - 1 - token > self._max_tokens:
            reach = strengths[token + 1 : token + 1 + self._max_tokens]
            # Cut at the best boundary, but avoid the first quarter so that no passage is tiny.
            skipped = self._max_tokens // 4 if reach[self._max_tokens // 4 :].any() else 0
            token += self._max_tokens - int(reach[skipped:][::-1].argmax())
            yield start, (start := int(offsets[token]))
        yield start, len(text)

    def _cuts(self, text: str, outline: Outline) -> tuple[NDArray[np.int64], NDArray[np.int8]]:
        """For each token and the end of the text: the offset and strength of a cut before it."""
        starts = self._token_starts(text)
        offsets = starts.copy()
        strengths = np.full(len(starts), _Cut.LAST_RESORT, dtype=np.int8)

        def mark(where: Iterable[int], strength: int) -> None:
            places = np.fromiter(where, np.int64)
            tokens = starts.searchsorted(places)
            offsets[tokens], strengths[tokens] = places, strength

        mark((match.start() - 1 for match in _WORD_START.finditer(text)), _Cut.WORD)
        mark(outline.lines, _Cut.LINE)
        mark((match.start() for match in _SENTENCE_START.finditer(text)), _Cut.SENTENCE)
        mark(outline.nested_blocks, _Cut.NESTED_BLOCK)
        mark(outline.blocks, _Cut.BLOCK)
        for start, end in outline.indivisible:
            first, last = starts.searchsorted([start, start + len(text[start:end].rstrip())])
            if last - first <= self._max_tokens:
                strengths[first + 1 : last] = _Cut.FORBIDDEN
        # A heading stays with what follows it, so of a run of headings the first is the cut.
        for heading in reversed(outline.headings):
            first, last = starts.searchsorted([heading.start, heading.end])
            strengths[first + 1 : last + 2] = strengths[first + 1 : last + 2].clip(
                max=_Cut.LAST_RESORT
            )
            strengths[first] = _Cut.TITLE + 1 - heading.level
        mark((match.start() for match in re.finditer(PAGE_BREAK, text)), _Cut.TITLE + 1)
        return offsets, strengths

    def _token_starts(self, text: str) -> NDArray[np.int64]:
        starts = np.concatenate([np.zeros(0, np.int64), *self._starts_by_window(text)])
        starts = np.concatenate([[0], starts[1:], [len(text)]])
        fillers = [
            np.arange(starts[gap] + _LONGEST_TOKEN, starts[gap + 1], _LONGEST_TOKEN)
            for gap in np.flatnonzero(np.diff(starts) > _LONGEST_TOKEN)
        ]
        return np.sort(np.concatenate([starts, *fillers]))

    def _starts_by_window(self, text: str) -> Iterator[NDArray[np.int64]]:
        for first in range(0, len(text), _WINDOW):
            allowance().check()
            lead, last = max(first - _MARGIN, 0), first + _WINDOW
            # The batch call releases the GIL, so a long document does not hold up searches.
            [encoding] = self._tokenizer.encode_batch(
                [text[lead : last + _MARGIN]], add_special_tokens=False
            )
            starts = np.fromiter((start for start, _ in encoding.offsets), np.int64) + lead
            yield starts[(starts >= first) & ((starts < last) | (last >= len(text)))]

    def _context(self, title: str, section: tuple[str, ...], table_header: str) -> str:
        room = context_tokens(self._max_tokens)
        header, used = self._clipped(table_header, room * 2 // 3)
        path = " > ".join(name for name in dict.fromkeys((title, *section)) if name)
        return f"{self._clipped(path, room - used)[0]}\n{header}".strip()

    def _clipped(self, text: str, most_tokens: int) -> tuple[str, int]:
        text = text[: most_tokens * _LONGEST_TOKEN]
        offsets = self._tokenizer.encode(text, add_special_tokens=False).offsets
        if len(offsets) <= most_tokens:
            return text, len(offsets)
        return text[: offsets[most_tokens][0]], most_tokens
