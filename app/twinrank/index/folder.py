"""One collection's index files, and the checkpoint that says how far they go."""

import shutil
from pathlib import Path

from pydantic import BaseModel

from twinrank.index.dense import DenseIndex
from twinrank.index.segment import Segment
from twinrank.index.snapshot import Snapshot
from twinrank.store.collections import CollectionRecord

# Raise it when the analyser or either index's layout changes: indexes are then rebuilt.
_FORMAT = 5


class _Checkpoint(BaseModel):
    origin: str
    sequence: int
    generation: str
    segments: list[str]


def origin_of(collection: CollectionRecord) -> str:
    """Indexes of another origin are of no use."""
    return f"{_FORMAT} {collection.id} {collection.epoch} {collection.compactions}"


class IndexFolder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._checkpoint = path / "checkpoint.json"
        self.sparse = path / "sparse"
        self.dense = path / "dense"

    def restore(self, collection: CollectionRecord) -> tuple[int, DenseIndex]:
        """The checkpoint's sequence, and its segments if they are of the present generation."""
        checkpoint = _Checkpoint.model_validate_json(self._checkpoint.read_bytes())
        if checkpoint.origin != origin_of(collection) or checkpoint.sequence > collection.head:
            raise ValueError("they predate a restore, a compaction or an upgrade")
        names = checkpoint.segments if checkpoint.generation == collection.generation.id else []
        for path in self.dense.iterdir():
            if path.name.partition(".")[0] not in names:
                path.unlink()
        return checkpoint.sequence, DenseIndex(
            tuple(Segment.open(self.dense, name) for name in names)
        )

    def save(self, origin: str, snapshot: Snapshot) -> None:
        # Nothing here is synced to disk: what a power cut damages fails `restore`, and is rebuilt.
        checkpoint = _Checkpoint(
            origin=origin,
            sequence=snapshot.sequence,
            generation=snapshot.generation.id,
            segments=[segment.name for segment in snapshot.dense.sealed],
        )
        draft = self._checkpoint.with_suffix(".draft")
        draft.write_text(checkpoint.model_dump_json())
        draft.replace(self._checkpoint)

    def discard(self, segment: Segment) -> None:
        for path in self.dense.glob(f"{segment.name}.*"):
            path.unlink()

    def reset(self) -> None:
        """Open snapshots go on reading the files that they have mapped."""
        shutil.rmtree(self._path, ignore_errors=True)
        self.dense.mkdir(parents=True, exist_ok=True)
