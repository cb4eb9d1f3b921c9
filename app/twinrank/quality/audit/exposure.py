"""Stored documents that carry a marker which says that they are not meant for their readers."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from twinrank.domain.audit import Finding
from twinrank.domain.documents import Document
from twinrank.domain.errors import InvalidRequest
from twinrank.ingest.readers.front_matter import markers_in_text, split_front_matter
from twinrank.ingest.readers.markers import drafts_folder, find_markers
from twinrank.quality.audit.articles import Article
from twinrank.text.comments import unseen_parts

# Front matter that was converted as part of an HTML page is escaped, and may be on one line.
_CONVERTED = re.compile(r"\s*\\[-+]\\?[-+]\\?[-+]\s(.{1,2000}?)(?:[-+]\\?){3}", re.DOTALL)
_BEFORE_NAME = re.compile(r" (?=[\w-]+(?::| =)(?: |$))")


def find_exposure(article: Article) -> Iterator[Finding]:
    """At most one finding, which names all that is wrong with the document."""
    document = article.document
    if find_markers({"valid_until": document.valid_until}).withheld:
        return  # It has expired, so no search returns it.
    causes = list(dict.fromkeys(_marked(document)))
    try:
        cuts = unseen_parts(document.text)
    except InvalidRequest as error:
        cuts = []
        causes.append(f"it cannot be checked for hidden text ({error.detail})")
    if cuts:
        causes.append(f"its text holds {' and '.join(sorted({cut.kind for cut in cuts}))}")
    if causes:
        quoted = " ".join(document.text[cut.start : cut.end] for cut in cuts) or document.text
        yield Finding(
            kind="not_for_readers",
            severity=1.0,
            summary=f"Searches can return it, but {'; '.join(causes)}. "
            "Load its file again, or correct, restrict or delete it.",
            evidence=[article.label.excerpt(quoted.strip())],
        )


def _marked(document: Document) -> Iterator[str]:
    is_open = not (document.access and document.access.is_restricted)
    if reason := drafts_folder(document.id):
        yield reason
    text = document.text
    if converted := _CONVERTED.match(text):
        text = _BEFORE_NAME.sub("\n", converted[1].replace("\\", ""))
    front_matter: dict[Any, Any] = {}
    # A text may start with a horizontal rule. Its lines are still looked at below.
    with suppress(InvalidRequest):
        front_matter, text = split_front_matter(text)
    try:
        in_text = markers_in_text(text)
    except InvalidRequest:
        in_text = {}
        if is_open:
            yield "its text opens with an access rule that is not in force"
    if front_matter.get("access") == {}:
        del front_matter["access"]
    markers = find_markers(document.metadata, front_matter, in_text)
    if markers.withheld:
        yield markers.withheld
    else:
        for bound, moment in markers.validity.items():
            if getattr(document, bound) is None:
                yield f"its {bound} of {moment} is not in force"
    if is_open:
        yield from (f"it is open despite {each!r}" for each in (*markers.rules, *markers.audiences))
