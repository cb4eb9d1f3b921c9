"""The fast path: converted models, fed one unpadded input a core."""

import os
import threading
from collections.abc import Sequence
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import openvino
from tokenizers import Encoding

from twinrank.models.base import PAIR_TOKENS, Floats, ModelCard, load_tokenizer, unit_vectors
from twinrank.models.workers import Priority, Workers

INT8_FILE = "int8.xml"
FLOAT_FILE = "float.xml"


def feed(encoding: Encoding, inputs: list[str]) -> list[np.ndarray]:
    columns = {"input_ids": encoding.ids, "token_type_ids": encoding.type_ids}
    return [np.array([columns[name]], dtype=np.int64) for name in inputs]


@cache
def _core() -> openvino.Core:
    # The first array taken from a tensor fills a C++ static, and lets go of the GIL meanwhile.
    # Two workers doing that at once would wait for each other for ever.
    _ = openvino.Tensor(openvino.Type.i64, [1]).data
    return openvino.Core()


class _Network:
    def __init__(self, path: Path, inputs: list[str], workers: Workers) -> None:
        self._inputs = inputs
        self._workers = workers
        self._per_thread = threading.local()
        self._compiled = _core().compile_model(
            path,
            "CPU",
            {
                "NUM_STREAMS": workers.count,
                "INFERENCE_NUM_THREADS": workers.count,
                "ENABLE_CPU_PINNING": False,
                # Keeping the compiled form spares half a second at each start.
                "CACHE_DIR": str(path.parent / "compiled")
                if os.access(path.parent, os.W_OK)
                else "",
            },
        )

    def run(self, encodings: list[Encoding], priority: Priority) -> Floats:
        # Longest first, so that the cores finish together.
        order = np.argsort([-len(encoding) for encoding in encodings])
        feeds = (feed(encodings[index], self._inputs) for index in order)
        return np.concatenate(self._workers.map(self._infer, feeds, priority))[order.argsort()]

    def _infer(self, arrays: list[np.ndarray]) -> Floats:
        if not hasattr(self._per_thread, "request"):
            self._per_thread.request = self._compiled.create_infer_request()
        output: Floats = self._per_thread.request.infer(arrays)[0]
        return output


class OpenVinoEmbedder:
    """Passages run in int8. Queries do not: it costs ranking quality, and saves little."""

    def __init__(self, folder: Path, card: ModelCard, workers: Workers) -> None:
        self.card = card
        self._tokenizer = load_tokenizer(folder, card.max_tokens)
        self._queries = _Network(folder / FLOAT_FILE, card.inputs, workers)
        self._load_int8 = partial(_Network, folder / INT8_FILE, card.inputs, workers)

    @cached_property
    def _passages(self) -> _Network:
        """Loaded on the first write, which a replica may never see."""
        return self._load_int8()

    def embed_queries(self, texts: Sequence[str]) -> Floats:
        encodings = [self._tokenizer.encode(self.card.query_prompt + text) for text in texts]
        return unit_vectors(self._queries.run(encodings, Priority.QUERY))

    def embed_passages(self, texts: Sequence[str]) -> Floats:
        prompted = [self.card.passage_prompt + text for text in texts]
        return unit_vectors(
            self._passages.run(self._tokenizer.encode_batch_fast(prompted), Priority.BULK)
        )


class OpenVinoReranker:
    def __init__(self, folder: Path, card: ModelCard, workers: Workers) -> None:
        self.card = card
        self._tokenizer = load_tokenizer(folder, min(PAIR_TOKENS, card.max_tokens))
        self._network = _Network(folder / INT8_FILE, card.inputs, workers)

    def score(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        encodings = self._tokenizer.encode_batch_fast(list(pairs))
        return self._network.run(encodings, Priority.RERANK)[:, 0]
