"""Documents, as they are written and read."""

import json
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    field_validator,
)

from twinrank.domain import limits
from twinrank.domain.access import Access
from twinrank.domain.conditions import Fact, Measure
from twinrank.domain.errors import InvalidRequest, describe_faults
from twinrank.domain.locales import locale_facts
from twinrank.domain.metadata import DOCUMENT_ID_FIELD, Metadata, describe
from twinrank.domain.shapes import Reply, Strict, most_repeated, omitted_if_none, text_within
from twinrank.domain.validity import Moment, period

DocumentId = Annotated[
    str,
    StringConstraints(min_length=1),
    text_within(limits.ID_BYTES),
    BeforeValidator(
        lambda value: str(value) if type(value) is int else value,
        json_schema_input_type=str | int,
    ),
]
Language = Annotated[str, StringConstraints(pattern=r"^[A-Za-z]{2,8}([-_][A-Za-z0-9]{1,8}){0,4}$")]
Url = Annotated[str, text_within(limits.URL_BYTES)]


class Document(Strict):
    id: DocumentId
    """Any text, slashes too. An integer is taken as its digits."""
    text: Annotated[str, text_within(limits.TEXT_BYTES)]
    """Markdown or plain text."""
    title: Annotated[
        str,
        text_within(limits.TITLE_BYTES),
        BeforeValidator(lambda title: "" if title is None else title),
    ] = ""
    url: Url | None = None
    language: Language | None = None
    translation_of: DocumentId | None = None
    """An id that an article's translations share, such as the original's."""
    valid_from: Moment | None = None
    valid_until: Moment | None = None
    """Outside the two, no search or passage read returns it. A date is the whole day, in UTC."""
    metadata: Metadata = Field(default_factory=dict)
    access: Access | None = None
    """Left out, a stored document keeps its rule. A new one takes that of the restricted document
    that it copies or translates, or else the collection's default."""

    @property
    def is_restricted(self) -> bool:
        return self.access is not None and self.access.is_restricted

    def same_as(self, other: "Document") -> bool:
        # As JSON, because Python holds that True == 1.
        mine, theirs = (json.dumps(each.model_dump(), sort_keys=True) for each in (self, other))
        return mine == theirs

    def describe(self) -> tuple[set[Fact], set[Measure]]:
        """All that filters and access rules can ask about this document."""
        facts, measures = describe({**self.metadata, DOCUMENT_ID_FIELD: self.id})
        facts.update(self.access.facts() if self.access else ())
        facts.update(locale_facts(self.metadata))
        measures.update(period(self.valid_from, self.valid_until))
        return facts, measures


class DocumentPatch(Strict):
    """Changes that need no embedding. Objects are merged key by key."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"metadata": {"reviewed": True}}]})

    metadata: Metadata | None = omitted_if_none()
    """A `null` value removes its key."""
    access: Access | None = omitted_if_none()
    url: Url | None = None

    def apply(self, document: Document) -> Document:
        fields = document.model_dump()
        if self.metadata is not None:
            removed = {key for key, value in self.metadata.items() if value is None}
            merged = document.metadata | self.metadata
            fields["metadata"] = {key: merged[key] for key in merged if key not in removed}
        if self.access is not None:
            fields["access"] = (fields["access"] or {}) | self.access.model_dump()
        if "url" in self.model_fields_set:
            fields["url"] = self.url
        try:
            return Document.model_validate(fields)
        except ValidationError as error:
            raise InvalidRequest(f"after the patch, {describe_faults(error.errors())}") from error


_EXAMPLE: dict[str, Any] = {
    "id": "store/gift-cards",
    "title": "Gift cards",
    "text": "Gift cards never expire, and can be spent on any hardware in the store.",
    "metadata": {"locale": "en", "product_line": "store"},
}


class DocumentBatch(Strict):
    model_config = ConfigDict(json_schema_extra={"examples": [{"documents": [_EXAMPLE]}]})

    documents: list[Document] = Field(max_length=limits.BATCH_DOCUMENTS)

    @field_validator("documents")
    @classmethod
    def _distinct(cls, documents: list[Document]) -> list[Document]:
        if repeat := most_repeated(each.id for each in documents):
            raise ValueError("the id {!r} appears {} times; send it once".format(*repeat))
        return documents


class UpsertResult(Reply):
    created: int = 0
    updated: int = 0
    unchanged: int = 0
    passages: int = 0
    """Passages that the batch's documents now have."""
    restricted: int = 0
    """Documents of the batch that now have an access rule."""
    inherited: int = 0
    """Those that took it from a restricted document that they copy or translate."""


class DocumentPage(Reply):
    documents: list[Document]
    next_cursor: str | None
    """Send it as `cursor` for the next page; `null` on the last."""
