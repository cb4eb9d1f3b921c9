"""The block structure of a Markdown text, found in linear time and memory.

markdown-it keeps every token, makes three for each cell of a table, and rereads nested quotes.
It is adapted here to pass on each token at once, parse only a table's rows, and stop at a budget.
"""

import re
from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, table
from markdown_it.token import Token

from twinrank.domain import limits
from twinrank.load import allowance
from twinrank.text.markup import plain_text

_LINE_END = re.compile(r"\r\n?|\n")
# Work is counted in characters read. Ordinary text is read two to four times.
_MOST_PASSES = 10
_LINE_COST = 32
_BASE_BUDGET = 20_000

_LONGEST_HEADING = 200


class _BudgetExceeded(Exception):
    pass


class _State(StateBlock):
    def __init__(self, text: str, parser: MarkdownIt, visit: Callable[[Token], None]) -> None:
        super().__init__(text, parser, {}, [])
        self.latest: Token | None = None
        self.budget = _BASE_BUDGET + _MOST_PASSES * (len(text) + _LINE_COST * self.lineMax)
        self.allowance = allowance()
        self._visit = visit

    def push(self, ttype: str, tag: str, nesting: Literal[-1, 0, 1]) -> Token:
        self.flush()
        self.latest = super().push(ttype, tag, nesting)
        self.tokens.clear()
        return self.latest

    def flush(self) -> None:
        """A rule fills its token in after pushing it, so each is visited one step late."""
        if self.latest:
            self._visit(self.latest)


def _charge_budget(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Charges the work budget. It is a parser rule that matches nothing, so it always runs."""
    assert isinstance(state, _State)
    # The parser scans all lines of a quote before its first block starts.
    opens_quote = not silent and state.latest and state.latest.type == "blockquote_open"
    last = end - 1 if opens_quote else line
    state.budget -= state.eMarks[last] - state.bMarks[line] + _LINE_COST * (last + 1 - line)
    if state.budget < 0:
        raise _BudgetExceeded
    state.allowance.check()
    state.env.clear()  # It collects the definitions of links.
    return False


def _table_rows(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    if not table(state, first, end, silent=True):
        return False
    if silent:
        return True
    parent, state.parentType = state.parentType, "table"
    interruptions = state.md.block.ruler.getRules("blockquote")
    last = first + 2
    while (
        last < end
        and state.sCount[last] >= state.blkIndent
        and not state.is_code_block(last)
        and state.src[state.bMarks[last] : state.eMarks[last]].strip()
        and not any(rule(state, last, end, True) for rule in interruptions)
    ):
        last += 1
    state.push("table_open", "table", 1).map = [first, last]
    for row in (first, *range(first + 2, last)):
        state.push("tr", "tr", 0).map = [row, row + 1]
    state.push("table_close", "table", -1)
    state.parentType, state.line = parent, last
    return True


def _parser(*, tables: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark")
    rules = parser.block.ruler
    rules.at("table", _table_rows, {"alt": ["paragraph", "reference"]})
    rules.before(
        "table", "meter", _charge_budget, {"alt": ["paragraph", "reference", "blockquote"]}
    )
    return parser.enable("table") if tables else parser


_PARSERS = {tables: _parser(tables=tables) for tables in (True, False)}


def line_starts(text: str) -> list[int]:
    """The offsets of the lines that `visit_blocks` reads, and of the end of the last one."""
    ends = [match.end() for match in islice(_LINE_END.finditer(text), limits.MARKDOWN_LINES)]
    return [0, *ends] if len(ends) == limits.MARKDOWN_LINES else [0, *ends, len(text)]


def visit_blocks(text: str, visit: Callable[[Token], None], *, tables: bool) -> None:
    """Calls `visit` with each token, in order. The end of a list or a quote is not known yet.

    What lies past the limit on lines, or past the budget, has no blocks.
    """
    parser = _PARSERS[tables]
    state = _State(_LINE_END.sub("\n", text[: line_starts(text)[-1]]), parser, visit)
    with suppress(_BudgetExceeded):
        parser.block.tokenize(state, 0, state.lineMax)
    state.flush()


@dataclass(frozen=True)
class Heading:
    start: int
    end: int
    level: int
    path: tuple[str, ...]
    """The texts of the headings above it, followed by its own."""


@dataclass(frozen=True)
class Table:
    body_start: int
    end: int
    header: str


@dataclass
class Outline:
    lines: list[int]
    blocks: list[int] = field(default_factory=list)
    nested_blocks: list[int] = field(default_factory=list)
    indivisible: list[tuple[int, int]] = field(default_factory=list)
    """Table rows and code blocks."""
    paragraphs: list[tuple[int, int]] = field(default_factory=list)
    headings: list[Heading] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)

    def section_at(self, offset: int) -> tuple[str, ...]:
        index = bisect_right(self.headings, offset, key=lambda heading: heading.start)
        return self.headings[index - 1].path if index else ()

    def table_header_at(self, offset: int) -> str:
        """The header row of the table whose body holds `offset`, if there is one."""
        index = bisect_right(self.tables, offset, key=lambda table: table.body_start)
        return (
            self.tables[index - 1].header if index and offset < self.tables[index - 1].end else ""
        )


def outline_of(text: str) -> Outline:
    lines = line_starts(text)
    outline = Outline(lines)
    above: list[Heading] = []
    opened: tuple[int, int, int] | None = None

    def visit(token: Token) -> None:
        nonlocal opened
        if opened:
            start, end, level = opened
            above[:] = [heading for heading in above if heading.level < level]
            name = plain_text(token.content)[:_LONGEST_HEADING]
            above.append(Heading(start, end, level, (*(above[-1].path if above else ()), name)))
            outline.headings.append(above[-1])
            opened = None
        if token.map is None or token.type == "inline":
            return
        first_line = token.map[0]
        start, end = lines[first_line], lines[token.map[1]]
        (outline.nested_blocks if token.level else outline.blocks).append(start)
        if token.type in ("fence", "code_block", "tr"):
            outline.indivisible.append((start, end))
        elif token.type == "paragraph_open":
            outline.paragraphs.append((start, end))
        elif token.type == "table_open":
            header = plain_text(text[start : lines[first_line + 1]])
            outline.tables.append(Table(lines[first_line + 1], end, header))
        elif token.type == "heading_open" and not token.level:
            opened = start, end, int(token.tag[1])

    visit_blocks(text, visit, tables=True)
    return outline
