"""Markdown and plain text. Front matter becomes fields, metadata and access."""

import re

from twinrank.domain.files import suffix_of
from twinrank.ingest.readers.base import File, Reading
from twinrank.ingest.readers.fields import add_document
from twinrank.ingest.readers.front_matter import page_markers, split_front_matter
from twinrank.text.comments import visible_markdown
from twinrank.text.decoding import decode
from twinrank.text.markup import plain_text

_FIRST_HEADING = re.compile(r"\s*# +(.{1,250})")


def read(file: File) -> Reading:
    reading = Reading([])
    front_matter, text = split_front_matter(decode(file.data))
    unstored = page_markers(front_matter, text)
    # Plain text has no comments: whoever opens the file sees all of it.
    if suffix_of(file.name) != ".txt":
        text = visible_markdown(text, reading.omitted)
    add_document(reading, file, front_matter, file.defaults(opening_heading(text), text), unstored)
    return reading


def opening_heading(text: str) -> str | None:
    heading = _FIRST_HEADING.match(text)
    return plain_text(heading[1]) if heading else None
