"""Markdown without what its readers never see: comments, hidden HTML and authors' file paths."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it.token import Token

from twinrank.domain import limits
from twinrank.text.html_parsing import parse_html
from twinrank.text.outline import line_starts, visit_blocks
from twinrank.text.sizes import too_large
from twinrank.text.styling import hidden_nodes, is_local_path

_COMMENTS = {
    r"<!--": r"--!?>",
    r"\{\{-? ?/\*": r"\*/ ?-?\}\}",  # Go templates
    r"\{\s{0,20}/\*": r"\*/\s{0,20}\}",  # MDX
    r"\{%-? *comment\b[^%]{0,200}%\}": r"\{%-? *endcomment *-?%\}",  # Liquid and Django
    r"\{%-? *#": r"%\}",
    r"\{#-?\s": r"#\}",  # Jinja. Without the space it is a heading's anchor.
    r"\{#(?=\w[^{}\n#]{1,200}#\})": r"#\}",  # But {####-####} is a masked number.
    r"\{\{!--": r"--\}\}",  # Handlebars
    r"\{\{!": r"\}\}",
    r"<![\u2013\u2014]": r"[\u2013\u2014-]>",  # An HTML comment after a word processor.
    r"\{%-? *if false *-?%\}": r"\{%-? *(?:endif|else) *-?%\}",
    r"\{\{[<%] *comment *[>%]\}\}": r"\{\{[<%] */comment *[>%]\}\}",  # Hugo
    r"\{::comment\}": r"\{:/(?:comment)?\}",  # kramdown
    r":{3,9} ?\{\.(?:content-)?hidden\}": r"\n:::+[ \t]*(?=\r?\n|\Z)",  # Quarto
    r"\{>>": r"<<\}",  # CriticMarkup
    r"<(?<![^\n]<)script\b": r"</script>",
    r"<%(?:#|--)": r"%>",  # ERB and JSP
    r"%%(?<![^\n]%%)\s": r"%%",  # Obsidian. Within a line it may be a percent sign or a field.
    r"%%(?<!\S%%)(?=\w[^%\n ]{0,40} [^%\n]{1,500}%%)": r"%%",
}
_CODE = {
    r"\{%-? *(?:raw|highlight)\b": r"\{%-? *end(?:raw|highlight) *-?%\}",
    r"\{\{[<%] *highlight\b": r"\{\{[<%] */ *highlight *[>%]\}\}",
}
_CLOSERS = [re.compile(closer) for closer in (_COMMENTS | _CODE).values()]
_OPENERS = "|".join(f"(?P<closer{n}>{opener})" for n, opener in enumerate(_COMMENTS | _CODE))
# A link's definition that leads nowhere. Its title is the comment, and may run over lines.
_DEFINITION = r"\[(?:(?://|comment)\]:|[^\[\]]{1,999}\]:[ \t]*(?:#|<>)(?![^\s(\"']))"
_DEFINITION_REST = re.compile(
    r"(?:[^\n(\"]{0,10}\n?[ \t]{0,8}"
    r"(?:\((?:[^\n()]|\n(?![ \t]*\n))*+\)|\"(?:[^\n\"]|\n(?![ \t]*\n))*+\"))?[^\n]*"
)
_TOKEN = re.compile(
    r"(?=[\\`<{%\[!:])(?:\\[^\n]|(?P<ticks>`+)"
    rf"|{_OPENERS}|(?P<definition>{_DEFINITION})|!\[(?P<alt>[^\[\]]{{1,500}})\]"
    r"|(?P<tag><(?P<slash>/?)(?P<element>[a-zA-Z][\w-]{0,40})(?:\s[^<>]{0,2000})?/?>))"
)
# Most texts hold none of these, and are not parsed at all.
_WORTH_PARSING = re.compile(
    rf"(?=[<{{%\]!:])(?:{'|'.join(_COMMENTS)}|\]:(?:[ \t]*(?:#|<>)|(?<=//\]:)|(?<=comment\]:))"
    r"|<(?i:img|style)\b|!\[(?:~?/|\\\\|[^\[\]]{0,500}:(?:[\\/]|Users:))"
    r"|<[a-zA-Z][^<>]{0,2000}\s(?i:hidden|style|class|color))"
)
_MAY_HIDE = re.compile("hidden|style|class|color", re.IGNORECASE)
_ALT = re.compile(r"""\s(?:alt|title)\s*=\s*(?:"([^"]*)"|'([^']*)')""", re.IGNORECASE)
_JSX_STYLE = re.compile(r"style=\{\{([^{}]*)\}\}")
_TICKS_OR_GAP = re.compile(r"`+|\n(?=[ \t>]*(?:\r?\n|<!--|#{1,6} |[-*+] |\d+\. |\|))")
_LINE_PREFIX = re.compile(r"[ \t>]*(?:[-*+] |\d+\. )?")
_BLANK_REST = re.compile(r"[ \t]*(?:\r?\n|\Z)")
_BLANK_LINES = re.compile(r"(?:[ \t]*\r?\n)*+")
# In MkDocs and MDX, what is indented under one of these is Markdown and not code.
_CONTAINER = re.compile(r"!!!|\?\?\?|===|:::|<[a-zA-Z]|\{[%{]")
_OFTEN_UNCLOSED = ("div", "p", "span", "li", "img")
_NESTING = 4


