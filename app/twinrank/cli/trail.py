"""`twinrank trail`."""

import json
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated

import typer

from twinrank.cli.connection import connect
from twinrank.cli.options import JsonFlag
from twinrank.cli.output import print_rows
from twinrank.domain.trail import TrailEntry, TrailKind, TrailQuery


def trail(
    collection: Annotated[str | None, typer.Option("--collection", "-c")] = None,
    kind: TrailKind | None = None,
    subject: Annotated[str | None, typer.Option(help="A key, document or search id.")] = None,
    since: Annotated[datetime | None, typer.Option(help="In UTC.")] = None,
    limit: Annotated[int, typer.Option(min=0, help="How many entries; 0 is all.")] = 50,
    as_json: JsonFlag = False,
) -> None:
    """Read the audit trail, newest first."""
    query = TrailQuery(
        collection=collection, kind=kind, subject=subject, since=since and since.replace(tzinfo=UTC)
    )
    with connect() as client:
        entries = list(islice(client.trail(query), limit or None))
    header = "when", "who", "what", "collection", "subject", "detail"
    print_rows({"entries": entries}, header, map(_row, entries), as_json)


def _row(entry: TrailEntry) -> tuple[str, ...]:
    when, what = f"{entry.at:%Y-%m-%d %H:%M:%S}", f"{entry.kind} {entry.action}"
    detail = json.dumps(entry.detail, ensure_ascii=False)[:200]
    return when, entry.actor, what, entry.collection or "", entry.subject, detail
