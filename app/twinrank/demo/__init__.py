"""The packaged knowledge base of Larkspur, a made-up company. It also calibrates models."""

from pathlib import Path

from twinrank.domain.documents import Document
from twinrank.domain.evaluation import LabelledQuestion
from twinrank.domain.labels import DEFAULT_SET
from twinrank.ingest.readers import read_file
from twinrank.text.json_lines import parse_json_lines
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


def labelled_sets() -> dict[str, list[LabelledQuestion]]:
    """Model-labelled questions. The console offers the set `examples` as things to try."""
    files = {DEFAULT_SET: QUESTIONS, "examples": QUESTIONS.with_name("examples.jsonl")}
    return {
        name: list(
            parse_json_lines(path.read_text(encoding="utf-8"), LabelledQuestion.model_validate)
        )
        for name, path in files.items()
    }


def calibration_samples() -> list[tuple[str, str]]:
    """Questions, each with the opening of the article that answers it."""
    by_id = {document.id: document for document in documents()}
    samples: list[tuple[str, str]] = []
    for question in labelled_sets()[DEFAULT_SET]:
        if question.relevant:
            article = by_id[next(iter(question.relevant))]
            opening = article.text[: _SAMPLE_CHARACTERS[len(samples) % 5 % 3]]
            samples.append((question.query, indexed_text(article.title, opening)))
    return samples
