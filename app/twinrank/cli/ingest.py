"""`twinrank ingest`."""

import os
import sys
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

import typer

from twinrank.cli.connection import connect
from twinrank.cli.options import CollectionOption, JsonFlag, parse_json
from twinrank.cli.output import complain, print_json, printable, progress_bar, say
from twinrank.client import Client
from twinrank.client.folders import Folder, list_folder
from twinrank.client.loading import Plan
from twinrank.domain import limits
from twinrank.domain.access import Access
from twinrank.domain.collections import CollectionRequest
from twinrank.domain.errors import InvalidRequest, NotFound
from twinrank.domain.files import PruneRequest, PruneResult, ReadOptions

_SAMPLE_FILES = 60


def _option(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help)


def ingest(
    paths: Annotated[list[Path], typer.Argument(exists=True, help="Files and folders.")],
    collection: CollectionOption,
    sync: Annotated[bool, _option("Also delete what the folder no longer has.", "--sync")] = False,
    dry_run: Annotated[bool, _option("Show the plan, and change nothing.", "--dry-run")] = False,
    yes: Annotated[bool, _option("Confirm a large deletion.", "--yes", "-y")] = False,
    source: Annotated[str | None, _option("A name for the folder, in place of its path.")] = None,
    metadata: Annotated[str | None, _option("JSON, for every document.")] = None,
    access: Annotated[str | None, _option('JSON, such as {"allow": ["group:staff"]}.')] = None,
    folder_fields: Annotated[str | None, _option("Metadata from folders: locale/product.")] = None,
    folder_access: Annotated[list[str] | None, _option("FOLDER=JSON; repeatable.")] = None,
    id_column: str | None = None,
    title_column: str | None = None,
    text_column: str | None = None,
    url_column: str | None = None,
    date_order: Annotated[Literal["dmy", "mdy"] | None, _option("For 01/02/2026.")] = None,
    language: Annotated[str | None, _option("For a new collection; else detected.")] = None,
    model: Annotated[str | None, _option("A new collection's embedding model.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Load documents, sheets and exports, creating the collection if need be."""
    columns = {"id": id_column, "title": title_column, "text": text_column, "url": url_column}
    base = ReadOptions.checked(
        metadata=parse_json("--metadata", metadata) or {},
        access=parse_json("--access", access),
        columns={field: name for field, name in columns.items() if name},
        date_order=date_order,
    )
    folders = _folders(paths, source, sync=sync)
    options_for = _by_folder(base, folder_fields, folder_access or [], folders)
    pruned: list[PruneResult] = []
    with connect() as client:
        wanted = CollectionRequest(language=language, embedding_model=model)
        exists = _ensure(client, collection, wanted, folders, base, create=not dry_run)
        plans = [
            Plan(name, folder, options_for, client.files(collection, name) if exists else {})
            for name, folder in folders.items()
        ]
        for plan in plans:
            if not dry_run:
                with progress_bar("Loading") as advance:
                    plan.carry_out(client, collection, sync, advance)
            if sync and exists:
                pruned.append(_prune(client, collection, plan, dry_run=dry_run, confirm=yes))
    summary = _summary(plans, pruned)
    (print_json if as_json else _print_plan if dry_run else _print_outcome)(summary)
    if summary["refused"] or (summary["held_back"] and not dry_run):
        raise typer.Exit(1)


def _folders(paths: list[Path], source: str | None, *, sync: bool) -> dict[str, Folder]:
    """By source: a folder's absolute path, or that of the folder that holds a file."""
    if source and len(paths) > 1 and any(path.is_dir() for path in paths):
        raise InvalidRequest("--source names one folder; load the others separately")
    folders: dict[str, Folder] = {}
    for path in dict.fromkeys(path.resolve() for path in paths):
        if path.is_dir():
            folders[source or str(path)] = list_folder(path)
        elif path.parent not in map(Path.resolve, paths):
            # A file that is mirrored alone is a source of its own.
            folders.setdefault(source or str(path if sync else path.parent), Folder()).add(
                path, path.name
            )
    return folders


def _by_folder(
    base: ReadOptions, fields: str | None, rules: list[str], folders: dict[str, Folder]
) -> Callable[[str], ReadOptions]:
    pairs = (rule.partition("=") for rule in rules)
    by_name = {
        name.strip("/").lower(): parse_json("--folder-access", rule) for name, _, rule in pairs
    }
    parents = {PurePosixPath(name).parent for folder in folders.values() for name in folder.names}

    def covers(name: str, parent: PurePosixPath) -> bool:
        return f"/{name}/" in f"/{parent}/".lower()

    for name, rule in by_name.items():
        # A misspelt folder would otherwise leave the real one open.
        if not isinstance(rule, dict) or not any(covers(name, parent) for parent in parents):
            raise InvalidRequest(
                f"--folder-access: {name!r} needs a rule, and a folder of that name"
            )

    @cache
    def of_folder(parent: PurePosixPath) -> ReadOptions:
        named = {
            f: value for f, value in zip((fields or "").split("/"), parent.parts, strict=False) if f
        }
        access = base.access
        for name, rule in by_name.items():
            if covers(name, parent):
                access = Access.checked(**rule).narrowed_by(access)
        return ReadOptions.checked(
            **dict(base) | {"metadata": base.metadata | named, "access": access}
        )

    return lambda name: of_folder(PurePosixPath(name).parent)


def _ensure(
    client: Client,
    collection: str,
    wanted: CollectionRequest,
    folders: dict[str, Folder],
    options: ReadOptions,
    *,
    create: bool,
) -> bool:
    """Returns whether the collection exists now."""
    try:
        client.collection(collection)
    except NotFound:
        if not create:
            return False
        language = wanted.language or _language(client, folders, options)
        wanted = wanted.model_copy(update={"language": language})
    # A write key may load into a collection, but not create one.
    if wanted.language or wanted.embedding_model:
        client.create_collection(collection, wanted)
    return True


def _language(client: Client, folders: dict[str, Folder], options: ReadOptions) -> str:
    files = [
        file
        for folder in folders.values()
        for file in folder.files
        if os.access(file.path, os.R_OK)
    ]
    sample, room = {}, limits.UPLOAD_BYTES
    for file in files[:: len(files) // _SAMPLE_FILES + 1]:
        if file.size <= room:
            sample[file.name], room = file.read(), room - file.size
    return client.detect_language(sample, options) if sample else "en"


def _prune(
    client: Client, collection: str, plan: Plan, *, dry_run: bool, confirm: bool
) -> PruneResult:
    if not plan.folder.is_complete:
        return PruneResult(
            documents=[], deleted=False, held_back="the folder could not all be listed"
        )
    request = PruneRequest(
        source=plan.source, files=plan.folder.names, confirm=confirm, dry_run=dry_run
    )
    result = client.prune(collection, request)
    question = f"Delete {len(result.documents)} documents, although {result.held_back}?"
    if (
        result.confirmable
        and not dry_run
        and sys.stdin.isatty()
        and typer.confirm(printable(question), err=True)
    ):
        return client.prune(collection, request.model_copy(update={"confirm": True}))
    return result


def _summary(plans: list[Plan], pruned: list[PruneResult]) -> dict[str, Any]:
    counts = sum((plan.counts for plan in plans), Counter[str]())
    documents = counts["created"] + counts["updated"] + counts["unchanged"]
    sent = [(file.name, file.name in plan.known) for plan in plans for file in plan.to_send]
    return {
        "documents": documents,
        "open": documents - counts["restricted"],
        **{
            name: counts[name]
            for name in ("restricted", "created", "updated", "unchanged", "passages")
        },
        "deleted": sum(len(result.documents) for result in pruned if result.deleted),
        "stale": [each for result in pruned if not result.deleted for each in result.documents],
        "held_back": [
            f"{result.held_back}{'; confirm with --yes' if result.confirmable else ''}"
            for result in pruned
            if result.held_back
        ],
        "new_files": [name for name, is_known in sent if not is_known],
        "changed_files": [name for name, is_known in sent if is_known],
        "skipped": sum(plan.folder.skipped for plan in plans),
        "refused": [
            {"file": name, "cause": cause}
            for plan in plans
            for name, cause in plan.folder.failures.items()
        ],
    }


def _print_plan(summary: dict[str, Any]) -> None:
    for verb, key in (("add", "new_files"), ("update", "changed_files"), ("delete", "stale")):
        for name in summary[key]:
            say(f"would {verb} {name}")
    say(f"{summary['unchanged']:,} documents are unchanged.")
    _print_trouble(summary)


def _print_outcome(summary: dict[str, Any]) -> None:
    say(
        "{documents:,} documents: {open:,} open, {restricted:,} restricted ({created:,} new, "
        "{updated:,} updated, {unchanged:,} unchanged, {deleted:,} deleted)".format(**summary)
    )
    _print_trouble(summary)


def _print_trouble(summary: dict[str, Any]) -> None:
    if summary["skipped"]:
        say(f"Skipped {summary['skipped']:,} files of other kinds.")
    for refusal in summary["refused"]:
        complain("{file}: {cause}".format(**refusal))
    for reason in summary["held_back"]:
        complain(f"nothing is deleted: {reason}")
