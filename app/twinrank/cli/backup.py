"""`twinrank backup` and `twinrank restore`, which work on the store itself."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from twinrank.cli.options import JsonFlag
from twinrank.cli.output import print_json, progress_bar, say
from twinrank.domain.profiles import DEFAULT_PROFILE
from twinrank.profiles.restoring import RestoredProfiles, profile_files, restoring
from twinrank.settings import Settings

if TYPE_CHECKING:
    from twinrank.store.database import Database


def backup(file: Path, as_json: JsonFlag = False) -> None:
    """Copy the whole store and the profiles to one file. The server can go on running."""
    from twinrank.store.backup import back_up
    from twinrank.store.opening import open_database

    settings = Settings()
    profiles = profile_files(settings.config_dir)
    with closing(open_database(settings)) as database, progress_bar("Backing up") as advance:
        rows = back_up(database, file, profiles, advance)
        missing = _missing_profiles(database, settings)
    if as_json:
        return print_json(rows | {"profiles": list(profiles), "missing_profiles": missing})
    say(f"Wrote {file}: {_row_counts(rows)}.")
    say(f"Profiles from {settings.config_dir}: {', '.join(profiles) or 'none'}.")
    _say_list("In use, but not there, so not backed up; check TWINRANK_CONFIG_DIR", missing)
    return None


def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite a store in use, and differing profiles.")
    ] = False,
    keep_profiles: Annotated[
        bool, typer.Option("--keep-profiles", help="Restore the store alone.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Fill the store and the profiles from a backup. Stop every server first."""
    from twinrank.store import backup as backups
    from twinrank.store.opening import holding, open_database

    settings = Settings()
    with (
        backups.opened(file) as source,
        holding(settings),
        closing(open_database(settings)) as database,
    ):
        wanted = {} if keep_profiles else source.profiles or {}
        with (
            restoring(settings.config_dir, wanted, replace=replace) as profiles,
            progress_bar("Restoring") as advance,
        ):
            rows = backups.restore(database, source, advance, replace=replace)
        missing = _missing_profiles(database, settings)
    has_checksum = source.profiles is not None
    if as_json:
        details = {"checksum": has_checksum, "profiles": profiles if source.profiles else None}
        print_json(rows | details | {"missing_profiles": missing})
        return
    say(f"Restored {file}: {_row_counts(rows)}.")
    say("Its checksum matched." if has_checksum else "It has no checksum; its structure is whole.")
    if not source.profiles:
        say(f"It holds no profiles; those in {settings.config_dir} are as they were.")
    elif keep_profiles:
        _say_list("Profiles that it holds, left out as asked", source.profiles)
    else:
        _say_profiles(profiles, settings)
    _say_list(f"Put these profiles in {settings.config_dir} before a server starts", missing)


def _missing_profiles(database: "Database", settings: Settings) -> list[str]:
    """The profiles that a collection uses but that have no file."""
    from twinrank.store.collections import profiles_in_use

    with database.read() as connection:
        used = profiles_in_use(connection)
    return sorted(used - {DEFAULT_PROFILE, *profile_files(settings.config_dir)})


def _row_counts(rows: dict[str, int]) -> str:
    return "{collections:,} collections, {documents:,} documents, {keys:,} keys".format(**rows)


def _say_profiles(profiles: RestoredProfiles, settings: Settings) -> None:
    _say_list(f"Profiles written to {settings.config_dir}", profiles.written)
    _say_list("Profiles that were there already", profiles.unchanged)
    for name, path in profiles.set_aside.items():
        say(f"The profile {name} differed; its file is now {path}.")


def _say_list(what: str, names: Iterable[str]) -> None:
    if listed := ", ".join(names):
        say(f"{what}: {listed}.")
