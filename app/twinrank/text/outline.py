"""The block structure of a Markdown text, as character offsets."""

from bisect import bisect_right
from dataclasses import dataclass, field

from markdown_it.token import Token

from twinrank.text.blocks import line_starts, visit_blocks
from twinrank.text.markup import plain_text

_LONGEST_HEADING = 200


@dataclass(frozen=True)
class Heading:
    start: int
    end: int
    level: int
    path: tuple[str, ...]
    """Its text, after that of the headings above it."""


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
