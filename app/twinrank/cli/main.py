"""The `twinrank` command."""

import atexit
import gc
import sys
from typing import Annotated

import typer
from pydantic import ValidationError

from twinrank import __version__
from twinrank.cli import (
    audit,
    backup,
    collections,
    documents,
    evaluate,
    evidence,
    ingest,
    keys,
    labels,
    profile,
    search,
    serve,
    sources,
    trail,
    upkeep,
)
from twinrank.cli.output import complain, say
from twinrank.domain.errors import TwinrankError, describe_faults

app = typer.Typer(
    help="Hybrid retrieval for support bots.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(serve.serve)
app.command()(serve.demo)
app.command()(serve.prepare)
app.command()(ingest.ingest)
app.command()(sources.sources)
app.command()(documents.export)
app.command()(search.search)
app.command("eval")(evaluate.evaluate)
app.command()(evaluate.tune)
app.command()(evidence.evidence)
app.command()(audit.audit)
app.command()(trail.trail)
app.command()(upkeep.reindex)
app.command()(upkeep.compact)
app.command()(backup.backup)
app.command()(backup.restore)
app.command()(serve.worker)
app.add_typer(collections.app, name="collections")
app.add_typer(documents.app, name="documents")
app.add_typer(keys.app, name="keys")
app.add_typer(labels.app, name="labels")
app.add_typer(profile.app, name="profile")


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"twinrank {__version__}")
        raise typer.Exit


_VERSION = typer.Option("--version", help="Print the version.", callback=_print_version)


@app.callback()
def _global_options(version: Annotated[bool, _VERSION] = False) -> None:
    pass


def main() -> None:
    # The garbage collection at exit would take a tenth of a short command's time.
    atexit.register(gc.freeze)
    try:
        app()
    except TwinrankError as error:
        complain(error.detail)
    except ValidationError as error:
        complain(describe_faults(error.errors()))
    except OSError as error:
        complain(str(error))
    sys.exit(1)
