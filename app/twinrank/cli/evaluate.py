"""`twinrank eval`."""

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
from twinrank.domain.evaluation import NDCG, Evaluation, EvaluationRequest

_MISSES_SHOWN = 10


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
        asked = questions_from(client, collection, questions, split)
        request = EvaluationRequest(questions=asked, profile=profile)
        evaluation = client.evaluate(collection, request, advance)
    if html:
        write_html(html, "evaluation", evaluation)
    (print_json if as_json else _print)(evaluation)


def _print(evaluation: Evaluation) -> None:
    runs = evaluation.runs
    print_table(
        ("run", *runs["fused"], "median ms"),
        (
            (
                run,
                *(
                    "{:.3f} ({:.2f}-{:.2f})".format(value, *evaluation.intervals[run][name])
                    for name, value in metrics.items()
                ),
                f"{evaluation.latency_ms[run]['p50']:.1f}",
            )
            for run, metrics in runs.items()
        ),
    )
    say()
    print_table(
        (f"{NDCG} of", "questions", *runs),
        (
            (name, part.questions, *(f"{metrics[NDCG]:.3f}" for metrics in part.runs.values()))
            for name, part in (*evaluation.by_kind.items(), *evaluation.by_tag.items())
        ),
    )
    misses = [q for q in evaluation.questions if q.ndcg is not None and q.outcome != "found"]
    if misses:
        say()
        print_table(
            (f"misses ({len(misses)})", "outcome", *runs),
            (
                (f"{q.id}: {q.query[:60]}", q.outcome, *(rank or "-" for rank in q.ranks.values()))
                for q in misses[:_MISSES_SHOWN]
            ),
        )
    say()
    for line in evaluation.advice:
        say(f"- {line}")
