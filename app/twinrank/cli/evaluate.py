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
from twinrank.domain.evaluation import (
    NDCG,
    Comparison,
    Evaluation,
    EvaluationRequest,
    OperatingPoint,
    Run,
    TuningRequest,
    Verdicts,
)

_MISSES_SHOWN = 10
_CHANGES_SHOWN = 5
_THRESHOLDS_SHOWN = {0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99}
_POINT_COLUMNS = ("threshold", "answerable", "served", "wrong")


def evaluate(
    collection: CollectionOption,
    questions: QuestionsOption,
    profile: ProfileOption = None,
    split: SplitOption = "test",
    html: HtmlOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure served, wrong and each stage on labelled questions, and trace the misses."""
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
    max_wrong: Annotated[
        float | None,
        typer.Option(help="Tune only the threshold, to hold wrong to this share, such as 0.05."),
    ] = None,
    confidence_level: Annotated[float, typer.Option(help="How sure --max-wrong must be.")] = 0.95,
    as_json: JsonFlag = False,
) -> None:
    """Look for settings that rank labelled questions better. It changes nothing."""
    with connect() as client, progress_bar("Tuning") as advance:
        labelled = questions_from(client, collection, questions, split)
        request = TuningRequest.checked(
            questions=labelled,
            profile=profile,
            max_wrong=max_wrong,
            confidence_level=confidence_level,
        )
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
    if tuning.before and tuning.after:
        say()
        points = (("now", *_cells(tuning.before)), ("proposed", *_cells(tuning.after)))
        print_table(("on these questions", *_POINT_COLUMNS), points)
    if tuning.ranking:
        print_comparison(tuning.ranking, _CHANGES_SHOWN)


def print_comparison(comparison: Comparison, limit: int | None) -> None:
    for name, changes in (("better", comparison.wins), ("worse", comparison.losses)):
        if changes:
            shown = changes[:limit]
            rows = ((f"{c.id}: {c.query[:70]}", f"{c.before:.2f}", f"{c.after:.2f}") for c in shown)
            say()
            print_table((f"{len(changes)} got {name}", "before", "after"), rows)


def _cells(point: OperatingPoint) -> tuple[object, ...]:
    shares = ("-" if each is None else f"{each:.3f}" for each in (point.served, point.wrong))
    return f"{point.threshold:g}", point.answerable, *shares


def _print_verdicts(verdicts: Verdicts) -> None:
    figures = (
        ("served", verdicts.served, "questions with an answer that got a right article"),
        ("wrong", verdicts.wrong, "answerable replies with no right article"),
        ("AUROC", verdicts.auroc, "how well confidence tells right from the rest"),
    )
    for name, each, meaning in figures:
        figure = "{:.3f} ({:.2f}-{:.2f})".format(each.value, *each.interval) if each else "-"
        say(f"{name:8}{figure:19}{meaning}", bold=True)
    say()
    rows = (
        (*_cells(point), "in use" if point.threshold == verdicts.threshold else "")
        for point in verdicts.curve
        if point.threshold in {*_THRESHOLDS_SHOWN, verdicts.threshold}
    )
    print_table((*_POINT_COLUMNS, ""), rows)
    say()


def _print(evaluation: Evaluation) -> None:
    def with_interval(run: Run, metric: str) -> str:
        low, high = evaluation.intervals[run][metric]
        return f"{runs[run][metric]:.3f} ({low:.2f}-{high:.2f})"

    if evaluation.verdicts:
        _print_verdicts(evaluation.verdicts)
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
            (f"{q.id}: {_line(q.query)}", q.outcome, *(rank or "-" for rank in q.ranks.values()))
            for q in misses[:_MISSES_SHOWN]
        )
        say()
        print_table((_counted("misses", len(misses)), "outcome", *runs), rows)
    if wrong := evaluation.wrong_replies:
        replies = (
            (f"{q.id}: {_line(q.query)}", f"{q.confidence:.2f}", "no" if q.ndcg is None else "yes")
            for q in wrong[:_MISSES_SHOWN]
        )
        say()
        print_table((_counted("wrong replies", len(wrong)), "confidence", "has an answer"), replies)
    say()
    for line in evaluation.advice:
        say(f"- {line}")


def _line(query: str) -> str:
    return " ".join(query.split())[:60]


def _counted(name: str, count: int) -> str:
    return f"{name} ({count if count <= _MISSES_SHOWN else f'{_MISSES_SHOWN} of {count}'})"
