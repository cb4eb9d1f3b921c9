"""Lists the files of a folder, for sending. Only the server parses them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PurePosixPath

from twinrank.domain import limits
from twinrank.domain.files import SUFFIXES, suffix_of

_BEIR_CORPUS = "corpus.jsonl"
_PART_BYTES = 8 * limits.MIB


@dataclass(frozen=True)
class LocalFile:
    name: str
    path: Path
    start: int = 0
    size: int = 0

    def read(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.start)
            return file.read(self.size)


@dataclass
class Folder:
    files: list[LocalFile] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    """Why each file that cannot be sent was refused, by its name."""
    is_complete: bool = True
    """False if a subfolder could not be listed."""
    skipped: int = 0

    @property
    def names(self) -> list[str]:
        return [*(file.name for file in self.files), *self.failures]

    def add(self, path: Path, name: str) -> None:
        name = name.encode(errors="backslashreplace").decode()
        try:
            size = path.stat().st_size
            has_lines = suffix_of(name) in (".jsonl", ".ndjson")
            if size <= limits.UPLOAD_BYTES and not (has_lines and _is_too_long(path, size)):
                self.files.append(LocalFile(name, path, 0, size))
            elif has_lines:
                self.files += _parts(name, path, size)
            else:
                self.failures[name] = f"it is too large: over {limits.UPLOAD_BYTES:,} bytes"
        except OSError as error:
            self.failures[name] = str(error.strerror)

    def add_folder(self, root: Path, name: PurePosixPath) -> None:
        """Hidden files and Office's lock files are left out, and linked folders not followed."""
        if (root / _BEIR_CORPUS).is_file() and (root / "qrels").is_dir():
            self.add(root / _BEIR_CORPUS, str(name / _BEIR_CORPUS))
            return

        def below(path: str) -> PurePosixPath:
            return name / Path(path).relative_to(root).as_posix()

        def on_error(error: OSError) -> None:
            self.is_complete = False
            self.failures[str(below(error.filename))] = str(error.strerror)

        for parent, children, names in os.walk(root, onerror=on_error):
            children[:] = sorted(child for child in children if not child.startswith("."))
            for each in sorted(each for each in names if not each.startswith((".", "~$"))):
                if suffix_of(each) in SUFFIXES:
                    self.add(Path(parent, each), str(below(parent) / each))
                else:
                    self.skipped += 1


def _is_too_long(path: Path, size: int) -> bool:
    with path.open("rb") as file:
        return size > 2 * _PART_BYTES or any(islice(file, limits.FILE_DOCUMENTS, None))


def _parts(name: str, path: Path, size: int) -> Iterator[LocalFile]:
    """A large JSON Lines file, such as an export, is sent in pieces that end with a line."""
    with path.open("rb") as file:
        start, number = 0, 1
        while start < size:
            end = start
            for line in islice(file, limits.FILE_DOCUMENTS):
                if (end := min(end + len(line), size)) > start + _PART_BYTES:
                    break
            if end == start:
                raise OSError(0, "it changed while it was being read")
            yield LocalFile(f"{name}/part-{number}.jsonl", path, start, end - start)
            start, number = end, number + 1
