"""How often `answerable` is right."""

from statistics import mean
from typing import Any

from bench.lab import FOUR_SETS, Lab, changed, sample, table
from twinrank.domain.evaluation import LabelledQuestion

_SAMPLE = 80
_NO_RERANK = {"rerank": {"enabled": False}}


def answered(
    lab: Lab, collection: str, questions: list[LabelledQuestion], **overrides: Any
) -> float:
    results = lab.evaluate(lab.load(collection), questions, **overrides).questions
    return mean(float(result.answerable) for result in results)


def across_sets(lab: Lab) -> None:
    def across(collection: str, **overrides: Any) -> list[object]:
        if overrides:
            own = answered(lab, collection, lab.questions(collection), **overrides)
        else:
            own = lab.baseline(collection).abstention.answered
        strangers = [
            "" if other == collection
            else 1 - answered(lab, collection, sample(lab.questions(other), _SAMPLE), **overrides)
            for other in FOUR_SETS
        ]  # fmt: skip
        return [collection, own, *strangers]

    header = ["collection", "own answered", *(f"{name} escalated" for name in FOUR_SETS)]
    table("Abstention across sets", header, map(across, FOUR_SETS))
    table("The same without the reranker", header, (across(n, **_NO_RERANK) for n in FOUR_SETS))


def near_misses(lab: Lab) -> None:
    def without_own(name: str, field: str, values: dict[str, str], most: int) -> float:
        """The share escalated when a filter takes each question's source out of scope."""
        questions = [
            changed(q, filter={field: {"$nin": [values.get(d, d) for d in q.relevant]}})
            for q in sample(lab.questions(name), most)
        ]
        return 1 - answered(lab, name, questions)

    unanswerable = [
        LabelledQuestion(id=query_id, query=text, relevant={})
        for query_id, text in lab.dataset("mtrag-cloud")
        .queries("queries-unanswerable.jsonl")
        .items()
    ]
    rows: list[list[object]] = [
        [
            "ms-codes, article removed",
            lab.baseline("ms-codes").abstention.answered,
            without_own("ms-codes", "$document_id", {}, 1000),
        ],
        ["mtrag-cloud, unanswerable turns", "", 1 - answered(lab, "mtrag-cloud", unanswerable)],
    ]
    for folder in sorted(lab.data.glob("xquad-*")):
        name = folder.name
        articles = {each.id: each.metadata["article"] for each in lab.dataset(name).documents()}
        escalated = without_own(name, "article", articles, 200)
        rows.append([f"{name}, article removed", lab.baseline(name).abstention.answered, escalated])
    table("Abstention elsewhere", ["", "own answered", "escalated"], rows)
