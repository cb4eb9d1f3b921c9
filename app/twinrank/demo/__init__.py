"""The packaged knowledge base of Larkspur, a made-up company. It also calibrates models."""

import json
from pathlib import Path

from twinrank.domain.documents import Document
from twinrank.ingest.readers import read_file
from twinrank.text.markup import indexed_text

COLLECTION = "demo"
QUESTIONS = Path(__file__).with_name("questions.jsonl")

_ARTICLES = Path(__file__).with_name("articles")
_SAMPLE_CHARACTERS = (500, 900, 1500)


def documents() -> list[Document]:
    return [
        document
        for path in sorted(_ARTICLES.rglob("*.md"))
        for document in read_file(
            path.relative_to(_ARTICLES).as_posix(), path.read_bytes()
        ).documents
    ]


def calibration_samples() -> list[tuple[str, str]]:
    """Questions, each with the opening of the article that answers it."""
    by_id = {document.id: document for document in documents()}
    samples: list[tuple[str, str]] = []
    for question in map(json.loads, QUESTIONS.read_text(encoding="utf-8").splitlines()):
        if question["relevant"]:
            article = by_id[question["relevant"][0]]
            opening = article.text[: _SAMPLE_CHARACTERS[len(samples) % 5 % 3]]
            samples.append((question["query"], indexed_text(article.title, opening)))
    return samples
