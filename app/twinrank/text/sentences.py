"""Where sentences end."""

import re

SENTENCE_BREAK = re.compile(r"(?<=[^\d\s][.!?؟])\s|(?<=[。！？])")  # noqa: RUF001
_BREAK_OR_LINE = re.compile(rf"{SENTENCE_BREAK.pattern}|\n")


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Sentences and lines, without the white space around them."""
    spans, start = [], 0
    for end in (*(match.start() for match in _BREAK_OR_LINE.finditer(text)), len(text)):
        piece = text[start:end]
        if content := piece.strip():
            first = end - len(piece.lstrip())
            spans.append((first, first + len(content)))
        start = end
    return spans
