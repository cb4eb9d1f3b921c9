"""Stale docs fail the build."""

import re
import shlex
import shutil

import pytest

from tests.support import ROOT, ok, serving
from twinrank.cli.main import app
from twinrank.domain.profiles import RankingSettings
from twinrank.domain.search import SearchReply, SearchRequest
from twinrank.profiles.catalog import Profiles
from twinrank.settings import Settings

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text("utf-8") for page in PAGES)


def undocumented(names):
    return [name for name in names if name not in MANUAL]


def test_every_route_is_documented(site):
    assert not undocumented(f"`{path}`" for path in ok(site.http.get("/openapi.json"))["paths"])


def test_every_setting_is_documented():
    assert not undocumented(f"`TWINRANK_{name.upper()}`" for name in Settings.model_fields)
    sections = RankingSettings().model_dump()
    assert not undocumented(f"`{name}.{key}`" for name in sections for key in sections[name])


def test_every_search_field_is_documented():
    fields = (SearchRequest.model_fields | SearchReply.model_fields).keys() - {"results"}
    assert not undocumented(f"`{name}`" for name in fields)


def test_every_command_is_documented():
    names = [command.name or command.callback.__name__ for command in app.registered_commands]
    names += [group.name for group in app.registered_groups]
    assert not undocumented(f"twinrank {name}" for name in names)


def test_the_shipped_profile_is_the_built_in_default():
    assert Profiles(ROOT / "config").get("default").settings == RankingSettings()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_manuals_commands_run(cli, tmp_path, monkeypatch):
    tested_elsewhere = ("profiles.md", "tutorial.md")
    text = "\n".join(page.read_text("utf-8") for page in PAGES if page.name not in tested_elsewhere)
    blocks = re.findall(r"^```\w*\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    commands = re.findall(r"^twinrank .*", "".join(blocks), re.MULTILINE)
    assert len(commands) > 10
    shutil.copy(ROOT / "app/twinrank/demo/questions.jsonl", tmp_path)
    (tmp_path / "help-centre/internal").mkdir(parents=True)
    (tmp_path / "help-centre/internal/limits.md").write_text("Agents may refund 500 euros.")
    (tmp_path / "help-centre/refunds.md").write_text("# Refunds\n\nRefunds take five days.")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TWINRANK_DATA_DIR", str(tmp_path / "data"))
    with serving(tmp_path / "data") as site:
        site.service.load_demo()
        for command in commands:
            cli(*shlex.split(command, comments=True)[1:])
