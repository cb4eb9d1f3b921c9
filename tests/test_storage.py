"""Restarts, and indexes that are rebuilt from the store."""

import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.support import (
    MODES,
    ROOT,
    Collection,
    EmbedderTap,
    doc,
    eventually,
    ok,
    problem,
    serving,
)
from twinrank.domain.errors import Conflict
from twinrank.engine.local import segments, tantivy_schema
from twinrank.service import Service
from twinrank.settings import Settings
from twinrank.store.schema import metadata

OTHER_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(autouse=True)
def _small_segments(monkeypatch):
    monkeypatch.setattr(segments, "TAIL_ROWS", 4)


def answers(kb):
    return [
        [
            (hit["passage_id"], hit["text"])
            for hit in sorted(hits, key=lambda hit: hit["passage_id"])
        ]
        for mode in MODES
        for principals in ([], ["staff"])
        for hits in [
            kb.search("coupon", mode=mode, rerank=False, limit=50, principals=principals)["results"]
        ]
    ]


def truncate(pattern):
    def damage(indexes):
        for path in indexes.rglob(pattern):
            path.write_bytes(path.read_bytes()[:-7])

    return damage


def flip(pattern, place):
    def damage(indexes):
        for path in indexes.rglob(pattern):
            content = bytearray(path.read_bytes())
            content[place] ^= 0xFF
            path.write_bytes(content)

    return damage


def test_a_restart_embeds_nothing_whatever_became_of_the_indexes(tmp_path, monkeypatch):
    data, stale = tmp_path / "data", tmp_path / "stale"
    with serving(data) as site:
        kb = site.collection(*(doc(f"d{n}", f"Coupon number {n}") for n in range(6)), name="kb")
    shutil.copytree(data / "indexes", stale)
    with serving(data) as site:
        kb = Collection(site, "kb")
        kb.put(doc("spring", "Coupon SPRING20 gives 20 percent off"), doc("d1", "Coupon, edited"))
        kb.patch("d2", access={"allow": ["staff"]})
        kb.delete("spring")
        before = answers(kb)
    assert [len(hits) for hits in before] == [5, 6] * 3

    def go_back(indexes):
        shutil.rmtree(indexes)
        shutil.copytree(stale, indexes)

    damages = [
        shutil.rmtree,
        go_back,
        flip("*.vectors.npy", -1),
        truncate("meta.json"),
        flip("*.term", 20),
    ]
    for damage in [lambda _: None, *damages]:
        damage(data / "indexes")
        with serving(data) as site:
            tap = EmbedderTap(site, monkeypatch)
            assert answers(Collection(site, "kb")) == before, damage
            assert not tap.reached.is_set()


def test_a_collection_keeps_its_model_when_the_default_changes(tmp_path):
    with serving(tmp_path) as site:
        kb = site.collection(doc("a", "Refunds take five days"), name="kb")
        before = kb.search("money back", explain=True)["results"]
    with serving(tmp_path, embedding_model=OTHER_MODEL) as site:
        assert Collection(site, "kb").search("money back", explain=True)["results"] == before
        assert ok(site.http.get(site.collection().path))["embedding_model"] == OTHER_MODEL


def test_an_accepted_batch_survives_a_stop(tmp_path, monkeypatch):
    with serving(tmp_path) as site:
        site.service.jobs.close()
        job = site.collection(name="kb").enqueue(doc("a", "Accepted, not yet embedded"))
    with serving(tmp_path) as site:
        assert site.finished(job)["status"] == "succeeded"
        assert Collection(site, "kb").ids("accepted") == ["a"]


def test_compaction_drops_dead_vectors_and_changes_no_answer(site):
    kb = site.collection()
    for version in range(6):
        kb.put(*(doc(f"d{n}", f"Coupon number {n}", {"version": version}) for n in range(4)))
    before = answers(kb)
    record = site.service.collections.record(kb.name)
    folder = site.service.settings.data_dir / "indexes" / record.id
    eventually(lambda: len(list(folder.rglob("*.vectors.npy"))) == 1)
    assert answers(kb) == before
    assert len(before[0]) == 4


def test_a_revocation_holds_even_if_the_index_write_fails(site, monkeypatch):
    kb = site.collection(doc("a", "Coupon"), doc("b", "Coupon too"))

    def fail(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as broken:
        broken.setattr(tantivy_schema, "entries", fail)
        problem(site.http.patch(kb.at("a"), json={"access": {"allow": []}}), 503)
        problem(kb.ask("coupon"), 503)
    for mode in MODES:
        assert kb.ids("coupon", mode=mode) == ["b"]


def test_one_process_holds_a_data_dir(site):
    with pytest.raises(Conflict, match="another twinrank"):
        Service(site.service.settings)


def test_the_migrations_build_the_schema(site):
    engine = sa.create_engine(f"sqlite:///{site.service.settings.data_dir}/twinrank.db")
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    engine.dispose()


def test_a_full_disk_refuses_writes_and_keeps_serving(site, monkeypatch):
    kb = site.collection(doc("a", "Coupon"), doc("b", "Coupon too"))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1_000_000))
    assert problem(kb.post(doc("c", "More")), 503)["code"] == "disk_full"
    kb.delete("b")
    assert kb.ids("coupon") == ["a"]


def test_deleted_text_leaves_the_files_at_compaction(site, cli):
    def traces():
        files = (path for path in site.service.settings.data_dir.rglob("*") if path.is_file())
        return {path.suffix for path in files if b"zebra9secret" in path.read_bytes()}

    kb = site.collection(doc("a", "zebra9secret"), doc("b", "Coupon"))
    kb.delete("a")
    assert {".store", ".db-wal"} <= traces()
    cli("compact", "-c", kb.name)
    assert (traces(), kb.ids("coupon")) == (set(), ["b"])


def test_a_backup_taken_online_restores_everything(cli, tmp_path, monkeypatch):
    data, backup = tmp_path / "data", tmp_path / "backup.db"
    monkeypatch.setenv("TWINRANK_DATA_DIR", str(data))
    with serving(data) as site:
        kb = site.collection(
            doc("a", "Coupon"), doc("b", "Coupon", access={"allow": ["staff"]}), name="kb"
        )
        key, before = site.key("search"), answers(kb)
        cli("backup", backup)
        assert "another twinrank" in cli("restore", backup, status=1).err
        kb.put(doc("c", "Coupon, after the backup"))
    assert "--replace" in cli("restore", backup, status=1).err
    assert "not a backup" in cli("restore", ROOT / "LICENSE", "--replace", status=1).err
    cli("restore", backup, "--replace")
    with serving(data) as site:
        assert answers(Collection(site, "kb")) == before
        assert Collection(site, "kb").ids("coupon", key) == ["a"]


def test_a_newer_store_is_refused_untouched(tmp_path):
    with serving(tmp_path):
        pass
    with closing(sqlite3.connect(tmp_path / "twinrank.db")) as store, store:
        store.execute("UPDATE alembic_version SET version_num = '9999'")
    before = (tmp_path / "twinrank.db").read_bytes()
    with pytest.raises(Conflict, match="newer than this twinrank"):
        Service(Settings(data_dir=tmp_path))
    assert (tmp_path / "twinrank.db").read_bytes() == before
