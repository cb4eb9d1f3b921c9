"""The fast runtime, beside sentence-transformers itself."""

import json
import logging
import os
import platform
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest

from tests.support import doc, serving
from twinrank import demo as demo_content
from twinrank import load
from twinrank.domain.errors import Unavailable
from twinrank.domain.profiles import RerankSettings
from twinrank.models.cache import ModelCache
from twinrank.models.torch_runtime import (
    TorchEmbedder,
    TorchReranker,
    load_cross_encoder,
    load_encoder,
)
from twinrank.models.workers import Priority, Workers
from twinrank.settings import Settings

MEAN_POOLED = "sentence-transformers/all-MiniLM-L6-v2"
QUERIES = ["why is my bread dense", "train from Lyon to Turin", "kernel panic at boot"]
PASSAGES = [
    "Bread turns out heavy when the dough is under-proved or the yeast is old. " * 15,
    "Direct trains leave Lyon twice a day and reach Turin in under four hours.",
    "If the kernel cannot mount its root file system it panics; rebuild the initramfs.",
]
RERANKER = RerankSettings().model
# Where release 0.1.0 keeps that model in its cache.
EARLIER_HOME = "models-2/openvino/cross-encoder-ms-marco-MiniLM-L6-v2-2ae7d1f93431"
SCORING_SCRIPT = """
import json, sys
from pathlib import Path
from twinrank.models.base import ModelCard
from twinrank.models.openvino_runtime import INT8_FILE, OpenVinoReranker
from twinrank.models.workers import Workers
import openvino

folder = Path(sys.argv[1])
card = ModelCard.model_validate_json((folder / "card.json").read_bytes())
logits = OpenVinoReranker(folder, card, Workers(1)).score(list(map(tuple, json.load(sys.stdin))))
graph = openvino.Core().compile_model(folder / INT8_FILE, "CPU").get_runtime_model()
kernels = [node.rt_info["primitiveType"].astype(str) for node in graph.get_ops()]
print(json.dumps([logits.tolist(), " ".join(kernels)]))
"""


def fetch_reranker(cache_dir):
    cache = ModelCache(cache_dir, "openvino", demo_content.calibration_samples)
    return cache.fetch("reranker", RERANKER, None)


@pytest.fixture(scope="module")
def original_logits():
    """Pairs that the conversion was not calibrated on, and what the original gives them."""
    _, card = fetch_reranker(Settings().cache_dir)
    plain = TorchReranker(load_cross_encoder(card.name, card.revision), card)
    pairs = [(query, passage) for query in QUERIES for passage in PASSAGES]
    return pairs, plain.score(pairs)


@pytest.fixture
def earlier_conversion(tmp_path):
    """A cache in which the reranker lies where 0.1.0 left it."""
    _, card = fetch_reranker(Settings().cache_dir)
    folder = tmp_path / EARLIER_HOME / card.revision
    folder.mkdir(parents=True)
    (folder / "card.json").write_text(card.model_dump_json())
    return folder


def test_the_converted_embedder_follows_the_original(site):
    fast = site.service.models.embedder(site.service.settings.embedding_model)
    assert fast.card.runtime == "openvino"
    plain = TorchEmbedder(load_encoder(fast.card.name, fast.card.revision), fast.card)
    assert (fast.embed_queries(QUERIES) * plain.embed_queries(QUERIES)).sum(axis=1).min() > 0.999
    assert (fast.embed_passages(PASSAGES) * plain.embed_passages(PASSAGES)).sum(axis=1).min() > 0.99


@pytest.mark.parametrize("model", [Settings().embedding_model, MEAN_POOLED])
def test_padding_changes_nothing_at_any_length(site, model):
    fast = site.service.models.embedder(model)
    plain = TorchEmbedder(load_encoder(fast.card.name, fast.card.revision), fast.card)
    words = PASSAGES[0].split()
    queries = [" ".join(words[:count]) for count in range(1, 45)]
    assert (fast.embed_queries(queries) * plain.embed_queries(queries)).sum(axis=1).min() > 0.998


