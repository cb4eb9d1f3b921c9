"""Sorts the named values of a record or front matter into a document's fields and metadata."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from twinrank.domain.documents import Document
from twinrank.domain.errors import InvalidRequest, describe_faults
from twinrank.domain.files import SUFFIXES, suffix_of
from twinrank.ingest.readers.base import File, Reading, Withheld, unclear_access
from twinrank.ingest.readers.markers import find_markers, is_insiders_note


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
        # The rule says who may read it. Beside it, what is stated as metadata is just that.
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
