"""Backups are checked before they are restored, and carry the profiles."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import ROOT
from twinrank.settings import Settings
from twinrank.store.backup import copy_store
from twinrank.store.database import Database, sqlite_url
from twinrank.store.opening import open_database

RELEASE = ROOT / "tests/stored/0.1-full"


def install_first_format(folder, database_url):
    """Gives `folder` the release's data dir and profiles, with the store in either database."""
    for name in ("data", "config"):
        shutil.copytree(RELEASE / name, folder / name)
    if database_url:
        with (
            closing(Database(sqlite_url(folder / "data/twinrank.db"))) as source,
            closing(Database(database_url)) as target,
        ):
            copy_store(source, target, lambda _: None)
        (folder / "data/twinrank.db").unlink()


@pytest.fixture
def here(cli, tmp_path, monkeypatch, database_url):
    """Commands run on a deployment in the current folder, which is still in the first format."""
    install_first_format(tmp_path, database_url)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TWINRANK_DATA_DIR", "data")
    monkeypatch.setenv("TWINRANK_DATABASE_URL", database_url or "")


def store_format():
    with closing(open_database(Settings())) as database:
        return database.format()


def profiles(folder="config"):
    return {path.name: path.read_bytes() for path in Path(folder, "profiles").iterdir()}


def flipped(content, place):
    changed = bytearray(content)
    changed[place] ^= 1
    return changed


@pytest.mark.usefixtures("here")
def test_a_damaged_backup_is_refused_before_anything_is_touched(cli):
    assert "default, fast" in cli("backup", "new").out
    new, old = Path("new").read_bytes(), (RELEASE / "twinrank.backup").read_bytes()
    trailer = len(new) % 4096
    damaged = [
        *(new[:-lost] for lost in (1, trailer, 1000, 4096 + trailer, len(new) // 2, len(new))),
        *(flipped(new, place) for place in (0, 60, new.index(b"five days"), -trailer, -1)),
        new + b"\n",
        *(old[:-lost] for lost in (1, 1000, 4096, len(old) // 2)),
    ]
    Path("config/profiles/fast.toml").unlink()
    for content in damaged:
        Path("damaged").write_bytes(content)
        assert "is damaged" in cli("restore", "damaged", "--replace", status=1).err
    assert "not empty" in cli("restore", "new", status=1).err
    # Neither the backup nor a refused restore upgrades the store.
    assert (store_format(), list(profiles())) == ("0001", ["default.toml"])
    assert "checksum matched" in cli("restore", "new", "--replace").out


@pytest.mark.usefixtures("here")
def test_profiles_come_back_and_different_ones_are_not_lost(cli, monkeypatch):
    original = profiles()
    cli("backup", "backup")
    cli("profile", "set", "fast", "rerank.depth=7", "--reason", "Later")
    edited = profiles()
    monkeypatch.setenv("TWINRANK_DATABASE_URL", "")
    monkeypatch.setenv("TWINRANK_DATA_DIR", "empty")
    assert "profiles: fast;" in cli("restore", "backup", status=1).err
    assert "left out as asked" in cli("restore", "backup", "--keep-profiles").out
    assert profiles() == edited

    told = json.loads(cli("restore", "backup", "--replace", "--json").out)["profiles"]
    assert (told["written"], told["unchanged"]) == (["fast"], ["default"])
    assert profiles() == original | {Path(told["set_aside"]["fast"]).name: edited["fast.toml"]}

    monkeypatch.setenv("TWINRANK_CONFIG_DIR", "LICENSE")
    assert "not backed up; check TWINRANK_CONFIG_DIR: fast" in cli("backup", "bare").out
    Path("LICENSE").write_text("A file, where a folder is needed")
    assert "cannot be written" in cli("restore", "backup", "--replace", status=1).err
    monkeypatch.setenv("TWINRANK_CONFIG_DIR", "elsewhere")
    assert "written to elsewhere: default, fast" in cli("restore", "backup", "--replace").out
    assert profiles("elsewhere") == original
