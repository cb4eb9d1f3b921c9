"""The verdict and other languages, on sets that `bench.fit` does not fit it to."""

import json
from statistics import mean

from bench.fit.sets import lines, messages, without_own_articles
from bench.lab import Lab, changed, main, sample, table
from bench.ranking import XQUAD
from twinrank.domain.evaluation import NDCG, LabelledQuestion
from twinrank.domain.search import SearchRequest

_XQUAD_QUESTIONS = 100


def answered(lab: Lab, collection: str, questions: list[LabelledQuestion]) -> float:
    return mean(
        float(each.answerable) for each in lab.evaluate(lab.load(collection), questions).questions
    )


def customers(lab: Lab) -> None:
    def row(name: str) -> list[object]:
        removed = list(map(without_own_articles, lab.questions(name)))
        return [name, lab.baseline(name).abstention.answered, 1 - answered(lab, name, removed)]

    header = ["", "answerable", "escalated without their articles"]
    table("Questions that have an answer", header, map(row, ["wixqa-160", "ms-codes"]))


def small_talk(lab: Lab) -> None:
    labels = json.loads((lab.data / "clinc150" / "domains.json").read_text())["small_talk"]
    chat = [x["text"] for x in lines(lab.data / "clinc150" / "test.jsonl") if x["label"] in labels]

    def reasons(name: str, texts: list[str]) -> list[str | None]:
        # The reranker can only overrule that reason, so this counts the most mistakes.
        requests = (SearchRequest(query=text, rerank=False) for text in texts)
        return [lab.client.search(name, request).reason for request in requests]

    def row(name: str) -> list[object]:
        found = reasons(lab.load(name), chat)
        questions = [LabelledQuestion(id=str(n), query=x, relevant={}) for n, x in enumerate(chat)]
        real = [q.query for q in messages(lab.data, name) if "small-talk" not in q.tags]
        mistaken = reasons(name, real).count("small_talk") / len(real)
        return [
            name,
            1 - answered(lab, name, questions),
            found.count("small_talk") / len(chat),
            mistaken,
        ]

    header = ["", "not answerable", "called small talk", "real questions called small talk"]
    table("clinc150's small talk", header, map(row, ["help-zulip", "help-plausible"]))


def _xquad(lab: Lab, title: str, articles: str | None) -> None:
    def row(code: str) -> list[object]:
        name = f"xquad-{articles or code}"
        questions = sample(lab.questions(f"xquad-{code}"), _XQUAD_QUESTIONS)
        found = lab.evaluate(lab.load(name), [changed(each, answer=None) for each in questions])
        return [
            code,
            found.runs["dense"][NDCG],
            found.runs["reranked"][NDCG],
            found.abstention.answered,
        ]

    header = ["", "nDCG@10, vectors alone", "nDCG@10", "answerable"]
    table(title, header, (row(code) for code in XQUAD if code != articles))


def across_languages(lab: Lab) -> None:
    _xquad(lab, "xquad's questions over its English articles", "en")


def within_languages(lab: Lab) -> None:
    _xquad(lab, "xquad's questions over articles in their own language", None)


if __name__ == "__main__":
    main(__doc__, [customers, small_talk, across_languages, within_languages])
