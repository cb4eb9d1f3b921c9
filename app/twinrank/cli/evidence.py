"""`twinrank evidence`."""

from pathlib import Path
from typing import Annotated

import typer

from twinrank.cli.connection import connect
from twinrank.cli.options import CollectionOption, JsonFlag
from twinrank.cli.output import complain, print_json, print_table, progress_bar, say, write_html
from twinrank.domain.evidence import Expectation


def evidence(
    collection: CollectionOption,
    expectations: Annotated[
        Path | None, typer.Option(exists=True, help="Your own rules, as JSON Lines.")
    ] = None,
    sample: Annotated[
        int, typer.Option(min=1, help="The most restricted documents to probe.")
    ] = 60,
    seed: Annotated[int, typer.Option(help="Decides the sample.")] = 0,
    output: Annotated[Path, typer.Option(help="The folder for the reports.")] = Path(),
    as_json: JsonFlag = False,
) -> None:
    """Test that a live deployment keeps its access rules, and write a report for an auditor."""
    from twinrank.quality.evidence.gather import gather
    from twinrank.text.decoding import decode
    from twinrank.text.json_lines import parse_json_lines

    source = decode(expectations.read_bytes()) if expectations else ""
    expected = list(parse_json_lines(source, Expectation.model_validate))
    output.mkdir(parents=True, exist_ok=True)
    with connect() as client, progress_bar("Probing") as advance:
        report = gather(client, collection, expected, sample, seed, advance)
    stem = output / f"evidence-{collection}-{report.started_at:%Y-%m-%dT%H%M%SZ}"
    Path(f"{stem}.json").write_text(report.model_dump_json(indent=2), encoding="utf-8")
    write_html(Path(f"{stem}.html"), "evidence", report)
    if as_json:
        print_json(report)
    else:
        print_table(
            ("control", "checks", "failed"), ((c.name, c.checks, c.failed) for c in report.controls)
        )
        for control in report.controls:
            for failure in control.failures[:3]:
                complain(f"{control.name}: {failure}")
        say(f"\n{'Passed' if report.passed else 'FAILED'}. See {stem}.html and .json", bold=True)
    if not report.passed:
        raise typer.Exit(1)
