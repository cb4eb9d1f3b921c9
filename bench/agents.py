"""Several queries, a token budget and conversation history."""

import random
import re
from functools import partial
from statistics import mean

from bench.lab import Lab, changed, main, sample, table
from bench.timing import taking_turns
from twinrank.client import SearchReply, SearchRequest
from twinrank.domain.evaluation import NDCG, LabelledQuestion
from twinrank.service import open_models
from twinrank.settings import Settings

_LEANS = re.compile(r"\b(it|its|this|that|these|those|they|them|what about|how about)\b", re.I)


def search(lab: Lab, query: str, **fields: object) -> SearchReply:
    return lab.client.search("aws-docs", SearchRequest(query=query, **fields))


def answers(reply: SearchReply, question: LabelledQuestion) -> bool:
    return any(hit.document_id in question.relevant for hit in reply.results)


def compound(lab: Lab) -> None:
    questions = sample(lab.questions(lab.load("aws-docs")), 100)
    rows = []
    for pair in zip(questions[::2], questions[1::2], strict=True):
        first, second = (each.query for each in pair)
        together = search(lab, first, queries=[second]), search(lab, f"{first} {second}")
        apart = all(answers(search(lab, each.query, limit=3), each) for each in pair)
        rows.append([*(all(answers(reply, each) for each in pair) for reply in together), apart])
    shares = [mean(map(float, column)) for column in zip(*rows, strict=True)]
    table(
        "Both answers found", ["two queries, top 5", "joined, top 5", "apart, top 3 each"], [shares]
    )


def four_queries(lab: Lab) -> None:
    queries = [each.query for each in lab.questions(lab.load("aws-docs"))]
    rng = random.Random(0)

    def row(rerank: bool) -> list[object]:
        one, four = taking_turns(
            queries,
            partial(search, lab, rerank=rerank),
            lambda query: search(lab, query, rerank=rerank, queries=rng.sample(queries, 3)),
        )
        return ["with rerank" if rerank else "without", one, four, four / one]

    table("Median ms", ["", "one query", "four", "ratio"], map(row, (True, False)))


def budget(lab: Lab) -> None:
    collection = lab.client.collection(lab.load("aws-docs"))
    tokenizer = open_models(Settings()).tokenizer(
        collection.embedding_model, collection.embedding_revision
    )
    rows = []
    for question in lab.questions("aws-docs"):
        whole = {(hit.passage_id, hit.span) for hit in search(lab, question.query, limit=8).results}
        fitted = search(lab, question.query, max_tokens=800).results
        kept = any(
            h.document_id in question.relevant and (h.passage_id, h.span) in whole for h in fitted
        )
        used, plain = 0, False
        for hit in search(lab, question.query, rerank=False, limit=30).results:
            used += len(tokenizer.encode(hit.text, add_special_tokens=False))
            plain |= used <= 1600 and hit.document_id in question.relevant
        rows.append([kept, plain])
    shares = [mean(map(float, column)) for column in zip(*rows, strict=True)]
    table(
        "A whole right passage is kept",
        ["max_tokens 800", "1,600 tokens of the fused list"],
        [shares],
    )


def history(lab: Lab) -> None:
    typed = lab.dataset(lab.load("mtrag-cloud")).queries("queries-lastturn.jsonl")

    def earlier(question_id: str) -> list[str]:
        conversation, turn = question_id.split("<::>")
        ids = (f"{conversation}<::>{n}" for n in range(1, int(turn)))
        return [typed[each] for each in ids if each in typed]

    alone = [changed(each, query=typed[each.id]) for each in lab.questions("mtrag-cloud")]
    in_context = [changed(each, history=earlier(each.id)) for each in alone]
    leaning = {each.id for each in in_context if each.history and _LEANS.search(each.query)}
    runs = [lab.evaluate("mtrag-cloud", questions).questions for questions in (alone, in_context)]
    rows: list[list[object]] = [
        [f"{name} ({len(ids)})", *(mean(q.ndcg or 0 for q in run if q.id in ids) for run in runs)]
        for name, ids in (
            ("mtrag-cloud, all turns", {q.id for q in alone}),
            ("turns that lean", leaning),
        )
    ]
    questions, rng = lab.questions(lab.load("stackfaq")), random.Random(0)
    strangers = [
        changed(q, history=[each.query for each in rng.sample(questions, 2)]) for q in questions
    ]
    both = lab.baseline("stackfaq"), lab.evaluate("stackfaq", strangers)
    rows.append(["stackfaq, unrelated history", *(each.runs["reranked"][NDCG] for each in both)])
    table("History, nDCG@10", ["", "without", "with"], rows)


if __name__ == "__main__":
    main(__doc__, [compound, four_queries, budget, history])
