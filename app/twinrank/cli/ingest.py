"""`twinrank ingest`."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from twinrank.cli.connection import connect, waiting_for_model
from twinrank.cli.load_summary import print_outcome, print_plan, summarise
from twinrank.cli.options import CollectionOption, JsonFlag, parse_json
from twinrank.cli.output import print_json, printable, progress_bar
from twinrank.cli.sources import as_flags
from twinrank.client import Client
from twinrank.client.loading import Plan, Selection, require_folders
from twinrank.client.placing import Placer
from twinrank.domain import limits
from twinrank.domain.collections import CollectionRequest
from twinrank.domain.errors import InvalidRequest, NotFound
from twinrank.domain.files import Note, PruneRequest, PruneResult, ReadOptions, is_within
from twinrank.domain.sources import FolderSettings, Source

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
    replace_settings: Annotated[
        bool, _option("Forget the folder's earlier flags.", "--replace-settings")
    ] = False,
    reset_access: Annotated[
        bool, _option("Drop patched and inherited rules. It can open documents.", "--reset-access")
    ] = False,
    language: Annotated[str | None, _option("For a new collection; else detected.")] = None,
    model: Annotated[str | None, _option("A new collection's embedding model.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Load documents, sheets and exports, creating the collection if need be.

    A folder's flags are stored with it, and hold for every later load of its files.
    """
    columns = {"id": id_column, "title": title_column, "text": text_column, "url": url_column}
    options = ReadOptions.checked(
        metadata=parse_json("--metadata", metadata) or {},
        access=parse_json("--access", access),
        columns={field: name for field, name in columns.items() if name},
        date_order=date_order,
    )
    given = FolderSettings.checked(
        **dict(options), folder_fields=folder_fields, folder_access=_rules(folder_access or [])
    )
    if source and len(paths) > 1 and any(path.is_dir() for path in paths):
        raise InvalidRequest("--source names one folder; load the others separately")
    if replace_settings and not all(path.is_dir() for path in paths):
        raise InvalidRequest("--replace-settings is for folders")
    plans: list[Plan] = []
    pruned: list[PruneResult] = []
    source_messages: list[str] = []
    notes: list[Note] = []
    with connect(may_create=True) as client:
        try:
            stored, exists = {each.name: each for each in client.sources(collection)}, True
        except NotFound:
            stored, exists = {}, False
        files_of = partial(client.files, collection)
        selections = _select(paths, source, Placer(list(stored.values()), files_of, given))
        require_folders(given, [name for each in selections for name in each.folder.names])
        if not dry_run:
            # A write key may load into a collection, but not create one.
            language = language or (None if exists else _language(client, selections, options))
            if language or model:
                wanted = CollectionRequest(language=language, embedding_model=model)
                with waiting_for_model(client):
                    client.create_collection(collection, wanted)
        for selection in selections:
            request = selection.request(given, replace=replace_settings)
            before = stored.get(request.name) or stored.get(request.formerly or "")
            if dry_run:
                after = request.applied_to(before or Source(name=request.name))
                known = files_of(before.name) if before else {}
                if before and before.settings != after.settings:
                    known = {
                        k: each.model_copy(update={"digest": None}) for k, each in known.items()
                    }
            else:
                after = client.configure_source(collection, request)
                notes += [n for n in after.notes if not (reset_access and n.kind == "hidden")]
                known = files_of(after.name)
            source_messages += _describe(before, after, dry_run)
            plans.append(plan := Plan(selection, after, known, options, reset_access=reset_access))
            if not dry_run:
                with progress_bar("Loading") as advance:
                    plan.send(client, collection, sync, advance)
            if before or not dry_run:
                name = before.name if before and dry_run else after.name
                pruned += _prune(client, collection, name, plan, sync, dry_run, confirm=yes)
    summary = summarise(plans, pruned, source_messages, notes)
    (print_json if as_json else print_plan if dry_run else print_outcome)(summary)
    if summary["refused"] or summary["hidden"] or (summary["held_back"] and not dry_run):
        raise typer.Exit(1)


def _rules(flags: list[str]) -> dict[str, Any]:
    pairs = (flag.partition("=") for flag in flags)
    return {name: parse_json(f"--folder-access {name}", rule) for name, _, rule in pairs}


def _select(paths: list[Path], source: str | None, placer: Placer) -> list[Selection]:
    # A linked file belongs to the folder that holds the link.
    resolved = dict.fromkeys(
        p.resolve() if p.is_dir() else p.parent.resolve() / p.name for p in paths
    )
    by_place = defaultdict(list)
    for path in resolved:
        if resolved.keys().isdisjoint(path.parents):
            by_place[placer.place(path, source)].append(path)
    return [Selection(place, named) for place, named in by_place.items()]


def _describe(before: Source | None, after: Source, dry_run: bool) -> Iterator[str]:
    if before and before.folder and after.folder != before.folder:
        yield f"The source at {before.folder} is now at {after.folder}."
    if before and before.settings != after.settings:
        are = "would become" if dry_run else "are now"
        yield f"The settings of {after.name} {are}: {as_flags(after) or 'none'}"
    elif after.settings:
        yield f"Every load of {after.name} uses: {as_flags(after)}"


def _language(client: Client, selections: list[Selection], options: ReadOptions) -> str:
    files = [f for each in selections for f in each.folder.files if os.access(f.path, os.R_OK)]
    sample, room = {}, limits.UPLOAD_BYTES
    for file in files[:: len(files) // _SAMPLE_FILES + 1]:
        if file.size <= room:
            sample[file.name], room = file.read(), room - file.size
    return client.detect_language(sample, options) if sample else "en"


def _prune(
    client: Client,
    collection: str,
    source: str,
    plan: Plan,
    sync: bool,
    dry_run: bool,
    *,
    confirm: bool,
) -> Iterator[PruneResult]:
    def request(path: str, confirm: bool) -> PruneRequest:
        names = [name for name in plan.folder.names if is_within(name, path)]
        return PruneRequest(
            source=source, files=names, within=path, confirm=confirm, dry_run=dry_run
        )

    # For a file sent in parts, only the whole list of parts shows which documents are gone.
    for whole in sorted(plan.files_sent_in_parts()) if not dry_run else ():
        yield client.prune(collection, request(whole, confirm=True))
    if sync and not plan.folder.is_complete:
        yield PruneResult(
            documents=[], deleted=False, held_back="the folder could not all be listed"
        )
        return
    for path in [*plan.selection.subfolders, *plan.selection.single_files] if sync else ():
        result = client.prune(collection, request(path, confirm))
        question = f"Delete {len(result.documents)} documents, although {result.held_back}?"
        may_ask = result.confirmable and not dry_run and sys.stdin.isatty()
        if may_ask and typer.confirm(printable(question), err=True):
            result = client.prune(collection, request(path, confirm=True))
        yield result
