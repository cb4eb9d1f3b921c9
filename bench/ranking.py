"""Ranking quality beside the peers, under one default profile."""

import random
import re
from statistics import mean
from string import ascii_lowercase

from bench.lab import FOUR_SETS, Lab, changed, main, table
from twinrank.domain.evaluation import NDCG, EvaluationRequest
from twinrank.engine.stop_words import is_stop_word
from twinrank.quality.measures import measure

XQUAD = ("en", "de", "es", "ru", "zh", "ar")


def with_mean(name: str, values: list[float]) -> list[object]:
    return [name, *values, mean(values)]


def peers(lab: Lab) -> None:
    from bench.peers import Peers

    scores: dict[str, list[float]] = {}
    for name in FOUR_SETS:
        dataset = lab.dataset(lab.load(name))
        labels = dataset.labels()
        for peer, rankings in Peers(dataset, lab.work).rankings().items():
            values = measure(NDCG, list(labels.values()), [rankings[q][:10] for q in labels])
            scores.setdefault(peer, []).append(float(values.mean()))
    table("Peers, nDCG@10", ["", *FOUR_SETS, "mean"], (with_mean(*row) for row in scores.items()))


def ours(lab: Lab) -> None:
    rows = (
        with_mean(f"twinrank, {run}", [lab.baseline(name).runs[run][NDCG] for name in FOUR_SETS])
        for run in ("sparse", "dense", "fused", "reranked")
    )
    table("twinrank, nDCG@10", ["", *FOUR_SETS, "mean"], rows)


def codes(lab: Lab) -> None:
    results = lab.baseline("ms-codes").questions
    first = [mean(float(q.ranks[run] == 1) for q in results) for run in ("fused", "reranked")]
    table("The right article first", ["", "fused", "reranked"], [["ms-codes", *first]])


def misspelt(query: str, rng: random.Random) -> str:
    """One letter of one content word is replaced by another."""
    words = [
        w for w in re.finditer(r"\b[A-Za-z]{4,}\b", query) if not is_stop_word(w[0].lower(), "en")
    ]
    if not words:
        return query
    place = rng.randrange(*rng.choice(words).span())
    letter = rng.choice(ascii_lowercase.replace(query[place].lower(), ""))
    return query[:place] + letter + query[place + 1 :]


def typos(lab: Lab) -> None:
    rng = random.Random(0)

    def with_typos(name: str) -> float:
        questions = [changed(q, query=misspelt(q.query, rng)) for q in lab.questions(name)]
        return lab.evaluate(lab.load(name), questions).runs["reranked"][NDCG]

    row = with_mean("one letter wrong", list(map(with_typos, FOUR_SETS)))
    table("Misspelt questions, nDCG@10", ["", *FOUR_SETS, "mean"], [row])


def languages(lab: Lab) -> None:
    everything = [
        each.model_copy(update={"id": f"{code}/{each.id}", "metadata": {"locale": code}})
        for code in XQUAD
        for each in lab.dataset(f"xquad-{code}").documents()
    ]
    lab.load("xquad-all", everything)

    def row(code: str) -> list[object]:
        questions = [
            changed(q, filter={"locale": code}, relevant=[f"{code}/{d}" for d in q.relevant])
            for q in lab.questions(f"xquad-{code}")
        ]
        both = lab.baseline(f"xquad-{code}"), lab.evaluate("xquad-all", questions)
        return [code, *(e.runs[run][NDCG] for e in both for run in ("sparse", "dense", "reranked"))]

    runs = [
        f"{where}: {run}" for where in ("alone", "mixed") for run in ("sparse", "dense", "default")
    ]
    table("xquad, nDCG@10", ["", *runs], map(row, XQUAD))


def tuning(lab: Lab) -> None:
    questions = lab.questions(lab.load("stackfaq"))
    # A question's id starts with its thread's, as in `t12-q3`.
    is_held_out = {q.id: int(q.id[1:].partition("-")[0]) % 2 for q in questions}
    train = [q for q in questions if not is_held_out[q.id]]
    held_out = [q for q in questions if is_held_out[q.id]]
    proposal = lab.client.tune("stackfaq", EvaluationRequest(questions=train))
    overrides = proposal.proposal.model_dump() if proposal.proposal else {}
    after = lab.evaluate("stackfaq", held_out, **overrides).runs["reranked"][NDCG]
    before = mean(q.ndcg or 0 for q in lab.baseline("stackfaq").questions if is_held_out[q.id])
    labels = random.Random(0).sample([q.relevant for q in train], len(train))
    shuffled = [changed(q, relevant=label) for q, label in zip(train, labels, strict=True)]
    on_noise = lab.client.tune("stackfaq", EvaluationRequest(questions=shuffled))
    table(
        "Tuning on half of stackfaq's threads, nDCG@10 on the other half",
        ["default", "tuned", "proposed", "proposed on shuffled labels"],
        [[before, after, proposal.changes, on_noise.changes or "nothing"]],
    )


if __name__ == "__main__":
    main(__doc__, [peers, ours, codes, typos, languages, tuning])
