"""`twinrank documents` and `twinrank export`."""

import json
import os
import sys
from collections.abc import Iterable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, TextIO

import typer

from twinrank.cli.connection import connect
from twinrank.cli.options import CollectionOption, JsonFlag, YesFlag, non_empty
from twinrank.cli.output import confirm, notify, print_result, print_rows
from twinrank.domain.access import Access
from twinrank.domain.documents import Document, DocumentPatch
from twinrank.domain.errors import InvalidRequest

app = typer.Typer(help="List, show, restrict and delete documents.", no_args_is_help=True)

IdArgument = Annotated[str, typer.Argument(help="The document's id.", callback=non_empty)]


@app.command("list")
def list_documents(
    collection: CollectionOption,
    limit: Annotated[int, typer.Option(min=0, help="How many documents; 0 is all.")] = 100,
    as_json: JsonFlag = False,
) -> None:
    """List documents in the order of their ids, restricted ones too."""
    with connect() as client:
        documents = client.documents(collection)
        listed = list(islice(documents, limit or None))
        has_more = next(documents, None) is not None
    rows = ((each.id, each.title, _rule(each)) for each in listed)
    print_rows({"documents": listed, "more": has_more}, ("id", "title", "access"), rows, as_json)
    if has_more:
        notify(f"These are the first {limit:,}; --limit 0 lists them all.")


@app.command()
def show(id: IdArgument, collection: CollectionOption, as_json: JsonFlag = False) -> None:
    """Show a document as it is stored, with its access rule."""
    with connect() as client:
        document = client.document(collection, id)
    fields = document.model_dump(mode="json", exclude={"text"}) | {"access": _rule(document)}
    lines = (
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in fields.items()
        if value
    )
    print_result(document, "\n".join([*lines, "", *document.text.splitlines()]), as_json)


@app.command()
def restrict(
    id: IdArgument,
    collection: CollectionOption,
    allow: Annotated[list[str] | None, typer.Option(help="A search needs one of these.")] = None,
    require: Annotated[list[str] | None, typer.Option(help="A search needs all of these.")] = None,
    deny: Annotated[list[str] | None, typer.Option(help="A search may hold none of these.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Narrow who may see a document. It never widens access.

    Each option takes one principal, and can be repeated. --require and --deny add to the
    document's lists. --allow replaces its list, and may not name anyone who is not on it.
    """
    lists = {"allow": allow, "require": require, "deny": deny}
    if not (given := {kind: principals for kind, principals in lists.items() if principals}):
        raise InvalidRequest("name a principal with --allow, --require or --deny")
    wanted = Access.checked(**given)
    with connect() as client:
        document = client.document(collection, id)
        narrowed = wanted.narrowed_by(document.access)
        if added := [each for each in allow or () if each not in (narrowed.allow or ())]:
            raise InvalidRequest(
                f"--allow {', '.join(added)} would widen the rule {_rule(document)}, so nothing "
                "was changed; to widen it, PATCH it, or load its file with --reset-access"
            )
        # A patch replaces each list that it holds, so the lists that were not given stay out.
        changed = Access.checked(**narrowed.model_dump(include=set(given)))
        document = client.patch_document(collection, id, DocumentPatch(access=changed))
    result = {"id": id, "access": document.access}
    print_result(result, f"The access rule of {id} is now {_rule(document)}", as_json)


@app.command()
def delete(
    id: IdArgument, collection: CollectionOption, yes: YesFlag = False, as_json: JsonFlag = False
) -> None:
    """Delete a document. `twinrank compact` then erases its text from the files."""
    with connect() as client:
        if not yes:
            title = client.document(collection, id).title or "untitled"
            confirm(f"Delete {id} ({title}) from {collection}?")
        client.delete_document(collection, id)
    told = f"Deleted {id} from {collection}. If a file still holds it, a load will bring it back."
    print_result({"deleted": id}, told, as_json)


def export(
    collection: CollectionOption,
    file: Annotated[Path | None, typer.Argument(help="Left out, standard output.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write every document, with its access rule, as JSON Lines that `ingest` reads back."""
    with connect() as client:
        if file is None:
            _write_lines(client.documents(collection), sys.stdout)
            return
        # The file appears only when complete, and is private because it holds restricted text.
        draft = file.with_name(f".{file.name}.part")
        private = partial(os.open, mode=0o600)
        with open(draft, "w", encoding="utf-8", opener=private) as output:
            count = _write_lines(client.documents(collection), output)
        draft.replace(file)
    result = {"documents": count, "file": str(file)}
    print_result(result, f"Wrote {count:,} documents to {file}.", as_json)


def _write_lines(documents: Iterable[Document], output: TextIO) -> int:
    count = 0
    for document in documents:
        fields = {name: value for name, value in document.model_dump().items() if value is not None}
        print(json.dumps(fields), file=output)
        count += 1
    return count


def _rule(document: Document) -> str:
    rule = document.access
    return rule.model_dump_json() if rule and rule.is_restricted else "open"
