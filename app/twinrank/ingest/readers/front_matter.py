"""Front matter in YAML, TOML or JSON, and markers that were meant for it but lie in the text."""

import json
import re
import tomllib
from itertools import chain
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from twinrank.domain import limits
from twinrank.domain.access import RULE_KINDS
from twinrank.domain.errors import InvalidRequest
from twinrank.domain.metadata import instant
from twinrank.ingest.readers.base import unclear_access
from twinrank.ingest.readers.markers import cascades, find_markers, kind_of, names_insiders
from twinrank.text.decoding import decode
from twinrank.text.json_lines import parse_json

_OPENING = re.compile(r"\s*(---|\+\+\+|;;;)(yaml|toml|json)?[ \t]*\r?\n")
_SYNTAX = {"---": "yaml", "+++": "toml", ";;;": "json"}
_CLOSING = {
    mark: re.compile(rf"^(?:{pattern})[ \t]*$\n*", re.MULTILINE)
    for mark, pattern in {"---": r"---|\.\.\.", "+++": r"\+\+\+", ";;;": ";;;"}.items()
}
_JSON_OPENING = re.compile(r'\s*(?=\{\s*")')
_AFTER_JSON = re.compile(r"[ \t]*\n++(?!\s*(?:\{\s*\"|\Z))")
_LINE_END = re.compile(r"\r\n?")
_LONGEST_FRONT_MATTER = 512 * limits.KIB
_ALIAS_GROWTH = 4
# tomllib takes quadratic time over the parts of a dotted key.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){64}""")
# The YAML library raises these too, for example for a value that does not fit its tag.
_PARSER_ERRORS = (AssertionError, LookupError, OverflowError, RecursionError, TypeError, ValueError)

_HEAD_LINES = 30
_LONGEST_LINE = 500
_CODE_OPENINGS = ("```", "~~~", "<pre", "{{< code", "{{< highlight", "{% highlight", "{% raw")
_DELIMITER = re.compile(r"-{2,}|\+{3}|;{3}|[{}]|<!--")
_NAMED_VALUE = re.compile(
    r"""(?:<!-- ?|\{ ?)?(?:\[(?P<table>[\w.-]+)\]|["'*]{0,2}(?P<name>[\w.-]+(?: [\w-]+)?)"""
    r"""["'*]{0,2} ?[:=]\*{0,2} ?(?P<value>.*?),? ?(?:-->)?)"""
)
_PRINCIPALS = re.compile(r"\{.*|\[[^\]]*\]?|(?:- )?[a-z]+:[\w@.-]+(?:[,;] ?\S+)*")

_SECTION_PAGE = re.compile(r"(?:^|[/\\])_index(?:\.[\w-]+)?\.(?:md|markdown|html?)$", re.IGNORECASE)


class _Constructor(SafeConstructor):
    def construct_document(self, node: Node) -> Any:
        """Aliases of aliases can stand for billions of values, so they are counted first."""
        room, waiting = limits.METADATA_BYTES + _ALIAS_GROWTH * node.end_mark.index, [node]
        while waiting:
            each = waiting.pop()
            room -= len(each.value)
            if room < 0:
                raise ValueError("its aliases repeat too much; write the values out")
            if not isinstance(each, ScalarNode):
                waiting += chain(*each.value) if isinstance(each, MappingNode) else each.value
        return super().construct_document(node)


# Metadata is JSON, where a date is the text that spells it.
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def opens_front_matter(content: str) -> bool:
    return bool(_OPENING.match(content))


def split_front_matter(content: str) -> tuple[dict[Any, Any], str]:
    """A file's front matter, and the text after it."""
    content = _LINE_END.sub("\n", content)
    if opening := _OPENING.match(content):
        mark = opening[1]
        closing = _CLOSING[mark].search(content, opening.end(), _LONGEST_FRONT_MATTER)
        if closing is None:
            limit = f"{_LONGEST_FRONT_MATTER // limits.KIB} KiB"
            raise unclear_access(
                f"the front matter is never closed, or over {limit}; end it with a line of {mark}"
            )
        source, end = content[opening.end() : closing.start()], closing.end()
        values = _parsed(opening[2] or _SYNTAX[mark], source)
    elif end := _end_of_json(content):
        values = _parsed("json", content[:end])
    else:
        return {}, content
    if any(str(key).lower() == "text" for key in values):
        raise InvalidRequest("the front matter cannot set `text`; rename that field")
    return values, content[end:]


def page_markers(front_matter: dict[Any, Any], text: str) -> dict[str, Any]:
    """A page's markers outside its named fields: a future date, or lines in its text."""
    # Hugo and Jekyll hold back a page that is dated in the future.
    dated = str(front_matter.get("date"))
    return ({"published_at": dated} if instant(dated) else {}) | markers_in_text(text)


