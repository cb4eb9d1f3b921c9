"""Sorts the named values of a record or front matter into a document's fields and metadata."""

import difflib
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from twinrank.domain.access import RULE_KINDS
from twinrank.domain.documents import Document
from twinrank.domain.errors import InvalidRequest, describe_faults
from twinrank.ingest.readers.base import unclear_access

# A rule under one of these names would become harmless metadata, and the document public.
_LOOKS_LIKE_ACCESS = frozenset(
    "acl allow allowed_groups allowed_users deny permissions principals require restricted".split()
)


def document_from(values: Mapping[Any, Any], defaults: Mapping[str, Any]) -> Document:
    """Names that are no field of a document become its metadata. Letter case is ignored."""
    fields: dict[str, Any] = {}
    extra: dict[str, Any] = {}
    for key, value in values.items():
        name = str(key).strip().lower()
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
        # Beside a rule that is stated, what is stated as metadata is just that.
        _refuse_stray_rules(extra if "access" in fields else fields["metadata"])
    try:
        return Document.model_validate({**defaults, **fields})
    except ValidationError as error:
        faults = describe_faults(error.errors())
        if any(fault["loc"][0] == "access" for fault in error.errors()):
            raise unclear_access(faults) from error
        too_large = "the limit is" in faults
        raise InvalidRequest(faults, code="too_large" if too_large else None) from error


def resembles_access(name: str) -> bool:
    name = name.strip().lower().replace("-", "_")
    if name in _LOOKS_LIKE_ACCESS or name.startswith(("access.", "access:", "access_control")):
        return True
    misspelt = difflib.SequenceMatcher(None, name, "access").ratio() >= 0.8
    return misspelt and len(name) <= len("access") + 1


def _refuse_stray_rules(metadata: Mapping[Any, Any]) -> None:
    for key, value in metadata.items():
        holds_rule = isinstance(value, Mapping) and any(kind in value for kind in RULE_KINDS)
        if holds_rule or resembles_access(str(key)):
            raise unclear_access(
                f"{key!r} looks like a rule; write it as access: {{allow: [...]}}, or rename it"
            )
