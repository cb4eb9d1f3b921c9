"""Turns a sheet row, a JSON record or front matter into a document's fields and metadata."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError

from twinrank.domain.documents import Document
from twinrank.domain.errors import InvalidRequest, describe_faults
from twinrank.domain.files import SUFFIXES, suffix_of
from twinrank.ingest.readers.base import File, Reading, Withheld, unclear_access, unreadable
from twinrank.ingest.readers.front_matter import markers_in_text, opens_front_matter
from twinrank.ingest.readers.markers import find_markers, is_insiders_note, kind_of
from twinrank.text.comments import visible_markdown
from twinrank.text.normal_forms import normalize
from twinrank.text.sheets import column_key

_USUAL = {
    "id": ("id", "doc_id", "document_id", "article_id"),
    "text": (
        "text",
        "answer",
        "body",
        "content",
        "response",
        "solution",
        "antwort",
        "respuesta",
        "réponse",
    ),
    "title": ("title", "question", "subject", "heading", "frage", "pregunta"),
    "url": ("url", "link"),
    "language": ("language", "lang"),
}
_STARTS_AS_HTML = re.compile(r"\s*<(?:p|div|h[1-6]|ul|ol|table)[\s>]", re.IGNORECASE)


def add_document(
    reading: Reading,
    file: File,
    values: Mapping[Any, Any],
    defaults: Mapping[str, Any],
    unstored: Mapping[Any, Any] | None = None,
) -> None:
    """Add a document to those loaded or to those withheld, as its markers say.

    The markers among the `unstored` values, such as meta tags, are obeyed too.
    """
    own = {name: value for name, value in values.items() if _field(name) != "access"}
    markers = find_markers(own, unstored or {}, date_order=file.options.date_order)
    undated = {k: v for k, v in values.items() if _field(k) not in ("valid_from", "valid_until")}
    if markers.withheld:
        document = document_from(undated | markers.validity, {"text": "", **defaults})
        reading.count(document)
        reading.withheld.append(Withheld(document, markers.withheld))
        return
    document = document_from(undated | markers.validity, defaults)
    rules, audiences = markers.rules, markers.audiences
    if document.access and document.access.is_restricted:
        # With an explicit rule, audience markers and rule-like metadata are only metadata.
        outside = {name: value for name, value in own.items() if _field(name) != "metadata"}
        rules, audiences = rules and find_markers(outside, unstored or {}).rules, []
    if rules:
        raise unclear_access(
            f"{rules[0]!r} looks like a rule; write it as access: {{allow: [...]}}, or rename it"
        )
    if audiences:
        raise unclear_access(
            f"{audiences[0]!r} limits who may read it, but names no principals; "
            "add a rule such as access: {allow: [...]}, or remove the marker"
        )
    if markers.date_error:
        raise markers.date_error
    kept = {name: value for name, value in document.metadata.items() if not is_insiders_note(name)}
    if len(kept) < len(document.metadata):
        reading.omitted.add("internal notes")
        document = document.model_copy(update={"metadata": kept})
    # People name the original by its file, but its id has no extension.
    if (
        document.id == file.stem
        and suffix_of(original := document.translation_of or "") in SUFFIXES
    ):
        document = document.model_copy(update={"translation_of": original.rpartition(".")[0]})
    reading.count(document)
    reading.documents.append(document)


def document_from(values: Mapping[Any, Any], defaults: Mapping[str, Any]) -> Document:
    """Names that are no field of a document become its metadata. Letter case is ignored."""
    fields: dict[str, Any] = {}
    extra: dict[str, Any] = {}
    for key, value in values.items():
        name = _field(key)
        if name in fields:
            raise InvalidRequest(f"{name} is given twice; keep one")
        if name in Document.model_fields:
            fields[name] = value
        else:
            extra[str(key)] = value
    if "access" in fields and not isinstance(fields["access"], Mapping):
        raise unclear_access("access needs allow, require or deny under it, or {} for open")
    if isinstance(fields.get("title"), int | float):
        fields["title"] = str(fields["title"])
    metadata = fields.get("metadata") or {}
    if isinstance(metadata, Mapping):
        fields["metadata"] = {**extra, **metadata}
    try:
        return Document.model_validate({**defaults, **fields})
    except ValidationError as error:
        faults = describe_faults(error.errors())
        if any(fault["loc"][0] == "access" for fault in error.errors()):
            raise unclear_access(faults) from error
        too_large = "the limit is" in faults
        raise InvalidRequest(faults, code="too_large" if too_large else None) from error


def _field(name: object) -> str:
    return str(name).strip().lower()


class Columns:
    def __init__(self, file: File) -> None:
        self._file = file
        self._names = _USUAL | {
            field: (column_key(name),) for field, name in file.options.columns.items()
        }
        self._repeats: Counter[str] = Counter()

    @property
    def expected(self) -> str:
        return (
            f"a column named {' or '.join(self._names['text'][:4])}, or name it with --text-column"
        )

    def has_text(self, keys: set[str]) -> bool:
        return not keys.isdisjoint(self._names["text"])

    def is_known(self, key: str) -> bool:
        """Whether a column of this name holds a field or a rule."""
        return any(key in usual for usual in self._names.values()) or kind_of(key) == "rule"

    def fields(self, names: Iterable[str]) -> dict[str, str]:
        """The field that each of these columns holds, for those that hold one."""
        by_key = {column_key(name): name for name in names}
        found = {
            field: next((by_key[key] for key in usual if key in by_key), None)
            for field, usual in self._names.items()
        }
        for field, name in self._file.options.columns.items():
            if found[field] is None:
                raise unreadable("missing_column", f"there is no column {name!r}")
        return {name: field for field, name in found.items() if name is not None}

    def add(
        self,
        reading: Reading,
        cells: Mapping[str, Any],
        fields: Mapping[str, str],
        unstored: Mapping[str, Any] | None = None,
    ) -> None:
        values: dict[str, Any] = (
            {"metadata": {}} if "metadata" not in map(column_key, cells) else {}
        )
        displaced: dict[str, Any] = {}
        for name, value in cells.items():
            # A column named like a field that another column holds is plain metadata.
            taken = name not in fields and column_key(name) in fields.values()
            (displaced if taken else values)[fields.get(name, name)] = value
        if displaced:
            values["metadata"] = displaced | dict(values.get("metadata") or {})
        text = values.get("text")
        if isinstance(text, str) and opens_front_matter(text):
            unstored = {**markers_in_text(text), **(unstored or {})}
        # A field named `text` is the API's own, and is never converted.
        if isinstance(text, str) and "text" not in cells and _STARTS_AS_HTML.match(text):
            from twinrank.ingest.readers.html import to_markdown

            values["text"] = to_markdown(text, reading.omitted)
        if "id" not in values:
            # By content, so that sorting the rows changes no id.
            subject = normalize("NFC", str(values.get("title") or values.get("text")))
            self._repeats[subject] += 1
            identity = f"{self._repeats[subject]} {subject}".encode(errors="replace")
            values["id"] = f"{self._file.stem}#{hashlib.sha256(identity).hexdigest()[:10]}"
        if isinstance(values.get("metadata"), dict):
            values["metadata"] = _visible(values["metadata"], reading.omitted)
        values = _visible(values, reading.omitted) | {"id": values["id"]}
        add_document(reading, self._file, values, {}, unstored)


def _visible(values: dict[str, Any], omitted: set[str]) -> dict[str, Any]:
    """Titles and metadata are served too, so they lose their comments as the text does."""
    return {
        name: visible_markdown(value, omitted) if isinstance(value, str) else value
        for name, value in values.items()
    }
