"""Faults that show in one article alone: exposed internal text, poor structure, and age."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from twinrank.domain.audit import Finding, FindingKind
from twinrank.domain.documents import Document
from twinrank.domain.errors import InvalidRequest
from twinrank.domain.metadata import instant, microseconds
from twinrank.ingest.readers.front_matter import markers_in_text, split_front_matter
from twinrank.ingest.readers.markers import drafts_folder, find_markers
from twinrank.quality.audit.articles import ANALYSED_CHARACTERS, Article
from twinrank.text.analysis import terms
from twinrank.text.comments import unseen_parts
from twinrank.text.markup import plain_text

# Front matter that was converted as part of an HTML page is escaped, and may be on one line.
_CONVERTED = re.compile(r"\s*\\[-+]\\?[-+]\\?[-+]\s(.{1,2000}?)(?:[-+]\\?){3}", re.DOTALL)
_BEFORE_NAME = re.compile(r" (?=[\w-]+(?::| =)(?: |$))")

_IMAGE = re.compile(r"!\[[^\[\]]{0,500}\]\([^()]{0,2000}\)|<img\s[^<>]{0,2000}>")
_POINTS_ELSEWHERE = re.compile(
    r"\b(?:see|as|shown|described|mentioned) (?:above|below)\b|\bsame as\b|\b(?:TBD|TODO)\b", re.I
)
_UPDATED_FIELDS = (
    "updated",
    "updated_at",
    "last_updated",
    "last_update",
    "modified",
    "last_modified",
    "date",
)
_WALL_WORDS = 500
_TABLE_PASSAGES = 6
_FRAGMENT_WORDS = 12
_CAPTION_WORDS = 5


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
            evidence=[article.info.excerpt(quoted.strip())],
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


def find_structure_and_age(article: Article, stale_days: int) -> Iterator[Finding]:
    def finding(kind: FindingKind, severity: float, summary: str, text: str) -> Finding:
        return Finding(
            kind=kind,
            severity=severity,
            summary=summary,
            evidence=[article.info.excerpt(text.strip())],
        )

    text, outline = article.document.text, article.outline

    def word_count(markdown: str) -> int:
        shown = plain_text(markdown)
        pieces = (
            shown[at : at + ANALYSED_CHARACTERS] for at in range(0, len(shown), ANALYSED_CHARACTERS)
        )
        return sum(len(terms(piece, article.language)) for piece in pieces)

    without_images, images = _IMAGE.subn("", text)
    headings = sum(word_count(text[each.start : each.end]) for each in outline.headings)
    if word_count(without_images) - headings <= (_CAPTION_WORDS if images else 0):
        what = "only images, which cannot be searched" if images else "no text"
        yield finding("empty", 0.7, f"It has {what}. Write the answer out.", text)

    longest = max((text[start:end] for start, end in outline.paragraphs), key=len, default="")
    if (count := word_count(longest)) > _WALL_WORDS and "\f" not in text:
        summary = f"One paragraph has {count:,} words, and is cut mid-thought. Add headings."
        yield finding("wall_of_text", _severity(count / _WALL_WORDS), summary, longest)

    starts = [passage.start for passage in article.passages]
    for table in outline.tables:
        pieces = bisect_left(starts, table.end) - bisect_left(starts, table.body_start) + 1
        if pieces >= _TABLE_PASSAGES:
            summary = f"One table fills {pieces} passages that all look alike. Split it by topic."
            yield finding("giant_table", _severity(pieces / _TABLE_PASSAGES), summary, table.header)

    for passage in article.passages:
        piece = text[passage.start : passage.end]
        if _POINTS_ELSEWHERE.search(piece) and word_count(piece) < _FRAGMENT_WORDS:
            yield finding(
                "fragment", 0.3, "This passage means nothing alone. Say it in place.", piece
            )

    now, document = datetime.now(UTC), article.document
    if article.info.period[1] < microseconds(now):
        summary = (
            f"It expired on {document.valid_until}, and is never returned. Renew or delete it."
        )
        yield finding("expired", 0.35, summary, text)
    elif updated := next(filter(None, map(document.metadata.get, _UPDATED_FIELDS)), None):
        moment = instant(str(updated))
        if moment is not None and moment < microseconds(now - timedelta(days=stale_days)):
            yield finding("stale", 0.15, f"It has not been touched since {updated}.", text)


def _severity(times_the_limit: float) -> float:
    return 0.8 - 0.4 / math.sqrt(times_the_limit)
