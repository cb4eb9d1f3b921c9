import json
import random
import shutil

import pytest

from tests.support import ROOT, doc, ok, problem
from twinrank import demo as knowledge_base
from twinrank.domain.evaluation import Tuning

QUESTIONS = [json.loads(line) for line in knowledge_base.QUESTIONS.read_text().splitlines()]
LABELLED = [question for question in QUESTIONS if question["relevant"]]
KEYWORDS_ONLY = {"fusion": {"dense_weight": 0}, "rerank": {"enabled": False}}


def tune(kb, questions, overrides):
    request = {"questions": questions, "overrides": overrides}
    return kb.site.finished(ok(kb.http.post(f"{kb.path}/tunings", json=request), 202))["result"]


def test_it_mends_bad_settings_and_shows_who_gains(demo):
    tuning = tune(demo, QUESTIONS, KEYWORDS_ONLY | {"abstention": {"threshold": 1}})
    ranking = tuning["ranking"]
    assert ranking["after"] > ranking["before"] + 0.05
    assert ranking["p_value"] < 0.05
    assert len(ranking["wins"]) > len(ranking["losses"])
    assert tuning["proposal"]["abstention"]["threshold"] < 1
    assert tuning["after"]["served"] > tuning["before"]["served"]
    assert any(setting.startswith("fusion.") for setting in tuning["changes"])


@pytest.mark.parametrize("seed", range(2))
def test_it_proposes_nothing_on_shuffled_labels(demo, seed):
    labels = random.Random(seed).sample([each["relevant"] for each in LABELLED], len(LABELLED))
    shuffled = [each | {"relevant": label} for each, label in zip(LABELLED, labels, strict=True)]
    tuning = tune(demo, shuffled, KEYWORDS_ONLY)
    assert (tuning["proposal"], tuning["changes"]) == (None, {})
    assert "no gain beyond noise" in tuning["verdict"]


def test_paraphrases_count_as_one_question(cli, demo, tmp_path):
    path = tmp_path / "questions.jsonl"
    path.write_text("\n".join(json.dumps(each | {"group": "same"}) for each in LABELLED))
    assert "1 distinct questions are too few" in cli("tune", "-c", "demo", "--questions", path).out


def test_the_threshold_counts_a_reply_with_no_right_article_as_wrong(site):
    animals = "ant bat cat dog eel fox gnu hen ibis jay kiwi lion".split()
    kb = site.collection(*(doc(name, f"Feeding the {name}") for name in animals))
    right = [{"query": f"feeding the {name}", "relevant": [name]} for name in animals]
    missed = [{"query": "renew a passport", "relevant": [f"gone/{name}"]} for name in animals]
    asked = [{"id": str(n), **each} for n, each in enumerate(right + missed)]
    tuning = tune(kb, asked, {"rerank": {"enabled": False}, "abstention": {"threshold": 0}})
    assert (tuning["before"]["wrong"], tuning["after"]["wrong"]) == (0.5, 0)
    assert tuning["after"]["served"] == tuning["before"]["served"]


def test_a_limit_on_wrong_is_proposed_and_recorded(cli, demo, tmp_path, monkeypatch):
    path, questions = tmp_path / "proposal.json", tmp_path / "questions.jsonl"
    questions.write_text("\n".join(map(json.dumps, QUESTIONS[::3])))
    arguments = "-c", "demo", "--questions", questions, "--output", path
    printed = cli("tune", *arguments, "--max-wrong", 0.3, "--confidence-level", 0.9).out
    tuning = Tuning.model_validate_json(path.read_text())
    assert tuning.changes == {"abstention.threshold": (0.5, tuning.guarantee.threshold)}
    assert tuning.after.wrong < 0.3
    assert f"{tuning.after.served:.3f}" in printed
    monkeypatch.setenv("TWINRANK_CONFIG_DIR", str(shutil.copytree(ROOT / "config", tmp_path / "c")))
    profile = json.loads(cli("profile", "apply", path, "--reason", "Policy", "--json").out)
    assert profile["settings"]["abstention"]["threshold"] == tuning.guarantee.threshold
    assert "wrong to 30% with 90% confidence" in profile["changes"][-1]["evaluation"]


def test_a_limit_on_wrong_needs_labels_and_a_share(cli, demo):
    arguments = "tune", "-c", "demo", "--questions", "examples"
    assert "Label about 54 more" in cli(*arguments, "--max-wrong", 0.05).out
    assert "max_wrong" in cli(*arguments, "--max-wrong", 5, status=1).err
    assert "only to max_wrong" in cli(*arguments, "--confidence-level", 0.9, status=1).err
    request = {"questions": QUESTIONS[:1], "max_wrong": 0.05}
    problem(demo.http.post(f"{demo.path}/evaluations", json=request), 422)