def markers_in_text(text: str) -> dict[str, Any]:
    """The markers among a text's first lines. A rule there is refused.

    They come from front matter that lost a line or follows something else, or from a header
    without delimiters, as Pelican and MultiMarkdown have. Prose has such lines too, so outside
    a header only those count that no sentence would hold.
    """
    head = [line[:_LONGEST_LINE] for line in text.lstrip().split("\n", _HEAD_LINES)[:_HEAD_LINES]]
    lines = [" ".join(line.split()) for line in head]
    markers: dict[str, Any] = {}
    in_header = True
    for number, line in enumerate(lines):
        if line.startswith(_CODE_OPENINGS):
            break
        if not (named := _NAMED_VALUE.fullmatch(line)):
            is_nested = in_header and bool(line) and head[number].startswith((" ", "- "))
            in_header = is_nested or bool(_DELIMITER.fullmatch(line))
            continue
        name, value = named["table"] or named["name"], (named["value"] or "").strip("\"'")
        following = next(filter(None, lines[number + 1 :]), "")
        if _is_rule(name, value, following):
            raise unclear_access(
                f"{line[:60]!r} is outside the front matter; "
                "start the file with YAML between two lines of ---"
            )
        is_setting = name.islower() and not head[number].startswith((" ", "\t"))
        if _is_marker(name, value, in_header, is_setting):
            markers[name] = value
    return markers


def _is_rule(name: str, value: str, following: str) -> bool:
    if kind_of(name) != "rule":
        return False
    if name.islower() and " " not in name and value[:1] in ("", "[", "{"):
        return True
    # With a capital it may be a label in prose, such as "Permissions:" above some steps.
    value = value or following.removeprefix("- ")
    return bool(
        re.match(rf"\W{{0,2}}(?:{'|'.join(RULE_KINDS)})\W? ?[:=]", value, re.IGNORECASE)
        or _PRINCIPALS.fullmatch(value)
        or _is_audience(value)
    )


def _is_marker(name: str, value: str, in_header: bool, is_setting: bool) -> bool:
    match kind_of(name):
        case None | "rule" | "requirement" | "container":
            return False
        case "visibility" | "audience":
            return _is_audience(value) or (in_header and value.lower() in ("hidden", "unlisted"))
        case "state" | "robots":
            return in_header
        case "valid_from" | "valid_until" | "publication_date":
            return in_header and instant(value) is not None
    return (in_header or is_setting) and value.lower() in ("true", "false", "yes", "no")


def _is_audience(value: str) -> bool:
    return len(value.split()) <= 3 and names_insiders(value)


def _end_of_json(content: str) -> int:
    """Where a JSON object that stands above some text ends, as in Hugo; or 0 if none does."""
    if not (opening := _JSON_OPENING.match(content)):
        return 0
    try:
        _, end = json.JSONDecoder().raw_decode(content[:_LONGEST_FRONT_MATTER], opening.end())
    except (ValueError, RecursionError) as error:
        # A log may start with a brace too, but not with one alone on its line.
        if content[opening.end() :].partition("\n")[0].strip() == "{":
            raise _invalid("json", error) from None
        return 0
    after = _AFTER_JSON.match(content, end)
    return after.end() if after else 0


def _parsed(syntax: str, source: str) -> dict[Any, Any]:
    try:
        if syntax == "toml":
            if _DEEP_KEY.search(source):
                raise ValueError("a key has too many dots")
            values = json.loads(
                json.dumps(tomllib.loads(source), default=lambda date: date.isoformat())
            )
        elif syntax == "json":
            values = parse_json(source if source.lstrip().startswith("{") else f"{{{source}}}")
        else:
            # YAML 1.2, so `locale: no` is Norwegian; and a key that is given twice is an error.
            yaml = YAML(typ="safe", pure=True)
            yaml.Constructor = _Constructor
            yaml.composer.warn_double_anchors = False  # The warning would quote it in the log.
            values = yaml.load(source) or {}
    except (*_PARSER_ERRORS, YAMLError, InvalidRequest) as error:
        raise _invalid(syntax, error) from None
    if not isinstance(values, dict):
        raise unclear_access("the front matter is not a list of `name: value` lines")
    return values


def _invalid(syntax: str, error: Exception) -> InvalidRequest:
    cause = getattr(error, "problem", None) or error.__context__ or error
    return unclear_access(
        f"the front matter is not valid {syntax.upper()} ({' '.join(str(cause).split())[:200]})"
    )


def may_cascade(name: str, data: bytes) -> bool:
    return bool(_SECTION_PAGE.search(name)) and b"cascade" in data.replace(b"\0", b"").lower()


def cascaded_reason(name: str, data: bytes, date_order: str | None = None) -> str | None:
    """Why the files in this file's folder, and below it, are not for readers. It never raises.

    A `target` that narrows the cascade to some pages is not followed: all are withheld.
    """
    if not may_cascade(name, data):
        return None
    try:
        front_matter, _ = split_front_matter(decode(data))
    except InvalidRequest:
        return f"the cascade in {name} cannot be read"
    for values in cascades(front_matter):
        markers = find_markers(values, page_markers(values, ""), date_order=date_order)
        if markers.withheld:
            return f"by the cascade in {name}, {markers.withheld}"
        if limits := [*markers.rules, *markers.audiences]:
            return f"the cascade in {name} limits who may read it ({limits[0]})"
        if markers.date_error:
            return f"the cascade in {name} has a date that cannot be read"
        if markers.starts_later:
            return f"the cascade in {name} holds it back until {markers.validity['valid_from']}"
    return None
