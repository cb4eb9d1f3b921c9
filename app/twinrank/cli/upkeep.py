"""`twinrank reindex` and `twinrank compact`."""

from datetime import timedelta
from typing import Annotated

import typer

from twinrank.cli.connection import connect, waiting_for_model
from twinrank.cli.evaluate import print_comparison
from twinrank.cli.labels import questions_from
from twinrank.cli.options import CollectionOption, JsonFlag, OptionalQuestions
from twinrank.cli.output import complain, notify, print_json, print_result, progress_bar, say
from twinrank.client import Client
from twinrank.domain.errors import NotFound
from twinrank.domain.jobs import Erased, Job
from twinrank.domain.reindex import ReindexRequest, ReindexResult


def reindex(
    collection: CollectionOption,
    model: Annotated[str | None, typer.Option(help="The new embedding model.")] = None,
    max_tokens: Annotated[int | None, typer.Option(help="The new passage size.")] = None,
    language: Annotated[str | None, typer.Option(help="The new language, or multi.")] = None,
    questions: OptionalQuestions = None,
    force: Annotated[bool, typer.Option("--force", help="Switch even if it ranks worse.")] = False,
    rate: Annotated[float | None, typer.Option(help="The most passages a second.")] = None,
    window: Annotated[str | None, typer.Option(help="In UTC, such as 22:00-06:00.")] = None,
    estimate: Annotated[bool, typer.Option("--estimate", help="Only estimate the time.")] = False,
    wait: Annotated[bool, typer.Option(help="Follow the job to its end.")] = True,
    rollback: Annotated[bool, typer.Option("--rollback", help="Undo the last switch.")] = False,
    drop_old: Annotated[bool, typer.Option("--drop-old", help="Free the old vectors.")] = False,
    pause: Annotated[
        bool | None, typer.Option("--pause/--resume", help="Pause or resume a reindex.")
    ] = None,
    cancel: Annotated[bool, typer.Option("--cancel", help="Cancel a reindex.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Change a collection's model, chunking or language, while it goes on serving."""
    with connect() as client:
        if drop_old:
            client.drop_old_vectors(collection)
            return print_result({"dropped": True}, "The old vectors are dropped.", as_json)
        if cancel or pause is not None:
            job_id = _running_reindex(client, collection).id
            job = client.cancel(job_id) if cancel else client.pause(job_id, bool(pause))
            state = "paused" if job.paused else job.status
            return print_result(job, f"The reindex is {state}.", as_json)
        request = ReindexRequest.checked(
            embedding_model=model,
            chunking=max_tokens and {"max_tokens": max_tokens},
            language=language,
            rollback=rollback,
            force=force,
            passages_per_second=rate,
            window=window,
        )
        if not rollback:
            with waiting_for_model(client):
                job = client.reindex(collection, request.model_copy(update={"estimate": True}))
                estimated = client.result(job, ReindexResult)
            duration = timedelta(seconds=round(estimated.estimated_seconds or 0))
            if estimate:
                return print_result(estimated, f"It would take about {duration}.", as_json)
            notify(f"This will take about {duration} of running time.")
        labelled = questions_from(client, collection, questions)
        job = client.reindex(collection, request.model_copy(update={"questions": labelled}))
        if not wait:
            return print_result(job, f"Started as job {job.id}.", as_json)
        with progress_bar("Re-embedding") as advance:
            result = client.result(job, ReindexResult, advance)
    (print_json if as_json else _print)(result)
    raise typer.Exit(0 if result.switched else 1)


def compact(collection: CollectionOption, as_json: JsonFlag = False) -> None:
    """Remove deleted text from the store and the index files."""
    with connect() as client, progress_bar("Compacting") as advance:
        erased = client.result(client.compact(collection), Erased, advance)
    text = (
        f"{collection} is compacted. Quotations were erased from {erased.labels:,} labels, "
        f"{erased.feedback:,} offers of feedback and {erased.searches:,} searches."
    )
    print_result({"compacted": collection, **erased.model_dump()}, text, as_json)


def _running_reindex(client: Client, collection: str) -> Job:
    for job in client.jobs(collection):
        if job.kind == "reindex":
            return job
    raise NotFound(f"no reindex of {collection} is under way")


def _print(result: ReindexResult) -> None:
    if comparison := result.comparison:
        say(f"nDCG@10: {comparison.before:.3f} before, {comparison.after:.3f} after")
        print_comparison(comparison, 5)
    if not result.switched:
        complain("it ranks worse, so nothing was switched; --force switches, reusing these vectors")
        return
    say(f"Now serving {result.embedding_model}. --rollback undoes it, until --drop-old.")
    for warning in result.warnings:
        say(f"- {warning}")
