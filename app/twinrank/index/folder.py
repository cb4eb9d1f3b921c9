"""One collection's index files, and the checkpoint that says how far they go."""

import shutil
from pathlib import Path

from pydantic import BaseModel

from twinrank.index.dense import DenseIndex
from twinrank.index.segment import Segment
from twinrank.store.collections import CollectionRecord

# Raise it when the analyser or either index's layout changes: indexes are then rebuilt.
_FORMAT = 3


class _Checkpoint(BaseModel):
    origin: str
    sequence: int
    segments: list[str]


class IndexFolder:
    def __init__(self, path: Path, collection: CollectionRecord) -> None:
        self._path = path
        self._origin = f"{_FORMAT} {collection.id} {collection.epoch} {collection.generation.id}"
        self._checkpoint = path / "checkpoint.json"
        self.sparse = path / "sparse"
        self.dense = path / "dense"

    def restore(self) -> tuple[int, DenseIndex]:
        """The checkpoint's sequence and segments. Raises if they are missing or not ours."""
        checkpoint = _Checkpoint.model_validate_json(self._checkpoint.read_bytes())
        if checkpoint.origin != self._origin:
            raise ValueError("they were built from another store, or by another version")
        for path in self.dense.iterdir():
            if path.name.partition(".")[0] not in checkpoint.segments:
                path.unlink()
        sealed = tuple(Segment.open(self.dense, name) for name in checkpoint.segments)
        return checkpoint.sequence, DenseIndex(sealed)

    def save(self, sequence: int, dense: DenseIndex) -> None:
        # Nothing here is synced to disk: what a power cut damages fails `restore`, and is rebuilt.
        names = [segment.name for segment in dense.sealed]
        draft = self._checkpoint.with_suffix(".draft")
        checkpoint = _Checkpoint(origin=self._origin, sequence=sequence, segments=names)
        draft.write_text(checkpoint.model_dump_json())
        draft.replace(self._checkpoint)

    def discard(self, segment: Segment) -> None:
        for path in self.dense.glob(f"{segment.name}.*"):
            path.unlink()

    def reset(self) -> None:
        shutil.rmtree(self._path, ignore_errors=True)
        self.dense.mkdir(parents=True)
