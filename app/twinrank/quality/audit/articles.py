"""Documents as the audit compares them."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from twinrank.domain.audit import Excerpt
from twinrank.domain.documents import Document
from twinrank.domain.passages import Passage
from twinrank.domain.validity import period
from twinrank.text.analysis import terms
from twinrank.text.markup import plain_text
from twinrank.text.outline import Outline, outline_of

_AUDIENCE_FIELD = re.compile(
    r"locale|lang|plan|tier|region|country|market|product|platform|version|edition|brand|tenant|audience",
    re.IGNORECASE,
)
_EXCERPT_CHARACTERS = 400


@dataclass(frozen=True)
class Article:
    document: Document
    passages: list[Passage]
    language: str
    audience_fields: Collection[str]

    @cached_property
    def outline(self) -> Outline:
        return outline_of(self.document.text)

    @cached_property
    def terms(self) -> list[str]:
        return terms(plain_text(self.document.text), self.language)

    def excerpt(self, text: str) -> Excerpt:
        shown = text if len(text) <= _EXCERPT_CHARACTERS else text[:_EXCERPT_CHARACTERS] + "…"
        return Excerpt(document_id=self.document.id, title=self.document.title, text=shown)

    def shares_audience_with(self, other: "Article") -> bool:
        """False for translations, and for variants by plan, place, product, reader or period."""
        mine, theirs = self.document, other.document
        if (mine.translation_of or mine.id) == (theirs.translation_of or theirs.id):
            return False
        common = self._audience.keys() & other._audience.keys()
        if any(self._audience[name].isdisjoint(other._audience[name]) for name in common):
            return False
        first, last = zip(self._period, other._period, strict=True)
        return self.language == other.language and max(first) <= min(last)

    @cached_property
    def _audience(self) -> dict[str, set[str]]:
        named = {
            name: {str(each).lower() for each in (value if isinstance(value, list) else [value])}
            for name, value in self.document.metadata.items()
            if value not in (None, [], "")
            and (name in self.audience_fields or _AUDIENCE_FIELD.search(name))
        }
        access = self.document.access
        return named | (
            {"\0allow": set(access.allow)} if access and access.allow is not None else {}
        )

    @cached_property
    def _period(self) -> tuple[float, float]:
        bounds = dict(period(self.document.valid_from, self.document.valid_until))
        return bounds.get("valid_from", -math.inf), bounds.get("valid_until", math.inf)
