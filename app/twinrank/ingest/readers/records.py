"""JSON and JSON Lines: documents in the API's shape or BEIR's, FAQ records, or Zendesk's."""

from typing import Any

from twinrank.domain.documents import Document
from twinrank.domain.errors import InvalidRequest
from twinrank.domain.files import suffix_of
from twinrank.ingest.readers import zendesk
from twinrank.ingest.readers.base import File, Reading, unreadable
from twinrank.ingest.readers.fields import Columns, document_from
from twinrank.text.decoding import decode
from twinrank.text.json_lines import parse_json, parse_json_lines

_ALWAYS_EXPORTED = frozenset({"id", "text", "title", "metadata", "access"})


def read(file: File) -> Reading:
    reading, columns = Reading([]), Columns(file)

    def add(record: dict[str, Any]) -> None:
        if zendesk.is_article(record):
            zendesk.add_article(record, reading)
            return
        if record.get("access", {}) is None:
            del record["access"]
        if reading.kind == "export":
            reading.count(document := document_from(record, {}))
            reading.documents.append(document)
        else:
            columns.add(reading, record, columns.fields(record))

    text = decode(file.data)
    if not text.strip():
        # Read as no documents, a failed export would delete what the last one loaded.
        raise unreadable("damaged", "the file is empty")
    if suffix_of(file.name) != ".json":
        if all(parse_json_lines(text, _is_exported)):
            reading.kind = "export"
        list(parse_json_lines(text, add))
        return reading
    content = parse_json(text)
    if isinstance(content, dict):
        if isinstance(content.get("articles"), list):
            reading.export = zendesk.paging(content)
        content = content.get("documents", content.get("articles", [content]))
    if not isinstance(content, list) or not all(isinstance(record, dict) for record in content):
        raise InvalidRequest("expected an object, a list of them, or a list under `documents`")
    if content and all(map(_is_exported, content)):
        reading.kind = "export"
    for number, record in enumerate(content, start=1):
        try:
            add(record)
        except InvalidRequest as error:
            raise InvalidRequest(f"record {number}: {error.detail}", code=error.code) from None
    return reading


def _is_exported(record: dict[str, Any]) -> bool:
    """Whether `twinrank export` could have written it. An export must read back whole."""
    has_rule = isinstance(record.get("access"), dict)
    return has_rule and _ALWAYS_EXPORTED <= record.keys() <= Document.model_fields.keys()
