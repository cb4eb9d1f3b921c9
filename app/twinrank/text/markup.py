"""Markdown reduced to the words that a reader sees."""

import html
import re
from operator import itemgetter

# Every repeat is bounded or excludes its own opener, so hostile text takes linear time.
_LINK = re.compile(
    r"!?\[([^\[\]]{0,500})\]\((?:[^()\s]|\([^()\s]*\)){0,2000}(?: \"[^\"]{0,200}\")?\)"
)
_TAG = re.compile(
    r"</?(?:a|b|br|code|div|em|i|img|li|ol|p|span|strong|su[bp]|t[dhr]|table|tbody|thead|ul)"
    r"(?:\s[^<>]{0,2000})?/?>",
    re.IGNORECASE,
)
_DECORATION = re.compile(r"^(?:#{1,6} |[|: ]*-{3}[-|: ]*$)|\*(?<!\\\*)\*{1,2}|`+", re.MULTILINE)
_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])")
_ENTITY = re.compile(r"&(?:[a-zA-Z]{2,10}|#\d{1,6}|#x[0-9a-fA-F]{1,5});")
_FIRST_GROUP = itemgetter(1)  # Python expands the template r"\1" far more slowly.


def plain_text(markdown: str) -> str:
    """Drop link targets, layout tags and decoration, and collapse white space."""
    text = _LINK.sub(_FIRST_GROUP, markdown)
    text = _TAG.sub(" ", text)
    text = _DECORATION.sub("", text)
    text = _ESCAPE.sub(_FIRST_GROUP, text)
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return " ".join(text.split())


def indexed_text(context: str, markdown: str) -> str:
    """What both retrievers see of a passage."""
    return f"{context}\n{plain_text(markdown)}".strip()
