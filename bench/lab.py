"""A running twinrank, with the labelled sets loaded on demand."""

import argparse
import random
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import httpx2

from bench import servers
from bench.datasets import Dataset
from bench.synthetic import Fields, multiply
from twinrank.client import Client
from twinrank.domain.documents import Document
from twinrank.domain.evaluation import Evaluation, EvaluationRequest, LabelledQuestion
from twinrank.quality.labels import read_questions

FOUR_SETS = ("aws-docs", "mtrag-cloud", "scifact", "stackfaq")


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    def line(cells: Sequence[object]) -> str:
        shown = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
        return f"| {' | '.join(shown)} |"

    print(f"\n{title}\n\n{line(header)}\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        print(line(row), flush=True)


def changed(question: LabelledQuestion, **fields: Any) -> LabelledQuestion:
    return LabelledQuestion.model_validate(question.model_dump() | fields)


def sample(questions: list[LabelledQuestion], most: int) -> list[LabelledQuestion]:
    return random.Random(0).sample(questions, min(most, len(questions)))


def ingest(http: httpx2.Client, collection: str, documents: list[Document]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "corpus.jsonl")
        corpus.write_text("\n".join(each.model_dump_json() for each in documents), "utf-8")
        servers.command(http, "ingest", corpus, "--collection", collection, "--source", "bench")


class Lab:
    def __init__(self, server: servers.Process, data: Path, work: Path) -> None:
        self.server, self.http, self.data, self.work = server, server.http, data, work
        self.client = Client(str(self.http.base_url), servers.KEY)
        self._baselines: dict[str, Evaluation] = {}

    def dataset(self, name: str) -> Dataset:
        return Dataset(self.data / name)

    def questions(self, name: str) -> list[LabelledQuestion]:
        return read_questions(self.data / name)

    def load(self, name: str, documents: list[Document] | None = None) -> str:
        """Ingest a set, unless the work folder has all of it already."""
        documents = documents or self.dataset(name).documents()
        sizes = {each.name: each.documents for each in self.client.collections()}
        if sizes.get(name) != len(documents):
            ingest(self.http, name, documents)
        return name

    def multiply(self, name: str, passages: int, fields: Fields) -> None:
        """Make a large collection, unless it is there already. See `synthetic`."""
        texts = self.dataset("aws-docs-full").documents()
        multiply(self.work / "twinrank", self.load("aws-docs"), name, texts, passages, fields)

    def restart(self) -> None:
        """Returns once every collection is indexed."""
        self.server.stop()
        self.server.start()

    def evaluate(
        self, collection: str, questions: list[LabelledQuestion], **overrides: dict[str, Any]
    ) -> Evaluation:
        request = EvaluationRequest(questions=questions, overrides=overrides)
        return self.client.evaluate(collection, request)

    def baseline(self, name: str) -> Evaluation:
        """All of a set's questions under the default profile."""
        if name not in self._baselines:
            self._baselines[name] = self.evaluate(self.load(name), self.questions(name))
        return self._baselines[name]


def main(description: str | None, parts: Sequence[Callable[[Lab], None]]) -> None:
    """The command line of a benchmark whose parts share one server."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("work", type=Path, help="a scratch folder, kept between runs")
    parser.add_argument("--only", nargs="+", choices=by_name, default=by_name)
    arguments = parser.parse_args()
    with servers.twinrank(arguments.work / "twinrank") as server:
        lab = Lab(server, arguments.data, arguments.work)
        for name in arguments.only:
            by_name[name](lab)
