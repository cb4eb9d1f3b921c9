"""Reads files into documents."""

from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from twinrank.domain.documents import Document
from twinrank.domain.errors import InvalidRequest
from twinrank.ingest.readers.markdown import read_markdown
from twinrank.ingest.readers.records import read_json_lines
from twinrank.text.decoding import decode

_READERS: dict[str, Callable[[str, str], Iterator[Document]]] = {
    ".md": read_markdown,
    ".markdown": read_markdown,
    ".txt": read_markdown,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
}


def is_readable(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in _READERS


def read_file(name: str, data: bytes) -> list[Document]:
    """All of a file's documents or none. `name` is its path below the folder being loaded."""
    suffix = PurePosixPath(name).suffix
    if not is_readable(name):
        raise InvalidRequest(f"this kind of file cannot be read; use one of {', '.join(_READERS)}")
    return list(_READERS[suffix.lower()](name.removesuffix(suffix), decode(data)))
