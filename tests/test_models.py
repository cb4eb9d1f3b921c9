"""The fast runtime, beside sentence-transformers itself."""

import subprocess
import sys
import threading
from contextvars import copy_context

import numpy as np
import pytest

from tests.support import doc, serving
from twinrank import load
from twinrank.domain.errors import Unavailable
from twinrank.domain.profiles import RerankSettings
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


def test_the_converted_reranker_follows_the_original(site):
    fast = site.service.models.reranker(RerankSettings().model)
    assert fast.card.runtime == "openvino"
    plain = TorchReranker(load_cross_encoder(fast.card.name, fast.card.revision), fast.card)
    pairs = [(query, passage) for query in QUERIES for passage in PASSAGES]
    assert np.abs(fast.score(pairs) - plain.score(pairs)).max() < 1.5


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


def test_a_search_goes_ahead_of_bulk_work():
    workers, order, started, resume = Workers(1), [], threading.Event(), threading.Event()

    def work(item):
        started.set()
        resume.wait(5)
        order.append(item)

    def items():
        yield "query"
        resume.set()

    bulk = threading.Thread(target=workers.map, args=(work, ["bulk"] * 3, Priority.BULK))
    bulk.start()
    started.wait(5)
    workers.map(work, items(), Priority.SEARCH)
    bulk.join()
    workers.close()
    assert order == ["bulk", "query", "bulk", "bulk"]


def test_waiting_work_is_dropped_once_its_time_is_up():
    workers, done, allowance = Workers(1), [], load.Allowance()

    def work(item):
        done.append(item)
        allowance.abandon()

    def request():
        load.grant(allowance)
        workers.map(work, range(3), Priority.SEARCH)

    with pytest.raises(Unavailable, match="out of time"):
        copy_context().run(request)
    workers.close()
    assert done == [0]
