"""Options that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from twinrank.domain.errors import InvalidRequest

CollectionOption = Annotated[str, typer.Option("--collection", "-c", help="The collection's name.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]
YesFlag = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]
ProfileOption = Annotated[str | None, typer.Option(help="A profile other than the collection's.")]
_QUESTIONS = "A stored labelled set's name, or JSON Lines, a sheet or a BEIR folder."
QuestionsOption = Annotated[str, typer.Option(help=_QUESTIONS)]
OptionalQuestions = Annotated[str | None, typer.Option(help=_QUESTIONS)]
SplitOption = Annotated[str, typer.Option(help="Which labels of a BEIR folder.")]
HtmlOption = Annotated[Path | None, typer.Option(help="Also write a self-contained report here.")]


def non_empty(value: str) -> str:
    if not value:
        raise typer.BadParameter("it is empty")
    return value


def parse_json(option: str, text: str | None) -> Any:
    try:
        return None if text is None else json.loads(text)
    except ValueError as error:
        raise InvalidRequest(f"{option} is not valid JSON: {error}") from None
