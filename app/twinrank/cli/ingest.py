"""`twinrank ingest`."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from twinrank.cli.connection import connect
from twinrank.cli.options import CollectionOption, JsonFlag
from twinrank.cli.output import complain, print_json, progress_bar, say
from twinrank.client import Client
from twinrank.domain import limits
from twinrank.domain.collections import CollectionRequest
from twinrank.domain.documents import Document, UpsertResult
from twinrank.domain.errors import NotFound
from twinrank.domain.jobs import Job

_BATCH_CHARACTERS = 500_000
_BATCHES_IN_FLIGHT = 2


def ingest(
    paths: Annotated[list[Path], typer.Argument(exists=True, help="Files and folders.")],
    collection: CollectionOption,
    language: Annotated[str | None, typer.Option(help="For a new collection.")] = None,
    model: Annotated[str | None, typer.Option(help="A new collection's embedding model.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Load Markdown, text and JSON Lines files, creating the collection if need be."""
    from twinrank.ingest.folders import read_paths

    reading = read_paths(paths)
    with connect() as client, progress_bar("Loading") as advance:
        request = CollectionRequest(language=language, embedding_model=model)
        _ensure(client, collection, request, reading.documents)
        counts = _load(client, collection, reading.documents, advance)
    opened = len(reading.documents) - counts["restricted"]
    if as_json:
        refused = [{"file": name, "cause": cause} for name, cause in reading.refused.items()]
        totals = UpsertResult(**counts).model_dump() | {"documents": len(reading.documents)}
        print_json(totals | {"open": opened, "skipped": reading.skipped, "refused": refused})
    else:
        say(
            f"{len(reading.documents):,} documents in {collection}: {opened:,} open, "
            f"{counts['restricted']:,} restricted ({counts['created']:,} new, "
            f"{counts['updated']:,} updated, {counts['unchanged']:,} unchanged; "
            f"{counts['passages']:,} passages)"
        )
        if reading.skipped:
            say(f"Skipped {reading.skipped:,} files of other kinds.")
        for name, cause in reading.refused.items():
            complain(f"{name}: {cause}")
    if reading.refused:
        raise typer.Exit(1)


def _ensure(
    client: Client, collection: str, request: CollectionRequest, documents: list[Document]
) -> None:
    from twinrank.text.detection import collection_language

    try:
        client.collection(collection)
    except NotFound:
        language = request.language or collection_language(documents)
        request = request.model_copy(update={"language": language})
    # A write key may load into a collection, but not create one.
    if request.language or request.embedding_model:
        client.create_collection(collection, request)


def _load(
    client: Client, collection: str, documents: list[Document], advance: Callable[[float], None]
) -> Counter[str]:
    batches = list(_batches(documents))
    counts: Counter[str] = Counter()
    in_flight: deque[Job] = deque()
    for done in range(len(batches)):
        # The next batch is queued before this one ends, so the server is never idle.
        for batch in batches[done + len(in_flight) : done + _BATCHES_IN_FLIGHT]:
            in_flight.append(client.enqueue(collection, batch))

        def show(progress: float, done: int = done) -> None:
            advance((done + progress) / len(batches))

        counts.update(client.result(in_flight.popleft(), UpsertResult, show).model_dump())
    return counts


def _batches(documents: Iterable[Document]) -> Iterator[list[Document]]:
    batch: list[Document] = []
    size = 0
    for document in documents:
        batch.append(document)
        size += len(document.model_dump_json())
        if size > _BATCH_CHARACTERS or len(batch) == limits.BATCH_DOCUMENTS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
