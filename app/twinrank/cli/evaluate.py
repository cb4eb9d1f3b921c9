"""`twinrank eval` and `twinrank tune`, which both score labelled questions."""

from pathlib import Path
from typing import Annotated

import typer

from twinrank.cli.connection import connect
from twinrank.cli.labels import questions_from
from twinrank.cli.options import (
    CollectionOption,
    HtmlOption,
    JsonFlag,
    ProfileOption,
    QuestionsOption,
    SplitOption,
)
from twinrank.cli.output import print_json, print_table, progress_bar, say, write_html
from twinrank.domain.evaluation import NDCG, Comparison, Evaluation, EvaluationRequest, Run

_MISSES_SHOWN = 10
_CHANGES_SHOWN = 5


def evaluate(
    collection: CollectionOption,
    questions: QuestionsOption,
    profile: ProfileOption = None,
    split: SplitOption = "test",
    html: HtmlOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure each stage on labelled questions, and say where the misses were lost."""
    with connect() as client, progress_bar("Evaluating") as advance:
        labelled = questions_from(client, collection, questions, split)
        request = EvaluationRequest(questions=labelled, profile=profile)
        evaluation = client.evaluate(collection, request, advance)
    if html:
        write_html(html, "evaluation", evaluation)
    (print_json if as_json else _print)(evaluation)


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
        labelled = questions_from(client, collection, questions, split)
        request = EvaluationRequest(questions=labelled, profile=profile)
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
    rows = ((key, *pair) for key, pair in tuning.changes.items())
    print_table(("setting", "now", "proposed"), rows)
    if tuning.ranking:
        print_comparison(tuning.ranking, _CHANGES_SHOWN)


def print_comparison(comparison: Comparison, limit: int | None) -> None:
    for name, changes in (("better", comparison.wins), ("worse", comparison.losses)):
        if changes:
            shown = changes[:limit]
            rows = ((f"{c.id}: {c.query[:70]}", f"{c.before:.2f}", f"{c.after:.2f}") for c in shown)
            say()
            print_table((f"{len(changes)} got {name}", "before", "after"), rows)


def _print(evaluation: Evaluation) -> None:
    def with_interval(run: Run, metric: str) -> str:
        low, high = evaluation.intervals[run][metric]
        return f"{runs[run][metric]:.3f} ({low:.2f}-{high:.2f})"

    runs, latency = evaluation.runs, evaluation.latency_ms
    overall = (
        (run, *(with_interval(run, metric) for metric in runs[run]), f"{latency[run]['p50']:.1f}")
        for run in runs
    )
    print_table(("run", *runs["fused"], "median ms"), overall)
    say()
    by_group = (
        (name, group.questions, *(f"{metrics[NDCG]:.3f}" for metrics in group.runs.values()))
        for name, group in (*evaluation.by_kind.items(), *evaluation.by_tag.items())
    )
    print_table((f"{NDCG} of", "questions", *runs), by_group)
    if misses := [q for q in evaluation.questions if q.ndcg is not None and q.outcome != "found"]:
        rows = (
            (f"{q.id}: {q.query[:60]}", q.outcome, *(rank or "-" for rank in q.ranks.values()))
            for q in misses[:_MISSES_SHOWN]
        )
        say()
        print_table((f"misses ({len(misses)})", "outcome", *runs), rows)
    say()
    for line in evaluation.advice:
        say(f"- {line}")
