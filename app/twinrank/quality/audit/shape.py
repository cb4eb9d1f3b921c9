"""Articles that cut badly into passages, and articles that have aged."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from twinrank.domain.audit import Finding, FindingKind
from twinrank.domain.metadata import instant, microseconds
from twinrank.domain.validity import period
from twinrank.quality.audit.articles import ANALYSED_CHARACTERS, Article
from twinrank.text.analysis import terms
from twinrank.text.markup import plain_text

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


def find_in(article: Article, stale_days: int) -> Iterator[Finding]:
    def finding(kind: FindingKind, severity: float, summary: str, text: str) -> Finding:
        return Finding(
            kind=kind,
            severity=severity,
            summary=summary,
            evidence=[article.label.excerpt(text.strip())],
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
        yield finding("wall_of_text", _growing(count / _WALL_WORDS), summary, longest)

    starts = [passage.start for passage in article.passages]
    for table in outline.tables:
        pieces = bisect_left(starts, table.end) - bisect_left(starts, table.body_start) + 1
        if pieces >= _TABLE_PASSAGES:
            summary = f"One table fills {pieces} passages that all look alike. Split it by topic."
            yield finding("giant_table", _growing(pieces / _TABLE_PASSAGES), summary, table.header)

    for passage in article.passages:
        piece = text[passage.start : passage.end]
        if _POINTS_ELSEWHERE.search(piece) and word_count(piece) < _FRAGMENT_WORDS:
            yield finding(
                "fragment", 0.3, "This passage means nothing alone. Say it in place.", piece
            )

    now, document = datetime.now(UTC), article.document
    if dict(period(None, document.valid_until)).get(
        "valid_until", microseconds(now)
    ) < microseconds(now):
        summary = (
            f"It expired on {document.valid_until}, and is never returned. Renew or delete it."
        )
        yield finding("expired", 0.35, summary, text)
    elif updated := next(filter(None, map(document.metadata.get, _UPDATED_FIELDS)), None):
        moment = instant(str(updated))
        if moment is not None and moment < microseconds(now - timedelta(days=stale_days)):
            yield finding("stale", 0.15, f"It has not been touched since {updated}.", text)


def _growing(times_the_limit: float) -> float:
    return 0.8 - 0.4 / math.sqrt(times_the_limit)
