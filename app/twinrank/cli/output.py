"""Printing and prompts. Users' text is shown as it is, but without its control characters."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import typer
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from twinrank.domain.errors import InvalidRequest

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    return _CONTROL.sub("\ufffd", str(text))


def say(text: str = "", *, bold: bool = False, dim: bool = False) -> None:
    typer.secho(printable(text), bold=bold, dim=dim)


def notify(text: str) -> None:
    """For what is not part of a command's result, and so goes to standard error."""
    typer.echo(printable(text), err=True)


def confirm(question: str) -> None:
    """Return only if the user agrees."""
    if not (sys.stdin and sys.stdin.isatty()):
        raise InvalidRequest("there is no terminal to ask for confirmation on; add --yes")
    typer.confirm(printable(question), abort=True, err=True)


def complain(text: str) -> None:
    typer.secho(f"error: {printable(text)}", err=True, fg="red")


def print_json(value: object) -> None:
    typer.echo(json.dumps(to_jsonable_python(value), indent=2))


def print_result(value: object, text: str, as_json: bool) -> None:
    """Print `value` as JSON, or else `text`."""
    if as_json:
        print_json(value)
    else:
        say(text)


def print_rows(
    value: object, header: Iterable[str], rows: Iterable[Iterable[object]], as_json: bool
) -> None:
    """Print `value` as JSON, or else a table."""
    if as_json:
        print_json(value)
    else:
        print_table(header, rows)


def write_html(path: Path, template: str, report: BaseModel) -> None:
    from twinrank.quality.reports import render

    path.write_text(render(template, report), encoding="utf-8")


def print_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for name in header:
        table.add_column(Text(name), overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done. The bar shows on a terminal only."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(description, total=1)
        yield lambda done: progress.update(task, completed=done)
