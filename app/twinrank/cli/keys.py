"""`twinrank keys`."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from twinrank.cli.connection import connect
from twinrank.cli.options import JsonFlag, parse_json
from twinrank.cli.output import print_json, print_result, print_rows, say
from twinrank.domain.keys import Key, KeyRequest, Role

app = typer.Typer(help="Create, list and revoke API keys.")


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context, as_json: JsonFlag = False) -> None:
    if context.invoked_subcommand is None:
        list_keys(as_json)


@app.command()
def create(
    name: str,
    collection: Annotated[
        list[str], typer.Option("--collection", "-c", help="Repeatable; '*' is all.")
    ],
    role: Annotated[Role, typer.Option(help="What it may do.")] = "search",
    principal: Annotated[list[str] | None, typer.Option(help="Always search as this.")] = None,
    delegate: Annotated[
        list[str] | None, typer.Option(help="May search as principals matching this: 'user:*'.")
    ] = None,
    filter: Annotated[str | None, typer.Option(help="JSON; limits what the key sees.")] = None,
    days: Annotated[int | None, typer.Option(min=1, max=36_500, help="Days to expiry.")] = None,
    rate_limit: Annotated[str | None, typer.Option(help="Such as 600/minute.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Create a key. Its secret is shown once."""
    request = KeyRequest(
        name=name,
        role=role,
        collections=collection,
        principals=principal,
        delegate=delegate,
        filter=parse_json("--filter", filter),
        expires_at=datetime.now(UTC) + timedelta(days=days) if days else None,
        rate_limit=rate_limit,
    )
    with connect(may_create=True) as client:
        key = client.create_key(request)
    if as_json:
        print_json(key)
    else:
        say(f"Created {key.role} key {key.id}. Keep the secret now; it is not shown again:")
        say(key.key, bold=True)


@app.command("list")
def list_keys(as_json: JsonFlag = False) -> None:
    """List the keys, without their secrets."""
    with connect() as client:
        keys = client.keys()
    header = "id", "name", "role", "collections", "searches as", "expires"
    print_rows({"keys": keys}, header, map(_row, keys), as_json)


@app.command()
def revoke(key_id: str, as_json: JsonFlag = False) -> None:
    """Revoke a key by its id."""
    with connect() as client:
        client.revoke_key(key_id)
    print_result({"revoked": key_id}, f"Revoked {key_id}.", as_json)


def _row(key: Key) -> tuple[object, ...]:
    searches_as = ", ".join(key.principals or key.delegate or ())
    expires = key.expires_at.date() if key.expires_at else ""
    return key.id, key.name, key.role, ", ".join(key.collections), searches_as, expires
