"""What a source holds, and the deletion of what it holds no longer."""

from collections.abc import Mapping

from twinrank.auth.caller import Caller
from twinrank.domain.files import PruneRequest, PruneResult, SourceFile, SourceListing, suffix_of
from twinrank.index.indexes import Indexes
from twinrank.ingest.documents import erase
from twinrank.store import sources
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import Database
from twinrank.store.sources import FileState

_UNASKED_SHARE = 1 / 5


class Mirror:
    def __init__(self, database: Database, indexes: Indexes) -> None:
        self._database = database
        self._indexes = indexes

    def listing(self, collection: CollectionRecord, source: str) -> SourceListing:
        with self._database.read() as connection:
            states = sources.states(connection, collection, source)
            held = sources.holdings(connection, collection, source)
        files = {}
        for name, state in states.items():
            rules = [held[each][1] for each in state.documents if each in held]
            # A document that was deleted by other means makes its file worth reading again.
            digest = state.digest if len(rules) == len(state.documents) else None
            restricted = sum(rule.is_restricted for rule in rules)
            files[name] = SourceFile(digest=digest, documents=len(rules), restricted=restricted)
        return SourceListing(files=files)

    def prune(
        self, caller: Caller, collection: CollectionRecord, request: PruneRequest
    ) -> PruneResult:
        with self._indexes.writing(collection) as connection:
            states = sources.states(connection, collection, request.source)
            held = sources.holdings(connection, collection, request.source)
            listed = {name: states[name] for name in request.files if name in states}
            current = {each for state in listed.values() for each in state.documents}
            stale = {key: file for key, (file, _) in held.items() if key not in current}
            ids = sorted(stale)
            if stale and (gap := _gap_in_export(listed)):
                return PruneResult(documents=ids, deleted=False, held_back=gap)
            if not request.confirm and (doubt := _doubt(stale, len(held), listed)):
                return PruneResult(documents=ids, deleted=False, held_back=doubt, confirmable=True)
            if not request.dry_run:
                erase(connection, collection, ids, caller.actor)
                sources.forget(
                    connection, collection, request.source, states.keys() - listed.keys()
                )
        return PruneResult(documents=ids, deleted=not request.dry_run)


def _gap_in_export(listed: Mapping[str, FileState]) -> str | None:
    pages = [state.export for state in listed.values() if state.export]
    seen, total = (
        sum(page["articles"] for page in pages),
        max((p["total"] for p in pages), default=0),
    )
    if pages and all(page["more"] for page in pages):
        return "the export is incomplete: its last page is missing"
    return f"the export is incomplete: it has {seen} of {total} articles" if seen < total else None


def _doubt(stale: Mapping[str, str], held: int, listed: Mapping[str, FileState]) -> str | None:
    gone_kinds = {suffix_of(file) for file in stale.values() if file not in listed}
    for name, state in listed.items():
        if state.digest is None and not state.documents and suffix_of(name) in gone_kinds:
            return f"{name} could not be read, and may be where they went"
    if len(stale) > held * _UNASKED_SHARE:
        return f"that is over a fifth of the source's {held} documents"
    return None
