"""Markdown's blocks, found in time and memory that follow the size of the text.

markdown-it keeps every token, makes three for each cell of a table, and reads some quotes again
and again. Here it hands each token over at once, knows only a table's rows, and has a budget.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, table
from markdown_it.token import Token

from twinrank.domain import limits
from twinrank.load import allowance

_LINE_END = re.compile(r"\r\n?|\n")
# Work is counted in characters read. Ordinary text is read two to four times.
_READINGS = 10
_LINE_COST = 32
_SPARE_WORK = 20_000


class _OutOfWork(Exception):
    pass


class _State(StateBlock):
    def __init__(self, text: str, parser: MarkdownIt, visit: Callable[[Token], None]) -> None:
        super().__init__(text, parser, {}, [])
        self.latest: Token | None = None
        self.work_left = _SPARE_WORK + _READINGS * (len(text) + _LINE_COST * self.lineMax)
        self.allowance = allowance()
        self._visit = visit

    def push(self, ttype: str, tag: str, nesting: Literal[-1, 0, 1]) -> Token:
        self.hand_over()
        self.latest = super().push(ttype, tag, nesting)
        self.tokens.clear()
        return self.latest

    def hand_over(self) -> None:
        """A rule fills its token in after pushing it, so each is visited one step late."""
        if self.latest:
            self._visit(self.latest)


def _meter(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """A rule that matches nothing, and is tried wherever the others are."""
    assert isinstance(state, _State)
    # A quote has looked through all of its lines before its first block starts.
    opens_quote = not silent and state.latest and state.latest.type == "blockquote_open"
    last = end - 1 if opens_quote else line
    state.work_left -= state.eMarks[last] - state.bMarks[line] + _LINE_COST * (last + 1 - line)
    if state.work_left < 0:
        raise _OutOfWork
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
    rules.before("table", "meter", _meter, {"alt": ["paragraph", "reference", "blockquote"]})
    return parser.enable("table") if tables else parser


_PARSERS = {tables: _parser(tables=tables) for tables in (True, False)}


def line_starts(text: str) -> list[int]:
    """Of the lines that `visit_blocks` reads, and then where the last of them ends."""
    ends = [match.end() for match in islice(_LINE_END.finditer(text), limits.MARKDOWN_LINES)]
    return [0, *ends] if len(ends) == limits.MARKDOWN_LINES else [0, *ends, len(text)]


def visit_blocks(text: str, visit: Callable[[Token], None], *, tables: bool) -> None:
    """Calls `visit` with each token, in order. The end of a list or a quote is not known yet.

    What lies past the limit on lines, or past the budget, has no blocks.
    """
    parser = _PARSERS[tables]
    state = _State(_LINE_END.sub("\n", text[: line_starts(text)[-1]]), parser, visit)
    with suppress(_OutOfWork):
        parser.block.tokenize(state, 0, state.lineMax)
    state.hand_over()
