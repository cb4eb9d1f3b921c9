"""One collection's index files, and the checkpoint that says how far they go."""

import shutil
from pathlib import Path

import sqlalchemy as sa
from pydantic import BaseModel

from twinrank.engine.local.segment import Segment
from twinrank.engine.local.segments import Segments
from twinrank.engine.local.snapshot import LocalSnapshot
from twinrank.store import collections
from twinrank.store.collections import CollectionRecord, Position

# Raise it when the analyser or either index's layout changes: indexes are then rebuilt.
_FORMAT = 7


class _Checkpoint(BaseModel):
    origin: str
    sequence: int
    reached: Position = Position(0, 0)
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
        self._saved: _Checkpoint | None = None
        self.reached = Position(0, 0)
        """The latest state of the store that the files may hold. A failed update counts too."""

    def restore(
        self, connection: sa.Connection, collection: CollectionRecord
    ) -> tuple[int, Segments]:
        """The checkpoint's sequence, and its segments if they are of the present generation."""
        checkpoint = _Checkpoint.model_validate_json(self._checkpoint.read_bytes())
        if checkpoint.origin != origin_of(collection):
            raise ValueError("they predate a restore, a compaction or an upgrade")
        if not collections.has_passed(connection, collection, checkpoint.reached):
            raise ValueError("the store has gone backwards, or is far ahead of them")
        self._saved = checkpoint
        names = checkpoint.segments if checkpoint.generation == collection.generation.id else []
        for path in self.dense.iterdir():
            if path.name.partition(".")[0] not in names:
                path.unlink()
        return checkpoint.sequence, Segments(
            tuple(Segment.open(self.dense, name) for name in names)
        )

    def begin_update(self, position: Position) -> None:
        """Call it before the files take in any change up to this position."""
        if self._saved and self._saved.reached != position:
            self._write(self._saved.model_copy(update={"reached": position}))
        self.reached = position

    def save(self, origin: str, snapshot: LocalSnapshot) -> None:
        checkpoint = _Checkpoint(
            origin=origin,
            sequence=snapshot.sequence,
            reached=self.reached,
            generation=snapshot.generation.id,
            segments=[segment.name for segment in snapshot.segments.sealed],
        )
        self._write(checkpoint)

    def discard(self, segment: Segment) -> None:
        for path in self.dense.glob(f"{segment.name}.*"):
            path.unlink()

    def reset(self) -> None:
        """Open snapshots go on reading the files that they have mapped."""
        self._saved = None
        shutil.rmtree(self._path, ignore_errors=True)
        self.dense.mkdir(parents=True, exist_ok=True)

    def _write(self, checkpoint: _Checkpoint) -> None:
        # Nothing here is synced to disk: what a power cut damages fails `restore`, and is rebuilt.
        draft = self._checkpoint.with_suffix(".draft")
        draft.write_text(checkpoint.model_dump_json())
        draft.replace(self._checkpoint)
        self._saved = checkpoint