@dataclass(frozen=True, order=True, slots=True)
class Cut:
    start: int
    end: int
    kind: str


def visible_markdown(text: str, omitted: set[str]) -> str:
    """The text without its unseen parts, whose kinds are added to `omitted`."""
    pieces, position = [], 0
    for cut in unseen_parts(text):
        omitted.add(cut.kind)
        start, end = cut.start, cut.end
        # A line that held nothing else goes too, or it would split a list or a table.
        indent = _line_before(text, start)
        if indent is not None and not indent.strip() and (rest := _BLANK_REST.match(text, end)):
            start, end = start - len(indent), rest.end()
            if text[max(start - 2, 0) : start] in ("", "\n\n") and (
                blank := _BLANK_LINES.match(text, end)
            ):
                end = blank.end()
        pieces.append(text[position:start])
        position = max(position, end)
    return "".join(pieces) + text[position:]


def unseen_parts(text: str) -> list[Cut]:
    """In order, and none inside another. In a code block or a code span, everything is text."""
    if not _WORTH_PARSING.search(text):
        return []
    cuts, tags = [], []
    for token, end in _tokens(text):
        if token["alt"]:
            if is_local_path(token["alt"]):
                cuts.append(Cut(*token.span("alt"), "file paths"))
        elif token["tag"]:
            tags.append(token)
            if len(tags) > limits.MARKDOWN_TAGS:
                raise too_large(f"over {limits.MARKDOWN_TAGS:,} HTML tags in one text; split it")
            cuts += [
                Cut(*alt.span(), "file paths")
                for alt in _ALT.finditer(text, *token.span())
                if token["element"].lower() == "img" and is_local_path(alt[1] or alt[2] or "")
            ]
        else:
            cuts.append(Cut(token.start(), end, "comments"))
    outermost: list[Cut] = []
    for cut in sorted([*cuts, *_hidden_html(text, tags)]):
        if not outermost or cut.start >= outermost[-1].end:
            outermost.append(cut)
        elif cut.end > outermost[-1].end:
            outermost[-1] = Cut(outermost[-1].start, cut.end, outermost[-1].kind)
    return outermost


def _tokens(text: str) -> Iterator[tuple[re.Match[str], int]]:
    """The comments, images and tags outside code, each with its end."""
    lines = line_starts(text)
    blocks = [(lines[first], lines[last]) for first, last in _code_lines(text)]
    spans = _code_span_ends(text)
    unclosed: set[int] = set()
    position = 0
    while token := _TOKEN.search(text, position):
        start, position = token.span()
        block = bisect_left(blocks, (start + 1,)) - 1
        if block >= 0 and start < blocks[block][1]:
            position = blocks[block][1]
        elif token["ticks"]:
            position = spans.get(start, position)
        elif token["definition"]:
            indent = _line_before(text, start)
            if indent is not None and _LINE_PREFIX.fullmatch(indent):
                rest = _DEFINITION_REST.match(text, position)
                position = rest.end() if rest else position
                yield token, position
            else:
                position = start + 1
        elif token["alt"] or token["tag"]:
            yield token, position
        elif token.lastgroup:
            kind = int(token.lastgroup.removeprefix("closer"))
            closer = None if kind in unclosed else _CLOSERS[kind].search(text, start + 2)
            if closer:
                position = closer.end()
                if kind < len(_COMMENTS):
                    yield token, position
            elif "comment" in token[0] or (token[0] == "<!--" and _line_before(text, start) == ""):
                # A block comment that is never closed hides the rest of the page.
                yield token, len(text)
                return
            else:
                unclosed.add(kind)


