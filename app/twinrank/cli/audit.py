"""`twinrank audit`."""

import textwrap
from typing import Annotated

import typer

from twinrank.cli.connection import connect
from twinrank.cli.labels import questions_from
from twinrank.cli.options import CollectionOption, HtmlOption, JsonFlag, OptionalQuestions
from twinrank.cli.output import print_json, progress_bar, say, write_html
from twinrank.domain.audit import AuditRequest


def audit(
    collection: CollectionOption,
    questions: OptionalQuestions = None,
    audience_field: Annotated[
        list[str] | None, typer.Option(help="A field that tells variants apart; repeatable.")
    ] = None,
    stale_days: Annotated[int, typer.Option(help="When an untouched article is stale.")] = 730,
    limit: Annotated[int, typer.Option(help="Findings shown on the terminal.")] = 20,
    html: HtmlOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Find duplicates, contradictions, badly shaped articles and unanswered topics."""
    with connect() as client, progress_bar("Auditing") as advance:
        request = AuditRequest(
            questions=questions_from(client, collection, questions),
            audience_fields=audience_field or [],
            stale_days=stale_days,
        )
        report = client.audit(collection, request, advance)
    if html:
        write_html(html, "audit", report)
    if as_json:
        print_json(report)
        return
    for position, finding in enumerate(report.findings[:limit], start=1):
        say(f"{position}. {finding.kind}: {finding.summary}", bold=True)
        for excerpt in finding.evidence:
            if excerpt.document_id:
                say(f"   {excerpt.document_id}", dim=True)
            say(f"     {textwrap.shorten(excerpt.text, 240, placeholder=' ...')}")
        say()
    counts = ", ".join(f"{count} {kind}" for kind, count in report.counts.items())
    say(f"{report.documents:,} documents: {counts or 'nothing was found'}")
