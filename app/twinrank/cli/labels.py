"""`twinrank labels`, and the `--questions` option that can name a stored set."""

from pathlib import Path
from typing import Annotated

import typer

from twinrank.cli.connection import connect
from twinrank.cli.options import CollectionOption, JsonFlag
from twinrank.cli.output import notify, print_rows
from twinrank.client import Client
from twinrank.domain.errors import NotFound
from twinrank.domain.evaluation import LabelledQuestion
from twinrank.domain.labels import DEFAULT_SET

app = typer.Typer(help="List, import and export labelled sets.", no_args_is_help=True)

SetOption = Annotated[str, typer.Option("--set", help="The labelled set's name.")]


def questions_from(
    client: Client, collection: str, source: str | None, split: str = "test"
) -> list[LabelledQuestion]:
    from twinrank.quality.labels import read_questions

    if source is None:
        return []
    if Path(source).exists():
        return read_questions(Path(source), split)
    if source not in client.labelled_sets(collection):
        raise NotFound(
            f"--questions: {source} is neither a file nor a labelled set of {collection}"
        )
    return client.questions(collection, source)


@app.command("list")
def list_sets(collection: CollectionOption, as_json: JsonFlag = False) -> None:
    """List a collection's labelled sets."""
    with connect() as client:
        sets = client.labelled_sets(collection)
    print_rows({"sets": sets}, ("set", "questions"), sets.items(), as_json)


@app.command("import")
def import_set(
    file: Annotated[
        Path, typer.Argument(exists=True, help="JSON Lines, a sheet or a BEIR folder.")
    ],
    collection: CollectionOption,
    name: SetOption = DEFAULT_SET,
    as_json: JsonFlag = False,
) -> None:
    """Add questions to a set. A question replaces an old one only if it gives the same id."""
    from twinrank.quality.labels import read_new_questions

    with connect() as client:

        def stored() -> dict[str, LabelledQuestion]:
            exists = name in client.labelled_sets(collection)
            return {each.id: each for each in client.questions(collection, name)} if exists else {}

        before = stored()
        client.add_questions(collection, name, read_new_questions(file))
        after = stored()
    replaced = [key for key, question in before.items() if after.get(key) != question]
    text = f"Added {len(after.keys() - before):,} questions, and replaced {len(replaced):,} by id"
    notify(f"{text}: {', '.join(replaced)}" if replaced else f"{text}.")
    list_sets(collection, as_json)


@app.command("export")
def export_set(
    collection: CollectionOption, name: SetOption = DEFAULT_SET, _: JsonFlag = False
) -> None:
    """Print a set as JSON Lines."""
    with connect() as client:
        for question in client.questions(collection, name):
            typer.echo(question.model_dump_json(exclude_defaults=True, ensure_ascii=True))
