import json
import random

import pytest

from tests.support import ok
from twinrank import demo as knowledge_base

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
