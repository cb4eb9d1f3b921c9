"""The one place where a caller and a request become the passages that they may reach."""

from datetime import UTC, datetime

from twinrank.auth.caller import Action, Caller
from twinrank.domain.access import visible_to
from twinrank.domain.conditions import AllOf, has
from twinrank.domain.filters import fields_of, parse_filter
from twinrank.domain.metadata import DOCUMENT_ID_FIELD, equality_fact, presence_fact
from twinrank.domain.search import Audience
from twinrank.domain.validity import valid_at
from twinrank.engine.protocol import Snapshot, View
from twinrank.store.collections import CollectionRecord


def open_view(
    snapshot: Snapshot, caller: Caller, collection: CollectionRecord, audience: Audience
) -> tuple[View, list[str]]:
    """The view, and warnings about the request that tell nothing of hidden documents."""
    caller.require(Action.SEARCH, collection.name)
    rules = (
        visible_to(caller.principals(audience.principals)),
        caller.confinement,
        valid_at(datetime.now(UTC)),
    )
    view = permitted = snapshot.view(AllOf(rules))
    warnings = []
    if audience.filter:
        view = view.where(parse_filter(audience.filter))
        warnings = [
            f"filter: no document that this search may see has the field {field!r}"
            for field in fields_of(audience.filter)
            if not permitted.where(has(presence_fact(field))).size
        ]
    return view.in_locales(audience.locales) if audience.locales else view, warnings


def rows_of(view: View, document_id: str) -> list[int]:
    """Those of a document's passages that are in the view, in reading order."""
    its_own = view.where(has(equality_fact(DOCUMENT_ID_FIELD, document_id)))
    return list(its_own.scan()["row"].tolist())
