"""Reads labelled questions from JSON Lines, a sheet or a BEIR folder."""

import itertools
import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from twinrank.domain.errors import InvalidRequest, describe_faults
from twinrank.domain.evaluation import LabelledQuestion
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
_LIST_SEPARATOR = re.compile(r"[;|\n]")


def read_questions(path: Path, split: str = "test") -> list[LabelledQuestion]:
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


def parse_questions(name: str, data: bytes) -> list[LabelledQuestion]:
    numbers = itertools.count(1)
    if not name.lower().endswith(SHEET_SUFFIXES):
        return list(parse_json_lines(decode(data), lambda record: _question(record, next(numbers))))
    records = read_sheet(
        name,
        data,
        lambda keys: {"query", "relevant"} <= set(map(_FIELD_OF_COLUMN.get, keys)),
        "the columns query and relevant",
    )
    return [_from_row(record, next(numbers)) for record in records]


def _question(fields: dict[str, Any], number: int) -> LabelledQuestion:
    try:
        return LabelledQuestion.model_validate(
            {"id": f"q{number}"} | {k.lower(): v for k, v in fields.items()}
        )
    except ValidationError as error:
        raise InvalidRequest(describe_faults(error.errors())) from None


def _from_row(record: Record, number: int) -> LabelledQuestion:
    fields: dict[str, Any] = {"relevant": []}
    try:
        for column, cell in record.cells.items():
            if field := _FIELD_OF_COLUMN.get(column_key(column)):
                fields[field] = _cell(field, str(cell))
        return _question(fields, number)
    except (ValueError, InvalidRequest) as error:
        raise InvalidRequest(f"{record.place}: {error}") from None


def _cell(field: str, text: str) -> Any:
    is_list = field in ("relevant", "principals", "tags")
    if field == "filter" or (is_list and text.startswith(("[", "{"))):
        return json.loads(text)
    return (
        [item.strip() for item in _LIST_SEPARATOR.split(text) if item.strip()] if is_list else text
    )


def _from_beir(folder: Path, split: str) -> list[LabelledQuestion]:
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
        _question({"id": query_id, "query": texts.get(query_id), "relevant": relevant}, 0)
        for query_id, relevant in grades.items()
    ]
