"""Reads the files under some paths. One bad file does not stop the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from twinrank.domain.documents import Document
from twinrank.domain.errors import InvalidRequest
from twinrank.ingest.readers import is_readable, read_file

_BEIR_CORPUS = "corpus.jsonl"


@dataclass
class Reading:
    documents: list[Document] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
    """The cause, by file."""
    skipped: int = 0


def read_paths(paths: Sequence[Path]) -> Reading:
    reading = Reading()
    file_of_id: dict[str, Path] = {}
    for root in paths:
        for path, name in _files(root):
            if path != root and not is_readable(name):
                reading.skipped += 1
                continue
            try:
                documents = read_file(name, path.read_bytes())
                file_of_id |= _claim_ids(documents, path, file_of_id)
            except InvalidRequest as error:
                reading.refused[str(path)] = error.detail
            except OSError as error:
                reading.refused[str(path)] = str(error.strerror)
            else:
                reading.documents += documents
    return reading


def _files(root: Path) -> Iterator[tuple[Path, str]]:
    """Each file, with the name that its id comes from. Hidden files and folders are left out."""
    if not root.is_dir():
        yield root, root.name
        return
    if (root / _BEIR_CORPUS).is_file() and (root / "qrels").is_dir():
        yield root / _BEIR_CORPUS, _BEIR_CORPUS
        return
    for path in sorted(root.rglob("*")):
        below = path.relative_to(root)
        if path.is_file() and not any(part.startswith(".") for part in below.parts):
            yield path, below.as_posix()


def _claim_ids(documents: list[Document], path: Path, taken: dict[str, Path]) -> dict[str, Path]:
    claimed: dict[str, Path] = {}
    for document in documents:
        if owner := taken.get(document.id) or claimed.get(document.id):
            raise InvalidRequest(f"the id {document.id!r} is already used in {owner}; change one")
        claimed[document.id] = path
    return claimed
