"""`twinrank search`."""

import textwrap
from typing import Annotated

import typer

from twinrank.cli.connection import connect
from twinrank.cli.options import CollectionOption, JsonFlag, ProfileOption, parse_json
from twinrank.cli.output import print_json, say
from twinrank.domain.diagnosis import DiagnosisRequest
from twinrank.domain.search import Answer, Mode, SearchReply, SearchRequest

_PREVIEW_CHARACTERS = 280
_REASONS: dict[str | None, str] = {
    "small_talk": "This is small talk, which needs no article",
    "wants_human": "The customer asks for a person",
    "unknown_code": "No article has this code, so ask the customer to check it",
}


def search(
    query: str,
    collection: CollectionOption,
    limit: Annotated[int, typer.Option(help="How many passages.")] = 5,
    filter: Annotated[str | None, typer.Option(help='JSON, such as {"locale": "en"}.')] = None,
    principal: Annotated[list[str] | None, typer.Option(help="Search as this; repeatable.")] = None,
    locale: Annotated[list[str] | None, typer.Option(help="In order of preference.")] = None,
    also: Annotated[list[str] | None, typer.Option(help="Another query; repeatable.")] = None,
    history: Annotated[list[str] | None, typer.Option(help="An earlier turn; repeatable.")] = None,
    per_document: Annotated[int | None, typer.Option(help="The most from one document.")] = None,
    max_tokens: Annotated[int | None, typer.Option(help="Print a context of this size.")] = None,
    mode: Annotated[Mode, typer.Option(help="Both retrievers, or one.")] = "hybrid",
    rerank: Annotated[bool | None, typer.Option(help="Override the profile.")] = None,
    min_score: Annotated[float | None, typer.Option(help="Drop results below it.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Show raw scores.")] = False,
    why: Annotated[
        str | None, typer.Option(help="Say why this document is returned or not.")
    ] = None,
    profile: ProfileOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Search a collection."""
    request = SearchRequest(
        query=query,
        limit=limit,
        filter=parse_json("--filter", filter),
        principals=principal,
        locales=locale,
        queries=also or [],
        history=history or [],
        per_document=per_document,
        max_tokens=max_tokens,
        mode=mode,
        rerank=rerank,
        min_score=min_score,
        explain=explain,
        profile=profile,
    )
    with connect() as client:
        if why is None:
            (print_json if as_json else _print)(client.search(collection, request))
            return
        diagnosis = client.why(collection, DiagnosisRequest(**dict(request), document_id=why))
    if as_json:
        print_json(diagnosis)
    else:
        say(f"{diagnosis.cause}: {diagnosis.detail}")


def _why_not(verdict: SearchReply | Answer) -> str:
    meaning = _REASONS.get(verdict.reason, "These probably do not answer the question")
    details = filter(None, (verdict.reason, f"confidence {verdict.confidence:.2f}"))
    return f"{meaning} ({', '.join(details)})."


def _print(reply: SearchReply) -> None:
    for position, result in enumerate([] if reply.context else reply.results, start=1):
        heading = " > ".join(filter(None, dict.fromkeys((result.title, *result.section))))
        ranks = ", ".join(f"{retriever} {rank or '-'}" for retriever, rank in result.ranks)
        page = f", page {result.page}" if result.page else ""
        say(f"{position}. {heading or result.document_id}{page}", bold=True)
        say(f"   {result.document_id}  score {result.score:.2f}  ({ranks})", dim=True)
        if result.explain:
            scores = (
                f"{stage} {score:.4g}" for stage, score in result.explain if score is not None
            )
            say(f"   {', '.join(scores)}", dim=True)
        preview = textwrap.shorten(result.text, _PREVIEW_CHARACTERS, placeholder=" ...")
        say(textwrap.indent(textwrap.fill(preview, 96), "   ") + "\n")
    if reply.context:
        say(f"{reply.context.text}\n")
    for warning in reply.warnings:
        say(f"Warning: {warning}")
    for typed, corrected in reply.corrections.items():
        say(f"Read {typed!r} as {corrected!r}.")
    if reply.unmatched_identifiers:
        say(f"No result contains {', '.join(reply.unmatched_identifiers)}.")
    for part in reply.answers or ():
        if not part.answerable:
            say(f"No answer to {part.query!r}. {_why_not(part)}")
    if not (reply.answerable or reply.answers):
        say(_why_not(reply))
    say(f"{len(reply.results)} passages in {reply.took_ms.total:.0f} ms", dim=True)
