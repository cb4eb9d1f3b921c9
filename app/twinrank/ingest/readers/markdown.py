"""Markdown and plain text. Front matter becomes fields, metadata and access."""

import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError

from twinrank.domain import limits
from twinrank.domain.errors import InvalidRequest
from twinrank.ingest.readers.base import File, Reading, unclear_access
from twinrank.ingest.readers.fields import document_from, resembles_access
from twinrank.text.decoding import decode
from twinrank.text.markup import plain_text

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$\n*", re.MULTILINE)
_LINE_END = re.compile(r"\r\n?")
_FIRST_HEADING = re.compile(r"\s*# +(.{1,250})")
_LEADING_KEY = re.compile(r"[ \t]*\[?([\w.-]+)(?:\]|[ \t]*[:=][ \t]*(?:[\[{].*)?)[ \t]*")
_HEAD_LINES = 30
_LONGEST_FRONT_MATTER = 512 * limits.KIB


class _DatesAsText(SafeConstructor):
    """Metadata is JSON, where a date is the text that spells it."""


_DatesAsText.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def read(file: File) -> Reading:
    front_matter, text = _split(_LINE_END.sub("\n", decode(file.data)))
    _refuse_rule_in_text(text)
    return Reading([document_from(front_matter, file.defaults(opening_heading(text), text))])


def opening_heading(text: str) -> str | None:
    heading = _FIRST_HEADING.match(text)
    return plain_text(heading[1]) if heading else None


def _split(content: str) -> tuple[dict[Any, Any], str]:
    if not (opening := _OPENING.match(content)):
        return {}, content
    closing = _CLOSING.search(content, opening.end(), _LONGEST_FRONT_MATTER)
    if closing is None:
        raise unclear_access("the front matter is never closed; end it with a line of ---")
    # YAML 1.2, so `locale: no` is Norwegian; and a key that is given twice is an error.
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _DatesAsText
    try:
        values = yaml.load(content[opening.end() : closing.start()]) or {}
    except (YAMLError, RecursionError, TypeError, ValueError) as error:
        cause = " ".join(str(getattr(error, "problem", None) or error).split())[:200]
        raise unclear_access(f"the front matter is not valid YAML ({cause})") from None
    if not isinstance(values, dict):
        raise unclear_access("the front matter is not a list of `name: value` lines")
    if any(str(key).lower() == "text" for key in values):
        raise InvalidRequest("the front matter cannot set `text`; rename that field")
    return values, content[closing.end() :]


def _refuse_rule_in_text(text: str) -> None:
    """Catch front matter that lost its first line, or is in another syntax."""
    for line in text.split("\n", _HEAD_LINES)[:_HEAD_LINES]:
        if line.lstrip().startswith(("```", "~~~")):
            return
        key = _LEADING_KEY.fullmatch(line)
        if key and key[1].islower() and resembles_access(key[1]):
            raise unclear_access(
                f"{line.strip()[:60]!r} is outside the front matter; "
                "start the file with YAML between two lines of ---"
            )
