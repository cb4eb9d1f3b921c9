"""The folders that a section's page withholds, as Hugo's `cascade` does."""

from collections.abc import Mapping
from pathlib import PurePosixPath

import sqlalchemy as sa

from twinrank.store import sources
from twinrank.store.collections import CollectionRecord
from twinrank.store.sources import FileState, Origin


class WithheldFolders:
    def __init__(
        self,
        connection: sa.Connection,
        collection: CollectionRecord,
        arriving: Mapping[Origin, FileState],
    ) -> None:
        """`arriving` has the files of a load, whose states replace the stored ones."""
        states = {
            (source, name): state
            for source in {origin.source for origin in arriving}
            for name, state in sources.section_states(connection, collection, source).items()
        }
        states |= {(origin.source, origin.file): state for origin, state in arriving.items()}
        self._reasons = {
            (source, PurePosixPath(name).parent): state.withholds_folder
            for (source, name), state in states.items()
            if state.withholds_folder
        }

    def reason_for(self, source: str, file: str) -> str | None:
        folders = PurePosixPath(file).parents if self._reasons else ()
        return next(filter(None, (self._reasons.get((source, each)) for each in folders)), None)