def test_the_converted_reranker_follows_the_original(site, original_logits):
    fast = site.service.models.reranker(RERANKER)
    assert fast.card.runtime == "openvino"
    pairs, expected = original_logits
    assert np.abs(fast.score(pairs) - expected).max() < 1


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="AVX2 is for x86")
def test_the_converted_reranker_follows_the_original_on_avx2(original_logits, tmp_path):
    # The copy keeps what is compiled for AVX2 out of the shared cache.
    folder, _ = fetch_reranker(Settings().cache_dir)
    copy = shutil.copytree(folder, tmp_path / "model", ignore=shutil.ignore_patterns("compiled"))
    pairs, expected = original_logits
    output = subprocess.check_output(
        [sys.executable, "-c", SCORING_SCRIPT, copy],
        input=json.dumps(pairs).encode(),
        # OpenVINO and the oneDNN inside it each choose kernels of their own.
        env=os.environ | {"OV_CPU_MAX_ISA": "AVX2", "ONEDNN_MAX_CPU_ISA": "AVX2"},
    )
    logits, kernels = json.loads(output)
    assert "avx2" in kernels
    assert "avx512" not in kernels
    assert np.abs(logits - expected).max() < 1


def test_the_converted_rerankers_weights_cannot_overflow_without_vnni():
    import openvino

    folder, _ = fetch_reranker(Settings().cache_dir)
    network = openvino.Core().read_model(folder / "int8.xml")
    largest = []
    for product in network.get_ops():
        if product.get_type_name() == "MatMul":
            source = product.input_value(1).get_node()
            while source.get_type_name() in ("Multiply", "Convert"):
                source = source.input_value(0).get_node()
            if source.get_type_name() == "Constant":
                assert source.data.dtype == np.int8
                largest.append(np.abs(source.data.astype(int)).max())
    # Such a CPU adds two products of a weight and a byte in a signed 16-bit number.
    assert 2 * max(largest) * 255 < 2**15


def test_a_new_conversion_replaces_an_earlier_reranker(earlier_conversion, tmp_path):
    current, _ = fetch_reranker(Settings().cache_dir)
    folder = tmp_path / current.relative_to(Settings().cache_dir)
    shutil.copytree(earlier_conversion, folder)
    assert fetch_reranker(tmp_path)[0] == folder != earlier_conversion


def test_an_earlier_reranker_serves_without_its_original(
    earlier_conversion, tmp_path, monkeypatch, caplog
):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    caplog.set_level(logging.INFO, "twinrank")
    monkeypatch.setattr("twinrank.models.preparation._REMINDER_SECONDS", 0)
    assert fetch_reranker(tmp_path)[0] == earlier_conversion
    assert f"Preparing {RERANKER}: starting" in caplog.text
    assert "could not be converted again" in caplog.text


def test_sentence_transformers_can_serve(tmp_path):
    model = MEAN_POOLED
    with serving(tmp_path, runtime="sentence-transformers", embedding_model=model) as site:
        kb = site.collection(*(doc(str(n), text) for n, text in enumerate(PASSAGES)))
        assert [kb.ids(query)[0] for query in QUERIES] == ["0", "1", "2"]
        assert isinstance(site.service.models.embedder(model), TorchEmbedder)


def test_a_warm_start_needs_no_torch_and_reports_nothing(site, tmp_path):
    script = (
        "import sys; from twinrank.service import Service; from twinrank.settings import Settings;"
        "service = Service(Settings(data_dir=sys.argv[1])); service.warm_up(); service.close();"
        "print([m for m in ('torch', 'openvino_telemetry') if sys.modules.get(m)])"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "[]\n"


def test_a_light_tenant_goes_ahead_of_a_heavy_one_and_bulk_work_is_not_starved():
    workers, order, started, resume = Workers(1), [], threading.Event(), threading.Event()

    def work(item):
        started.set()
        resume.wait(5)
        order.append(item)

    def start(tenant, count, priority):
        with load.granted(load.Allowance(tenant=tenant)):
            return workers.start(work, [tenant] * count, priority)

    waits = [start("heavy", 2, Priority.SEARCH)]
    started.wait(5)
    waits += [start("bulk", 2, Priority.BULK), start("light", 1, Priority.SEARCH)]
    resume.set()
    for wait in waits:
        wait()
    workers.close()
    assert [each for each in order if each != "bulk"] == ["heavy", "light", "heavy"]
    assert order[1] == "bulk", "however many searches wait, bulk work takes a step"


def test_waiting_work_is_dropped_once_its_time_is_up():
    workers, done, allowance = Workers(1), [], load.Allowance()

    def work(item):
        done.append(item)
        allowance.abandon()

    def request():
        with load.granted(allowance):
            workers.start(work, range(3), Priority.SEARCH)()

    with pytest.raises(Unavailable, match="out of time"):
        request()
    workers.close()
    assert done == [0]
