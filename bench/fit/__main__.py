"""Refits every fitted number, and scores each help centre by a fit that leaves it out."""

import argparse
import json
import random
from contextlib import closing
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from bench.fit import intents, relevance
from bench.fit.alignment import fit_alignment
from bench.fit.ranking import candidates_now, fit_ranking
from bench.fit.sets import CENTRES, MULTILINGUAL, OWN_CENTRES, Sets, lines, messages, ranked
from bench.lab import sample, table
from twinrank.domain.evaluation import LabelledQuestion
from twinrank.domain.profiles import JudgeSettings
from twinrank.fitted import FITTED, NUMBERS_FILE
from twinrank.quality.trials import Trial
from twinrank.search.fuse import fuse
from twinrank.search.ranked_list import RankedList
from twinrank.service import Service
from twinrank.settings import Settings

_BY_PEOPLE = {"aws-docs": 100, "mtrag-cloud": 120, "stackfaq": 100, "doc2dial": 120}
_NO_QUESTION = {"small-talk", "wants-human"}
_OTHER_WEIGHT = 0.3

Groups = dict[str, list[Trial]]
"""Trials by the set that their questions are from."""


def is_question(trial: Trial) -> bool:
    return _NO_QUESTION.isdisjoint(trial.question.tags)


def other_trials(sets: Sets) -> Groups:
    """Beside the help centres as they are: small views, other models, and people's questions."""
    groups = {name: sets.by_people(name, count) for name, count in _BY_PEOPLE.items()}
    groups |= {centre: sets.in_small_views(centre, 60) for centre in CENTRES}
    for centre in OWN_CENTRES[:2]:
        groups[centre] += sets.trials(
            centre + MULTILINGUAL, sample(messages(sets.data, centre), 110)
        )
    return groups


def crowd_messages(sets: Sets) -> list[intents.Message]:
    """Some of clinc150's training messages: small talk, and questions on all other subjects."""
    domains = json.loads((sets.data / "clinc150" / "domains.json").read_text())
    # The domain "meta" is about the assistant itself, and could be either.
    subjects = [name for name in domains if name not in ("meta", "small_talk")]
    kinds = {label: "plain" for name in subjects for label in domains[name]} | {"oos": "plain"}
    kinds |= dict.fromkeys(domains["small_talk"], "small-talk")
    train = [
        each for each in lines(sets.data / "clinc150" / "train.jsonl") if each["label"] in kinds
    ]
    weights = [{"oos": 15}.get(x["label"], 1 if kinds[x["label"]] == "plain" else 3) for x in train]
    rng, described = random.Random(0), []
    for centre in OWN_CENTRES:
        questions = (
            LabelledQuestion(
                id=str(n), query=each["text"], relevant={}, tags=[kinds[each["label"]]]
            )
            for n, each in enumerate(rng.choices(train, weights, k=400))
        )
        described += intents.described(centre, sets.trials(centre, questions))
    return described


def searches_of(
    name: str, trials: list[Trial], candidates: list[list[RankedList]], *, is_default: bool
) -> list[relevance.Search]:
    """Each question as it is ranked by default, and with fewer of the stages."""
    weight, searches = 1 if is_default else _OTHER_WEIGHT, []

    def add(some: slice, lists: list[list[RankedList]], *, is_default: bool = False) -> None:
        for trial, own in zip(trials[some], lists, strict=True):
            if is_question(trial):
                searches.append(
                    relevance.described(name, trial, own, weight, is_default=is_default)
                )

    def fused(lists: list[list[RankedList]]) -> list[list[RankedList]]:
        return [[fuse(each, trials[0].context.settings.fusion) for each in own] for own in lists]

    sparse = [
        [each.retrieved_to(len(each), 0).assign(dense_absolute=np.nan) for each in own]
        for own in candidates
    ]
    add(slice(None), ranked(trials, candidates), is_default=is_default)
    add(slice(None), fused(candidates))
    add(slice(None), fused(sparse))
    add(slice(None, None, 3), ranked(trials[::3], sparse[::3]))
    return list(filter(None, searches))


def scored(centre: str, trials: list[Trial], lists: list[list[RankedList]]) -> list[object]:
    """By the serving code, under the numbers that `FITTED` has now."""
    verdicts = [t.verdict(own, t.context) for t, own in zip(trials, lists, strict=True)]
    answerable, confidence, is_right = map(np.array, zip(*verdicts, strict=True))
    has_answer = np.array([bool(trial.question.grades) for trial in trials])
    is_real, is_wrong = np.array(list(map(is_question, trials))), answerable & ~is_right
    band = JudgeSettings()
    doubtful = (confidence > band.low) & (confidence <= band.high)
    return [
        centre,
        (answerable & is_right).sum() / has_answer.sum(),
        is_wrong.sum() / answerable.sum(),
        float(roc_auc_score(is_right[is_real], confidence[is_real])),
        is_right.sum() / has_answer.sum(),
        doubtful.mean(),
        (doubtful & is_wrong).sum() / is_wrong.sum(),
    ]


def save() -> None:
    NUMBERS_FILE.write_text(FITTED.model_dump_json(indent=2) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("work", type=Path, help="a scratch folder, kept between runs")
    parser.add_argument("--keep", nargs="+", choices=["alignment", "ranking"], default=[])
    arguments = parser.parse_args()
    with closing(Service(Settings(data_dir=arguments.work / "twinrank"))) as service:
        sets = Sets(service, arguments.data)
        if "alignment" not in arguments.keep:
            FITTED.alignment = fit_alignment(sets)
            save()
        centres = {name: sets.trials(name, messages(sets.data, name)) for name in CENTRES}
        others, retrieved_with = other_trials(sets), FITTED.ranking
        if "ranking" not in arguments.keep:
            # These numbers are fitted once, so they do without the two centres of the headline.
            groups = [*centres.items(), *others.items()]
            trials = [t for name, own in groups if not name.startswith("help-") for t in own]
            FITTED.ranking = fit_ranking(trials, retrieved_with)

        said, searches = crowd_messages(sets), []
        for groups in (centres, others):
            for name, own in groups.items():
                candidates = candidates_now(own, retrieved_with)
                searches += searches_of(name, own, candidates, is_default=groups is centres)
                said += intents.described(name, own)

        def fit_without(centre: str | None) -> None:
            FITTED.intents = intents.fit_intents([each for each in said if each.centre != centre])
            FITTED.relevance = relevance.fit_relevance(
                [each for each in searches if each.centre != centre]
            )

        rows = []
        for name, own in centres.items():
            fit_without(name)
            rows.append(scored(name, own, ranked(own, candidates_now(own, retrieved_with))))
        header = [
            "",
            "served",
            "wrong",
            "AUROC",
            "in the top five",
            "doubtful",
            "of wrong, doubtful",
        ]
        table("Each help centre, by a fit that left it out", header, rows)
        fit_without(None)
        save()


if __name__ == "__main__":
    main()
