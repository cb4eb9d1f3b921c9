"""Where sentences end."""

import re

# It opens with a set of characters, which lets the search skip all others.
_END = re.compile(r"[.!?؟。！？\n](?:(?<=[。！？\n])|(?<=[^\d\s].)(?=\s))")  # noqa: RUF001


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Sentences and lines, without the white space around them."""
    spans, start = [], 0
    for end in (*(match.end() for match in _END.finditer(text)), len(text)):
        piece = text[start:end]
        if content := piece.strip():
            first = end - len(piece.lstrip())
            spans.append((first, first + len(content)))
        start = end
    return spans
