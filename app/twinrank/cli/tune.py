"""`twinrank tune`."""

from pathlib import Path
from typing import Annotated

import typer

from twinrank.cli.connection import connect
from twinrank.cli.labels import questions_from
from twinrank.cli.options import (
    CollectionOption,
    JsonFlag,
    ProfileOption,
    QuestionsOption,
    SplitOption,
)
from twinrank.cli.output import print_json, print_table, progress_bar, say
from twinrank.domain.evaluation import Comparison, EvaluationRequest

_CHANGES_SHOWN = 5


def tune(
    collection: CollectionOption,
    questions: QuestionsOption,
    profile: ProfileOption = None,
    split: SplitOption = "test",
    output: Annotated[Path | None, typer.Option(help="Save the proposal here.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Look for settings that rank labelled questions better. It changes nothing."""
    with connect() as client, progress_bar("Tuning") as advance:
        asked = questions_from(client, collection, questions, split)
        request = EvaluationRequest(questions=asked, profile=profile)
        tuning = client.tune(collection, request, advance)
    if output:
        output.write_text(tuning.model_dump_json(indent=2), encoding="utf-8")
    if as_json:
        print_json(tuning)
        return
    say(tuning.verdict)
    if tuning.proposal is None:
        say("Nothing is proposed.")
        return
    say()
    print_table(
        ("setting", "now", "proposed"), ((key, *pair) for key, pair in tuning.changes.items())
    )
    if tuning.ranking:
        print_comparison(tuning.ranking, _CHANGES_SHOWN)


def print_comparison(comparison: Comparison, most: int | None) -> None:
    for name, changes in (("better", comparison.wins), ("worse", comparison.losses)):
        if changes:
            say()
            print_table(
                (f"{len(changes)} got {name}", "before", "after"),
                (
                    (f"{c.id}: {c.query[:70]}", f"{c.before:.2f}", f"{c.after:.2f}")
                    for c in changes[:most]
                ),
            )
