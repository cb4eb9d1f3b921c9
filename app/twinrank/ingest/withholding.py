"""What is withheld for another file's sake: a section's pages, and a draft's translations."""

from pathlib import PurePosixPath

import sqlalchemy as sa

from twinrank.ingest.manifest import Load
from twinrank.store import sources
from twinrank.store.collections import CollectionRecord

_PAGES = (".md", ".markdown", ".txt", ".html", ".htm")


class Withholding:
    def __init__(self, connection: sa.Connection, collection: CollectionRecord, load: Load) -> None:
        """The states of the load's files replace the stored ones."""
        self._where = connection, collection
        self._arriving = {(f.origin.source, f.origin.file): f.state for f in load.files}
        sections = {
            (source, name): state
            for source in {source for source, _ in self._arriving}
            for name, state in sources.section_states(*self._where, source).items()
        }
        self._folders = {
            (source, PurePosixPath(name).parent): state.withholds_folder
            for (source, name), state in (sections | self._arriving).items()
            if state.withholds_folder
        }

    def reason(self, source: str, file: str, original: str | None) -> str | None:
        """`original` is what the document is a translation of."""
        for folder in PurePosixPath(file).parents if self._folders else ():
            if reason := self._folders.get((source, folder)):
                return reason
        if (
            original
            and PurePosixPath(file).suffix in _PAGES
            and self._is_withheld(source, original)
        ):
            return f"it is a translation of {original}, which is not for readers"
        return None

    def _is_withheld(self, source: str, document_id: str) -> bool:
        names = [document_id + suffix for suffix in _PAGES]
        stored = sources.states(*self._where, source, names)
        states = [
            s for name in names if (s := self._arriving.get((source, name), stored.get(name)))
        ]
        return bool(states) and all(each.withheld and not each.documents for each in states)
