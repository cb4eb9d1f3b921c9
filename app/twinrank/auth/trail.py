"""Reads the audit trail, and records searches and profiles, which have no transaction."""

import logging
import threading
from collections import deque
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from twinrank.auth.caller import Caller
from twinrank.domain.errors import Unavailable
from twinrank.domain.keys import ALL_COLLECTIONS
from twinrank.domain.passages import IndexedPassage
from twinrank.domain.profiles import Profile
from twinrank.domain.search import Audience
from twinrank.domain.trail import TrailPage, TrailQuery
from twinrank.settings import Settings
from twinrank.store import trail
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import Database, slices
from twinrank.text.quotations import word_runs

_MOST_UNWRITTEN = 20_000
_WRITTEN_AT_ONCE = 500

log = logging.getLogger(__name__)


class Trail:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._settings = settings
        self._unwritten: deque[dict[str, Any]] = deque()
        self._flushing = threading.Lock()

    def page(self, caller: Caller, query: TrailQuery) -> TrailPage:
        self.flush()
        with self._database.read() as connection:
            return trail.page(connection, query, caller.grant.collections)

    def record_read(
        self,
        caller: Caller,
        collection: CollectionRecord,
        action: str,
        subject: str,
        audience: Audience,
        passages: Sequence[IndexedPassage],
        **private: Any,
    ) -> None:
        """Record a search or a passage read at the next `flush`, if the operator asks for that.

        `private` holds query text.
        """
        if self._settings.search_trail == "off":
            return
        if len(self._unwritten) >= _MOST_UNWRITTEN:
            raise Unavailable("the search trail cannot be written; try again", code="trail_behind")
        detail: dict[str, Any] = {
            "principals": sorted(caller.principals(audience.principals)),
            "filter": audience.filter,
            "passages": [[each.document_id, each.passage_id] for each in passages],
        }
        if private and self._settings.search_trail == "queries":
            detail |= private
            # Note which passages the query quotes. Compaction needs that after their text is gone.
            asked = word_runs("\n".join([private["query"], *private["queries"]]))
            texts = {p.passage_id: f"{p.title}\n{p.text}" for p in passages} if asked else {}
            if quoted := [key for key, text in texts.items() if asked & word_runs(text)]:
                detail["quoted"] = quoted
        entry = {"kind": "search", "actor": caller.actor, "action": action, "subject": subject}
        place = {"collection": collection.name, "collection_id": collection.id}
        self._unwritten.append({**entry, **place, "at": datetime.now(UTC), "detail": detail})

    def flush(self) -> None:
        """An entry leaves memory only once it is stored, so a failure loses none."""
        with self._flushing:
            for batch in slices(list(self._unwritten.copy()), _WRITTEN_AT_ONCE):
                with self._database.write_rows() as connection:
                    trail.record_reads(connection, batch)
                for _ in batch:
                    self._unwritten.popleft()

    def close(self) -> None:
        try:
            self.flush()
        except Unavailable as error:
            log.error(
                "%d searches are missing from the trail: %s", len(self._unwritten), error.detail
            )

    def record_profiles(self, profiles: Iterable[Profile]) -> None:
        """Record each profile that differs from the last one recorded under its name."""
        with self._database.write() as connection:
            for profile in profiles:
                query = TrailQuery(kind="profile", subject=profile.name, limit=1)
                latest = trail.page(connection, query, [ALL_COLLECTIONS]).entries
                change = profile.changes[-1] if profile.changes else None
                detail = {
                    "version": profile.version,
                    "owner": profile.owner,
                    "change": change and change.model_dump(mode="json"),
                    "settings": profile.settings.flattened(),
                }
                if not latest or latest[0].detail != detail:
                    actor = change.author if change else profile.owner
                    trail.record(connection, actor, "profile", "in force", profile.name, detail)

    def expire(self) -> None:
        now, settings = datetime.now(UTC), self._settings
        with self._database.write() as connection:
            days = settings.trail_days, settings.search_trail_days
            trail.expire(connection, *(now - timedelta(days=each) for each in days))
