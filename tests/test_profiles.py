import json
import re
import shlex
import shutil
from functools import partial

import pytest

from tests.support import ROOT, eventually, ok, serving
from twinrank import demo as knowledge_base
from twinrank.domain.errors import InvalidRequest


@pytest.fixture
def default(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "config", tmp_path / "config")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "config/profiles/default.toml"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def shown(cli, name="default"):
    return json.loads(cli("profile", "show", name, "--json").out)


def test_set_diff_and_roll_back(cli, default):
    edit(default, "[fusion]", "# Agreed with support.\n[fusion]")
    synonyms = 'vocabulary.synonyms=[["sso", "single sign-on"]]'
    cli(
        "profile",
        "set",
        "default",
        "fusion.k=30",
        synonyms,
        "--reason",
        'a "why"',
        "--author",
        "ana",
    )
    change = shown(cli)["changes"][-1]
    assert (change["author"], change["reason"]) == ("ana", 'a "why"')
    assert change["changed"] == {"fusion.k": 30, "vocabulary.synonyms": [["sso", "single sign-on"]]}
    assert json.loads(cli("profile", "diff", "--json").out)["fusion.k"] == [60, 30]
    cli("profile", "rollback", "--reason", "worse")
    assert shown(cli)["version"] == 3
    assert json.loads(cli("profile", "diff", "--against", 1, "--json").out) == {}
    assert "# Agreed with support." in default.read_text()


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["default", "fusion.kk=1"], "fusion.kk"),
        (["default", "fusion.k=-1"], "fusion.k"),
        (["default", "fusion.k=60"], "nothing differs"),
        (["../up", "--owner", "ana"], "name"),
        (["new", "fusion.k=1"], "--owner"),
    ],
)
def test_a_bad_change_leaves_the_file_alone(cli, default, arguments, named):
    before = default.read_text()
    assert named in cli("profile", "set", *arguments, "--reason", "r", status=1).err
    assert default.read_text() == before


def test_a_hand_edit_is_refused_until_it_is_recorded(cli, default, tmp_path):
    edit(default, "k = 60", "k = 5")
    with pytest.raises(InvalidRequest, match=r"fusion\.k.*twinrank profile record default"):
        serving(tmp_path / "data", config_dir=default.parents[1]).__enter__()
    assert (
        "record"
        in cli("profile", "set", "default", "fusion.alpha=1", "--reason", "r", status=1).err
    )
    cli("profile", "record", "default", "--reason", "short lists")
    assert shown(cli)["changes"][-1]["changed"] == {"fusion.k": 5}


def test_a_bad_reload_leaves_the_last_good_profiles_serving(cli, default, tmp_path):
    cli("profile", "set", "fast", "rerank.enabled=false", "--owner", "ana", "--reason", "speed")
    with serving(tmp_path / "data", config_dir=default.parents[1]) as site:
        kb = site.collection(profile="fast")
        fast, good = default.with_name("fast.toml"), default.read_text()

        def refused(cause):
            eventually(lambda: cause in (ok(site.http.get("/v1/profiles"))["reload_error"] or ""))
            assert kb.search("x")["profile"] == {"name": "fast", "version": 1}

        edit(default, "k = 60", "k = ")
        refused("line")
        default.write_text(good)
        fast.rename(tmp_path / "aside")
        refused("put its file back")


def test_check_fails_on_a_regression(cli, demo, default):
    arguments = "profile", "check", "-c", "demo", "--questions", knowledge_base.QUESTIONS
    edit(default, "enabled = true", "enabled = false")
    cli("profile", "record", "--reason", "speed")
    edit(default, "dense_weight = 1.0", "dense_weight = 0.0")
    output = cli(*arguments, status=1).out
    assert "got worse" in output
    edit(default, "dense_weight = 0.0", "dense_weight = 1.01")
    assert "No real regression" in cli(*arguments).out


def is_in_force(site, profile):
    return site.http.get(f"/v1/profiles/{profile['name']}").json() == profile


def test_the_walk_through_in_the_docs(cli, default, tmp_path, monkeypatch):
    page = (ROOT / "docs/profiles.md").read_text()
    [block] = re.findall(r"## A change, start to finish.*?```sh\n(.*?)```", page, re.DOTALL)
    shutil.copy(knowledge_base.QUESTIONS, "questions.jsonl")
    monkeypatch.setenv("TWINRANK_DATA_DIR", str(tmp_path / "data"))
    with serving(tmp_path / "data", config_dir=default.parents[1]) as site:
        articles = (document.model_dump(mode="json") for document in knowledge_base.documents())
        kb = site.collection(*articles, name="demo")
        in_force = []
        for line in block.splitlines():
            if words := shlex.split(line, comments=True):
                cli(*words[1:])
                written = shown(cli, "fast")
                eventually(partial(is_in_force, site, written))
                in_force.append(kb.search("refund", profile="fast")["profile"]["version"])
        assert sorted(set(in_force)) == [1, 2, 3]
        assert written["settings"]["fusion"]["dense_weight"] == 0
        assert "nDCG@10" in written["changes"][1]["evaluation"]
        trail = ok(site.http.get("/v1/trail", params={"subject": "fast"}))["entries"]
        assert [entry["detail"]["version"] for entry in trail] == [3, 2, 1]
