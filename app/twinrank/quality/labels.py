"""Reads labelled questions from JSON Lines, a sheet or a BEIR folder."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from twinrank.domain.errors import InvalidRequest, describe_faults
from twinrank.domain.evaluation import LabelledQuestion
from twinrank.domain.labels import NewQuestion
from twinrank.text.decoding import decode
from twinrank.text.json_lines import parse_json_lines
from twinrank.text.sheets import SHEET_SUFFIXES, Record, column_key, read_sheet

_FIELD_OF_COLUMN = {
    **{field: field for field in LabelledQuestion.model_fields},
    **dict.fromkeys(("question", "text"), "query"),
    **dict.fromkeys(
        ("document", "documents", "document_id", "relevant_ids", "article"), "relevant"
    ),
    "tag": "tags",
}
_SEPARATORS = {
    **dict.fromkeys(("relevant", "principals", "tags", "history"), r"[;|\n]"),
    "locales": r"[;|\n,]",
}


def read_questions(path: Path, split: str = "test") -> list[LabelledQuestion]:
    """For an evaluation, where a question that has no id is known by its place in the file."""
    return [
        LabelledQuestion(**each.model_dump(exclude_unset=True) | {"id": each.id or f"q{number}"})
        for number, each in enumerate(read_new_questions(path, split), start=1)
    ]


def read_new_questions(path: Path, split: str = "test") -> list[NewQuestion]:
    try:
        questions = (
            _from_beir(path, split)
            if path.is_dir()
            else parse_questions(path.name, path.read_bytes())
        )
    except InvalidRequest as error:
        raise InvalidRequest(f"{path}: {error.detail}") from None
    if not questions:
        raise InvalidRequest(f"{path} holds no questions")
    return questions


def parse_questions(name: str, data: bytes) -> list[NewQuestion]:
    if not name.lower().endswith(SHEET_SUFFIXES):
        return list(parse_json_lines(decode(data), _question))
    records = read_sheet(
        name,
        data,
        lambda keys: {"query", "relevant"} <= set(map(_FIELD_OF_COLUMN.get, keys)),
        "the columns query and relevant",
    )
    return list(map(_from_row, records))


def _question(fields: dict[str, Any]) -> NewQuestion:
    try:
        return NewQuestion.model_validate({k.lower(): v for k, v in fields.items()})
    except ValidationError as error:
        raise InvalidRequest(describe_faults(error.errors())) from None


def _from_row(record: Record) -> NewQuestion:
    fields: dict[str, Any] = {"relevant": []}
    try:
        for column, cell in record.cells.items():
            if field := _FIELD_OF_COLUMN.get(column_key(column)):
                fields[field] = _cell(field, str(cell))
        return _question(fields)
    except (ValueError, InvalidRequest) as error:
        raise InvalidRequest(f"{record.place}: {error}") from None


def _cell(field: str, text: str) -> Any:
    separator = _SEPARATORS.get(field)
    if field == "filter" or (separator and text.startswith(("[", "{"))):
        return json.loads(text)
    if separator:
        return [item.strip() for item in re.split(separator, text) if item.strip()]
    return text


def _from_beir(folder: Path, split: str) -> list[NewQuestion]:
    qrels = folder / "qrels" / f"{split}.tsv"
    if not qrels.exists():
        raise InvalidRequest(f"a BEIR folder needs queries.jsonl and qrels/{split}.tsv")
    columns = {"query_id", "corpus_id", "score"}
    grades: dict[str, dict[str, Any]] = defaultdict(dict)
    for record in read_sheet(
        qrels.name, qrels.read_bytes(), columns.issubset, ", ".join(sorted(columns))
    ):
        cells = {column_key(column): cell for column, cell in record.cells.items()}
        if not columns <= cells.keys():
            raise InvalidRequest(f"{qrels.name}, {record.place}: a cell is empty")
        grades[cells["query_id"]][cells["corpus_id"]] = cells["score"]
    queries = parse_json_lines(decode((folder / "queries.jsonl").read_bytes()), dict)
    texts = {str(query.get("_id")): query.get("text") for query in queries}
    return [
        _question({"id": query_id, "query": texts.get(query_id), "relevant": relevant})
        for query_id, relevant in grades.items()
    ]
