"""`twinrank backup` and `twinrank restore`, which work on the store itself."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from twinrank.cli.options import JsonFlag
from twinrank.cli.output import print_json, progress_bar, say
from twinrank.settings import Settings


def backup(file: Path, as_json: JsonFlag = False) -> None:
    """Copy the whole store to one file. The server can go on running."""
    from twinrank.store.backup import back_up
    from twinrank.store.opening import open_database

    with closing(open_database(Settings())) as database, progress_bar("Backing up") as advance:
        _report(back_up(database, file, advance), f"Wrote {file}", as_json)


def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite a store in use.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Fill the store from a backup. Stop every server first."""
    from twinrank.store import backup as backups
    from twinrank.store.opening import holding, open_database

    settings = Settings()
    with (
        holding(settings),
        closing(open_database(settings)) as database,
        progress_bar("Restoring") as advance,
    ):
        _report(
            backups.restore(database, file, advance, replace=replace), f"Restored {file}", as_json
        )


def _report(rows: dict[str, int], done: str, as_json: bool) -> None:
    if as_json:
        print_json(rows)
    else:
        say(
            "{}: {collections:,} collections, {documents:,} documents, {keys:,} keys.".format(
                done, **rows
            )
        )
