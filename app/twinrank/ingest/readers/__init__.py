"""Reads files into documents. The server runs it in a `Sandbox`."""

import importlib
from collections.abc import Callable

from pydantic_core import to_json

from twinrank.domain.documents import Document
from twinrank.domain.files import SUFFIXES, ReadOptions, suffix_of
from twinrank.domain.shapes import most_repeated
from twinrank.ingest.readers.base import File, Reading, Withheld, unreadable
from twinrank.ingest.readers.front_matter import cascaded_reason
from twinrank.ingest.readers.markers import drafts_folder
from twinrank.text.sizes import check_extracted_size

# By module, so that reading Markdown loads no PDF engine.
_MODULES = {
    **dict.fromkeys((".md", ".markdown", ".txt"), "markdown"),
    **dict.fromkeys((".html", ".htm"), "html"),
    **dict.fromkeys((".csv", ".tsv", ".xlsx"), "sheet"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "records"),
    ".pdf": "pdf",
    ".docx": "word",
}


def read_file(name: str, data: bytes, options: ReadOptions | None = None) -> Reading:
    """All of a file's documents, or an `InvalidRequest` that names the cause."""
    if suffix_of(name) not in _MODULES:
        raise unreadable(
            "unsupported", f"this kind of file cannot be read; use {', '.join(SUFFIXES)}"
        )
    options = options or ReadOptions()
    file = File(name, data, options)
    if reason := cascaded_reason(name, data, options.date_order):
        return Reading(
            [], [Withheld(Document(id=file.stem, text=""), reason)], withholds_folder=reason
        )
    module = importlib.import_module(f"{__name__}.{_MODULES[suffix_of(name)]}")
    read: Callable[[File], Reading] = module.read
    reading = read(file)
    if repeat := most_repeated(each.id for each in reading.documents):
        raise unreadable("repeated_id", "the id {!r} appears {} times; change one".format(*repeat))
    if reading.kind != "export" and (reason := drafts_folder(name)):
        reading.withheld += [Withheld(document, reason) for document in reading.documents]
        reading.documents = []
    # An export may list an article's next draft beside its published version, under one id.
    published = {document.id for document in reading.documents}
    if any(each.document.id in published for each in reading.withheld):
        reading.withheld = [each for each in reading.withheld if each.document.id not in published]
        reading.omitted.add("unpublished versions")
    if options.metadata:
        count = len(reading.documents)
        check_extracted_size(count, reading.size + count * len(to_json(options.metadata)))
        reading.documents = [
            Document.checked(**dict(each) | {"metadata": options.metadata | each.metadata})
            for each in reading.documents
        ]
    return reading
