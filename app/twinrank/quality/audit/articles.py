"""Documents as the audit compares them, and the temporary file that holds them meanwhile."""

import math
import pickle
import re
from array import array
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import IO, Generic, TypeVar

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
ANALYSED_CHARACTERS = 200_000
"""The most text analysed at once. A longer article is compared by its start."""

Item = TypeVar("Item")

# Enough to cache an item and all the candidates that it is compared with.
_CACHED = 64


@dataclass(frozen=True)
class ArticleInfo:
    """Which article it is and whom it is for, without its text."""

    id: str
    title: str
    original: str
    language: str
    audience: dict[str, set[str]]
    period: tuple[float, float]

    def excerpt(self, text: str) -> Excerpt:
        if len(text) > _EXCERPT_CHARACTERS:
            text = text[:_EXCERPT_CHARACTERS] + "…"
        return Excerpt(document_id=self.id, title=self.title, text=text)

    def shares_audience_with(self, other: "ArticleInfo") -> bool:
        """False for translations, and for variants by plan, place, product, reader or period."""
        if self.original == other.original:
            return False
        common = self.audience.keys() & other.audience.keys()
        if any(self.audience[name].isdisjoint(other.audience[name]) for name in common):
            return False
        first, last = zip(self.period, other.period, strict=True)
        return self.language == other.language and max(first) <= min(last)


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
        return terms(plain_text(self.document.text[:ANALYSED_CHARACTERS]), self.language)

    @cached_property
    def info(self) -> ArticleInfo:
        document = self.document
        bounds = dict(period(document.valid_from, document.valid_until))
        return ArticleInfo(
            document.id,
            document.title,
            document.translation_of or document.id,
            self.language,
            self._audience(),
            (bounds.get("valid_from", -math.inf), bounds.get("valid_until", math.inf)),
        )

    def _audience(self) -> dict[str, set[str]]:
        named = {
            name: {str(each).lower() for each in (value if isinstance(value, list) else [value])}
            for name, value in self.document.metadata.items()
            if value not in (None, [], "")
            and (name in self.audience_fields or _AUDIENCE_FIELD.search(name))
        }
        if (access := self.document.access) and access.allow is not None:
            named["\0allow"] = set(access.allow)
        return named


class DiskList(Generic[Item]):
    """Items in a temporary file, which several lists may share."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets = array("q")
        self._cached = lru_cache(_CACHED)(self._read)

    def append(self, item: Item) -> None:
        self._offsets.append(self._file.seek(0, 2))
        pickle.dump(item, self._file)

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, number: int) -> Item:
        return self._cached(number)

    def _read(self, number: int) -> Item:
        self._file.seek(self._offsets[number])
        item: Item = pickle.load(self._file)
        return item
