"""`twinrank collections`."""

from typing import Annotated

import typer

from twinrank.cli.connection import connect
from twinrank.cli.options import JsonFlag, YesFlag, non_empty
from twinrank.cli.output import confirm, print_result, print_rows

app = typer.Typer(help="List and delete collections.", no_args_is_help=True)


@app.command("list")
def list_collections(as_json: JsonFlag = False) -> None:
    """List the collections that the key reaches."""
    with connect() as client:
        listed = client.collections()
    header = "name", "documents", "passages", "language", "model", "profile"
    rows = (
        (c.name, c.documents, c.passages, c.language, c.embedding_model, c.profile) for c in listed
    )
    print_rows({"collections": listed}, header, rows, as_json)


@app.command()
def delete(
    name: Annotated[str, typer.Argument(help="The collection's name.", callback=non_empty)],
    yes: YesFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Delete a collection with all its documents. Keys that name it lose it, or are revoked."""
    with connect() as client:
        if not yes:
            count = client.collection(name).documents
            confirm(f"Delete the collection {name} and its {count:,} documents?")
        client.delete_collection(name)
    print_result({"deleted": name}, f"Deleted the collection {name}.", as_json)
