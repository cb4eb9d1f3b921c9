"""Pinned revisions of the default models, and the prompts of a model in a folder."""

import json
import shutil

import pytest
from huggingface_hub import snapshot_download

from twinrank.demo import calibration_samples
from twinrank.domain.profiles import RerankSettings
from twinrank.models import revisions
from twinrank.models.cache import ModelCache
from twinrank.models.torch_runtime import load_encoder
from twinrank.settings import Settings

ENGLISH = Settings().embedding_model
OTHER = "0" * 40


def test_prepare_holds_every_default_model_at_its_pinned_revision(cli):
    cards = json.loads(cli("prepare", "--json").out)
    rerankers = RerankSettings().multilingual_model, RerankSettings().model
    defaults = [ENGLISH, Settings().multilingual_model, *rerankers]
    assert [(card["name"], card["revision"]) for card in cards] == [
        (name, revisions.PINNED[name]) for name in defaults
    ]


def test_another_revision_serves_only_when_named_or_alone(tmp_path, monkeypatch, caplog):
    shared = Settings().cache_dir
    folder, card = ModelCache(shared, "openvino", list).fetch("embedder", ENGLISH, None)
    home = tmp_path / folder.parent.relative_to(shared)
    for revision in (card.revision, OTHER):
        (home / revision).mkdir(parents=True)
        copy = card.model_copy(update={"revision": revision})
        (home / revision / "card.json").write_text(copy.model_dump_json())
    cache = ModelCache(tmp_path, "openvino", calibration_samples)
    assert cache.fetch("embedder", ENGLISH, None)[1].revision == revisions.PINNED[ENGLISH]
    assert cache.fetch("embedder", ENGLISH, OTHER)[1].revision == OTHER
    shutil.rmtree(home / card.revision)
    (home / ".lock").mkdir()  # As in a cache that cannot be written.
    assert cache.fetch("embedder", ENGLISH, None)[1].revision == OTHER
    assert "in place of the pinned one" in caplog.text


@pytest.mark.parametrize(
    ("name", "files", "prompted"),
    [
        ("multilingual-e5-large", {}, True),
        ("e5", {}, True),
        ("models--intfloat--e5-small-v2/snapshots/ffb9", {}, True),
        ("tuned", {"config.json": '{"_name_or_path": "intfloat/e5-base-v2"}'}, True),
        ("model", {"README.md": '# E5-small-v2\nStart with "query: " or "passage: ".'}, True),
        ("model", {"README.md": "It beats e5-small-v2."}, False),
        ("release5-base", {}, False),
        ("multilingual-e5-large-instruct", {}, False),
        ("e5-base", {"config_sentence_transformers.json": '{"prompts": {"query": "q: "}}'}, False),
    ],
)
def test_an_e5_folder_is_recognised(tmp_path, name, files, prompted):
    folder = tmp_path / name
    folder.mkdir(parents=True)
    for file, text in files.items():
        (folder / file).write_text(text)
    assert revisions.takes_e5_prompts(str(folder), revisions.folder_revision(folder)) == prompted


def test_a_collection_made_without_prompts_stays_without_them(tmp_path):
    # Any small encoder will do, since the folder's name is what counts.
    model, files = "sentence-transformers/all-MiniLM-L6-v2", ["*.json", "model.safetensors"]
    original = snapshot_download(model, allow_patterns=files, ignore_patterns=["*/*/*", "onnx/*"])
    folder = shutil.copytree(original, tmp_path / "model")
    earlier = revisions.folder_revision(folder)
    folder = folder.rename(tmp_path / "e5-small-v2")
    now = revisions.folder_revision(folder)
    assert now != earlier
    for revision, prompt in ((now, "query: "), (earlier, "")):
        assert revisions.is_revision_of(folder, revision)
        assert load_encoder(str(folder), revision).prompts["query"] == prompt
