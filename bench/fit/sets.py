"""The labelled sets that the fit draws on, searched in this process."""

import json
import random
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bench.datasets import Dataset
from bench.lab import changed, sample
from twinrank.domain.collections import CollectionRequest
from twinrank.domain.documents import Document
from twinrank.domain.evaluation import LabelledQuestion
from twinrank.domain.profiles import RankingSettings
from twinrank.engine.protocol import Snapshot
from twinrank.ingest.readers import read_file
from twinrank.quality.labels import read_questions
from twinrank.quality.trials import Trial, run_trials
from twinrank.search import pipeline
from twinrank.search.ranked_list import RankedList
from twinrank.service import Service
from twinrank.store.database import slices

_MESSAGES = Path(__file__).parents[1] / "centres"

OWN_CENTRES = tuple(f"centre-{path.stem}" for path in sorted(_MESSAGES.glob("*.jsonl")))
CENTRES = ("help-zulip", "help-plausible", *OWN_CENTRES)
MULTILINGUAL = "-m"
"""Ends the name of a collection that the multilingual model embeds."""


def documents(data: Path, name: str) -> list[Document]:
    if not (folder := data / name / "articles").exists():
        return Dataset(data / name).documents()
    paths = (path for path in sorted(folder.rglob("*")) if path.suffix in (".md", ".markdown"))
    files = (read_file(path.relative_to(folder).as_posix(), path.read_bytes()) for path in paths)
    return [document for file in files for document in file.documents]


def messages(data: Path, centre: str) -> list[LabelledQuestion]:
    """Labelled by article alone."""
    own = _MESSAGES / f"{centre.removeprefix('centre-')}.jsonl"
    questions = read_questions(own if own.exists() else data / centre / "questions.jsonl")
    return [changed(each, answer=None) for each in questions]


def lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def without_own_articles(question: LabelledQuestion) -> LabelledQuestion:
    return changed(question, filter={"$document_id": {"$nin": list(question.grades)}}, relevant={})


class Sets:
    def __init__(self, service: Service, data: Path) -> None:
        self.service, self.data = service, data
        self._admin = service.keys.authenticate(service.admin_key)

    def snapshot(self, name: str) -> Snapshot:
        if name not in (each.name for each in self.service.collections.records()):
            self._load(name)
        return self.service.engine.catch_up(self.service.collections.record(name))

    def trials(self, name: str, questions: Iterable[LabelledQuestion]) -> list[Trial]:
        service, settings, snapshot = self.service, RankingSettings(), self.snapshot(name)
        if name.endswith(MULTILINGUAL):
            # English messages stand in for those of a collection in another language.
            settings = settings.with_values({"rerank.model": settings.rerank.multilingual_model})
        record = service.collections.record(name)
        return list(
            run_trials(service.searcher, snapshot, self._admin, record, questions, settings)
        )

    def in_small_views(self, centre: str, count: int) -> list[Trial]:
        """As if the collection had a few articles, which mostly include the answer."""
        rng, ids = random.Random(centre), [each.id for each in documents(self.data, centre)]
        questions = []
        for question in sample(messages(self.data, centre), count):
            kept = {*rng.sample(ids, rng.choice([2, 7, 25])), *list(question.grades)[:1]}
            if rng.random() < 0.35:
                kept -= set(question.grades)
            questions.append(changed(question, filter={"$document_id": {"$in": sorted(kept)}}))
        return self.trials(centre, questions)

    def by_people(self, name: str, count: int) -> list[Trial]:
        """Questions that people wrote. Every third is searched for without its articles."""
        questions = [each for each in read_questions(self.data / name) if not each.history]
        drawn = enumerate(sample(questions, count))
        return self.trials(name, (q if n % 3 else without_own_articles(q) for n, q in drawn))

    def _load(self, name: str) -> None:
        service, is_multilingual = self.service, name.endswith(MULTILINGUAL)
        model = service.settings.multilingual_model if is_multilingual else None
        service.collections.create(self._admin, name, CollectionRequest(embedding_model=model))
        for batch in slices(documents(self.data, name.removesuffix(MULTILINGUAL)), 200):
            service.documents.upsert(self._admin, service.collections.record(name), batch)


def ranked(
    trials: list[Trial], candidates: list[list[RankedList]] | None = None
) -> list[list[RankedList]]:
    """Each trial's final lists. A trial keeps its logits, so doing this again costs little."""

    def rank(trial: Trial, lists: list[RankedList]) -> list[RankedList]:
        return [pipeline.rank(trial.context, each) for each in lists]

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(rank, trials, candidates or (each.candidates for each in trials)))
