"""Reads the audit trail, and enters what no other transaction does: searches and profiles."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from twinrank.auth.caller import Caller
from twinrank.domain.keys import ALL_COLLECTIONS
from twinrank.domain.passages import IndexedPassage
from twinrank.domain.profiles import Profile
from twinrank.domain.search import Audience
from twinrank.domain.trail import TrailPage, TrailQuery
from twinrank.settings import Settings
from twinrank.store import trail
from twinrank.store.database import Database
from twinrank.text.quotations import word_runs


class Trail:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._settings = settings

    def page(self, caller: Caller, query: TrailQuery) -> TrailPage:
        with self._database.read() as connection:
            return trail.page(connection, query, caller.grant.collections)

    def record_read(
        self,
        caller: Caller,
        collection: str,
        action: str,
        subject: str,
        audience: Audience,
        passages: Sequence[IndexedPassage],
        **private: Any,
    ) -> None:
        """Enter a search or a passage read, if the operator asks. `private` holds query text."""
        if self._settings.search_trail == "off":
            return
        detail: dict[str, Any] = {
            "principals": sorted(caller.principals(audience.principals)),
            "filter": audience.filter,
            "passages": [[each.document_id, each.passage_id] for each in passages],
        }
        if private and self._settings.search_trail == "queries":
            detail |= private
            # Compaction cannot tell this later, when the passage's text is gone.
            asked = word_runs("\n".join([private["query"], *private["queries"]]))
            if asked and (
                quoted := [
                    each.passage_id
                    for each in passages
                    if asked & word_runs(f"{each.title}\n{each.text}")
                ]
            ):
                detail["quoted"] = quoted
        with self._database.write_rows() as connection:
            trail.record(connection, caller.actor, "search", action, subject, detail, collection)

    def record_profiles(self, profiles: Iterable[Profile]) -> None:
        """Enter each profile that is not the one last entered under its name."""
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
