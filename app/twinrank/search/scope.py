"""The one place where a caller and a request become the passages they may reach."""

from twinrank.auth.caller import Action, Caller
from twinrank.domain.access import visible_to
from twinrank.domain.conditions import AllOf
from twinrank.domain.filters import parse_filter
from twinrank.domain.search import Audience
from twinrank.index.indexes import Indexes
from twinrank.index.snapshot import Scope
from twinrank.store.collections import CollectionRecord


def open_scope(
    indexes: Indexes, caller: Caller, collection: CollectionRecord, audience: Audience
) -> Scope:
    caller.require(Action.SEARCH, collection.name)
    conditions = [visible_to(caller.principals(audience.principals)), caller.confinement]
    if audience.filter:
        conditions.append(parse_filter(audience.filter))
    return Scope(indexes.snapshot(collection), AllOf(tuple(conditions)))