def _code_lines(text: str, nesting: int = _NESTING) -> list[tuple[int, int]]:
    found: list[tuple[int, int]] = []
    above = ""

    def visit(token: Token) -> None:
        nonlocal above
        if token.map is None:
            return
        first, last = token.map
        if token.type == "code_block" and nesting and _CONTAINER.match(above):
            found.extend((first + a, first + b) for a, b in _code_lines(token.content, nesting - 1))
        elif token.type in ("fence", "code_block"):
            found.append((first, last))
        if token.content:
            above = token.content.lstrip()

    visit_blocks(text, visit, tables=False)
    return found


def _code_span_ends(text: str) -> dict[int, int]:
    """For each run of backticks, the end of the next one as long in the same block."""
    ends: dict[int, int] = {}
    previous: dict[str, int] = {}
    for match in _TICKS_OR_GAP.finditer(text):
        if match[0] == "\n":
            # A fence right under an HTML tag is no block to the parser, and may hold any line.
            previous = {"```": previous["```"]} if "```" in previous else {}
            continue
        if match[0] in previous:
            ends[previous[match[0]]] = match.end()
        previous[match[0]] = match.start()
    return ends


def _hidden_html(text: str, tags: list[re.Match[str]]) -> Iterator[Cut]:
    """The HTML parser keeps no offsets, so it is given the tags alone, each with its number."""
    if not any(_MAY_HIDE.search(tag[0]) for tag in tags):
        return
    closers = _closing_tags(tags)
    closing = set(closers.values())
    skeleton = []
    for number, tag in enumerate(tags):
        element = tag["element"].lower()
        if number in closing:
            skeleton.append(tag[0])
        # Prose about a tag, such as <name hidden>, has no closing tag.
        elif not tag["slash"] and (number in closers or element in _OFTEN_UNCLOSED):
            attributes = _JSX_STYLE.sub(_css_style, text[tag.end("element") : tag.end()])
            attributes = attributes.replace(" className=", " class=")
            skeleton.append(f'<{element} data-tag="{number}" {attributes}')
            if number not in closers:
                skeleton.append(f"</{element}>")
            elif element == "style":
                skeleton.append(text[tag.end() : tags[closers[number]].start()])
    end = 0
    for node in hidden_nodes(parse_html("".join(skeleton)), is_fragment=True):
        number = int(node.attributes.get("data-tag") or -1) if node.is_element_node else -1
        if number < 0 or (tag := tags[number]).start() < end:
            continue
        if number in closers:
            end = tags[closers[number]].end()
        elif node.tag == "img" or tag[0].endswith("/>"):
            end = tag.end()
        else:
            gap = -1 if node.tag == "div" else text.find("\n\n", tag.end())
            end = gap if gap >= 0 else len(text)
        yield Cut(tag.start(), end, "hidden text")


def _closing_tags(tags: list[re.Match[str]]) -> dict[int, int]:
    """For each opening tag that is closed, the number of the tag that closes it."""
    closers = {}
    unclosed: dict[str, list[int]] = defaultdict(list)
    for number, tag in enumerate(tags):
        of_its_name = unclosed[tag["element"].lower()]
        if tag["slash"] and of_its_name:
            closers[of_its_name.pop()] = number
        elif not tag["slash"] and not tag[0].endswith("/>"):
            of_its_name.append(number)
    return closers


def _css_style(jsx: re.Match[str]) -> str:
    declarations = re.sub("[\"']", "", jsx[1]).replace(",", ";")
    declarations = re.sub("(?<=[a-z])(?=[A-Z])", "-", declarations)
    return f'style="{declarations}"'


def _line_before(text: str, offset: int) -> str | None:
    """The start of the line up to `offset`, or `None` if that is too long to be indentation."""
    window = text[max(offset - 40, 0) : offset]
    return window.rpartition("\n")[2] if "\n" in window or offset <= 40 else None
