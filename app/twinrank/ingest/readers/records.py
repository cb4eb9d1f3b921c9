"""JSON Lines: one document a line, in the API's shape or BEIR's."""

from collections.abc import Iterator
from typing import Any

from twinrank.domain.documents import Document
from twinrank.ingest.readers.fields import document_from
from twinrank.text.json_lines import parse_json_lines


def read_json_lines(_name: str, content: str) -> Iterator[Document]:
    return parse_json_lines(content, _document)


def _document(record: dict[str, Any]) -> Document:
    if "access" in record and record["access"] is None:
        del record["access"]
    defaults = {"id": record.pop("_id")} if "_id" in record else {}
    return document_from(record, defaults)
