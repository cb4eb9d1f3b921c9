"""The inputs that `bench.sweep` sends. Ten times a shape's size is at or near its limit."""

import itertools
import json
import random
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from twinrank.domain import limits


class Call(NamedTuple):
    route: str
    """Below the collection, unless it starts with a slash."""
    json: dict[str, Any] | None = None
    files: dict[str, tuple[str, bytes]] | None = None


class Shape(NamedTuple):
    name: str
    size: int
    unit: str
    call: Callable[[int], Call]
    preparation: Callable[[int], Iterable[Call]] = lambda size: ()
    status: int = 200
    """Of the large size."""


_PROSE = "Order {} ships in two days, and you can return it for a refund. "
_CJK = "如果忘记密码请在登录页面重置{}然后检查邮件"
_CODES = "ORA-{0:05} 0x8007{0:04x} MAX_SIZE_{0} "
_PADDED_TABLE = "|a" * 100 + "|\n" + "|-" * 100 + "|\n" + "x\n" * 600 + "\n"


def _text(pattern: str, size: int) -> str:
    """That many bytes of the pattern, with a new number in each repeat."""
    repeats = range(size // len(pattern.format(0).encode()) + 1)
    return "".join(map(pattern.format, repeats)).encode()[:size].decode(errors="ignore")


def _upsert(texts: Iterable[str]) -> Call:
    return Call("documents", {"documents": [{"id": n, "text": t} for n, t in enumerate(texts)]})


def _document(name: str, pattern: str, opening: str = "", size: int = limits.TEXT_BYTES) -> Shape:
    def call(size: int) -> Call:
        return _upsert([opening + _text(pattern, size - len(opening))])

    return Shape(f"document: {name}", size // 10, "bytes", call)


def _file(name: str, size: int, unit: str, text: Callable[[int], str], status: int = 200) -> Shape:
    def call(size: int) -> Call:
        return Call("files", files={"file": (name, text(size).encode())})

    return Shape(f"file: {name}", size, unit, call, status=status)


def _sheet(rows: int) -> str:
    lines = (f"Where is order {n}?,It ships in {n % 9} days.,team {n % 7}\n" for n in range(rows))
    return "question,answer,team\n" + "".join(lines)


def _long_texts(count: int) -> Iterable[str]:
    """A thousand of them fill a body."""
    return (_text(f"{n}: {_PROSE}", 16_000) for n in range(count))


def _records(count: int) -> str:
    return "\n".join(json.dumps({"id": n, "text": t}) for n, t in enumerate(_long_texts(count)))


def _aliases(levels: int) -> str:
    lines = (f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(levels))
    return f"---\na0: &a0 x\n{''.join(lines)}---\nText"


def _articles(_: int) -> list[Call]:
    """Each has words of its own, or a reply would hold only one of them."""

    def article(number: int) -> str:
        words = random.Random(number).choices(_PROSE.split() + list(map(str, range(40))), k=1000)
        return " ".join([_CJK.format(number), _CODES.format(number), *words])

    return [_upsert(map(article, range(100)))]


def _query(name: str, pattern: str) -> Shape:
    def call(size: int) -> Call:
        return Call("search", {"query": _text(pattern, 3 * size)[:size]})

    return Shape(f"query: {name}", limits.QUERY_CHARACTERS // 10, "characters", call, _articles)


def _tagged(values: int) -> Iterable[Call]:
    tags = (f"tag-{n}" for n in itertools.count())
    documents = [
        {"id": n, "text": "Refunds", "metadata": {"tags": list(itertools.islice(tags, 1000))}}
        for n in range(values // 1000)
    ]
    return [Call("documents", {"documents": documents})]


def _contains(clauses: int) -> Call:
    parts = [{"tags": {"$contains": str(n)}} for n in range(clauses)]
    return Call("search", {"query": "refund", "rerank": False, "filter": {"$or": parts}})


def _budget(tokens: int) -> Call:
    body = {"query": "refund", "rerank": False, "limit": tokens // 1000, "max_tokens": tokens}
    return Call("search", body)


def _rerank(name: str, pattern: str) -> Shape:
    def call(size: int) -> Call:
        return Call("/v1/rerank", {"query": "refund", "documents": [_text(pattern, size)]})

    return Shape(f"rerank: {name}", 700_000, "bytes", call)


SHAPES = [
    _document("prose", _PROSE),
    _document("table", "| {} | Blue | 12.50 | yes | no |\n", "|a|b|c|d|e|\n|-|-|-|-|-|\n"),
    _document("padded tables", _PADDED_TABLE, size=80 * len(_PADDED_TABLE)),
    _document("nested lists", "- step {}\n  - open it\n    - close it\n"),
    _document("broken quotes", "> # {}\nlazy\n", size=500_000),
    _document("headings", "## Part {}\n", size=500_000),
    _document("tiny pages", "{}\f", size=500_000),
    _document("no spaces", "abcdefghijklmnopqrstuvwxyz"),
    _document("link openers", "[*a]({}", size=500_000),
    _document("stacked accents", "\u0301\u0316", size=500_000),
    _document("ligatures", "\ufdfa", size=500_000),
    _document("CJK", _CJK),
    _document("codes", _CODES),
    Shape("batch", limits.BATCH_DOCUMENTS // 10, "documents", lambda n: _upsert(_long_texts(n))),
    _file("records.jsonl", 320, "records", _records),
    _file("rows.csv", limits.FILE_DOCUMENTS // 10, "rows", _sheet),
    _file("too many rows.csv", 110_000, "rows", lambda n: "answer\n" + "Yes\n" * n, status=413),
    _file("aliases.md", 4, "levels", _aliases, status=422),
    _file("table.html", 2000, "rows", lambda n: "<table>" + "<tr><td>Blue<td>12.50" * n),
    _file("nested.html", 50_000, "levels", lambda n: "<div>" * n, status=413),
    _query("CJK", _CJK),
    _query("codes", _CODES),
    _query("no spaces", "abcdefghijklmnopqrstuvwxyz"),
    Shape("filter: 16 $contains", 20_000, "values", lambda _: _contains(16), _tagged),
    Shape("filter: 20,000 values", 12, "clauses", _contains, lambda _: _tagged(20_000)),
    Shape("budget", 10_000, "tokens", _budget, _articles),
    _rerank("prose", _PROSE),
    _rerank("no spaces", "abcdefghijklmnopqrstuvwxyz"),
]
