"""The one place where a caller and a request become the passages they may reach."""

from datetime import UTC, datetime

from twinrank.auth.caller import Action, Caller
from twinrank.domain.access import visible_to
from twinrank.domain.conditions import AllOf, HasAny, has
from twinrank.domain.filters import fields_of, parse_filter
from twinrank.domain.locales import LOCALE_FIELD, by_preference
from twinrank.domain.metadata import presence_fact
from twinrank.domain.search import Audience
from twinrank.domain.validity import valid_at
from twinrank.index.snapshot import Scope, Snapshot
from twinrank.store.collections import CollectionRecord


def open_scope(
    snapshot: Snapshot,
    caller: Caller,
    collection: CollectionRecord,
    audience: Audience,
) -> tuple[Scope, list[str]]:
    """The scope, and warnings about the request that tell nothing of hidden documents."""
    caller.require(Action.SEARCH, collection.name)
    rules = (
        visible_to(caller.principals(audience.principals)),
        caller.confinement,
        valid_at(datetime.now(UTC)),
    )
    scope = permitted = Scope.of(snapshot, AllOf(rules))
    warnings = []
    if audience.filter:
        scope = scope.where(parse_filter(audience.filter))
        warnings = [
            f"filter: no document that this search may see has the field {field!r}"
            for field in fields_of(audience.filter)
            if not permitted.where(has(presence_fact(field)))
        ]
    if audience.locales:
        suitable = by_preference(scope.values(LOCALE_FIELD), audience.locales)
        scope = scope.where(HasAny(LOCALE_FIELD, frozenset(suitable)))
        scope = scope.best_translations([has((LOCALE_FIELD, locale)) for locale in suitable])
    return scope, warnings
