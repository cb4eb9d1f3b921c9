"""Recognises the usual names of a record's fields, in a sheet or in JSON."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from twinrank.ingest.readers.base import File, Reading, unreadable
from twinrank.ingest.readers.fields import add_document
from twinrank.ingest.readers.front_matter import markers_in_text, opens_front_matter
from twinrank.ingest.readers.markers import kind_of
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
