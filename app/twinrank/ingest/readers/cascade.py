"""Hugo's `cascade`, by which a section's `_index.md` marks every page below it."""

import re

from twinrank.domain.errors import InvalidRequest
from twinrank.ingest.readers.front_matter import page_markers, split_front_matter
from twinrank.ingest.readers.markers import cascades, find_markers
from twinrank.text.decoding import decode

_SECTION_PAGE = re.compile(r"(?:^|[/\\])_index(?:\.[\w-]+)?\.(?:md|markdown|html?)$", re.IGNORECASE)


def may_cascade(name: str, data: bytes) -> bool:
    return bool(_SECTION_PAGE.search(name)) and b"cascade" in data.replace(b"\0", b"").lower()


def cascaded_reason(name: str, data: bytes, date_order: str | None = None) -> str | None:
    """Why the files in this file's folder, and below it, are not for readers. It never raises.

    A `target` that narrows the cascade to some pages is not followed: all are withheld.
    """
    if not may_cascade(name, data):
        return None
    try:
        front_matter, _ = split_front_matter(decode(data))
    except InvalidRequest:
        return f"the cascade in {name} cannot be read"
    for values in cascades(front_matter):
        markers = find_markers(values, page_markers(values, ""), date_order=date_order)
        if markers.withheld:
            return f"by the cascade in {name}, {markers.withheld}"
        if limits := [*markers.rules, *markers.audiences]:
            return f"the cascade in {name} limits who may read it ({limits[0]})"
        if markers.date_error:
            return f"the cascade in {name} has a date that cannot be read"
        if markers.starts_later:
            return f"the cascade in {name} holds it back until {markers.validity['valid_from']}"
    return None
