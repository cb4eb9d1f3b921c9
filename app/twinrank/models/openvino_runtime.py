"""The default runtime: the embedder and the reranker as int8 OpenVINO networks."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from twinrank.load import allowance
from twinrank.models.base import (
    PAIR_TOKENS,
    Floats,
    ModelCard,
    Pending,
    load_tokenizer,
    unit_vectors,
)
from twinrank.models.network import Network
from twinrank.models.workers import Priority, Workers

INT8_FILE = "int8.xml"
INT8_WEIGHTS_FILE = "int8-weights.xml"

# OpenVINO plans anew at each change of length, which for a short input is half of the work.
# So each of these query lengths has its own compiled network, which takes about 70 MB.
_QUERY_LENGTHS = (16, 24, 32)
# Long messages are shortened before they are embedded, so queries stay well below this.
_QUERY_TOKENS = 256
# Up to this many passages count as an edit, which has the priority of a search.
_FEW_PASSAGES = 8
# Activations are quantized at run time, with a scale for each group of a token's values.
_DYNAMIC_INT8 = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "128"}


class OpenVinoEmbedder:
    """Queries use dynamic int8, which ranks better. Passages use static, if it was calibrated."""

    def __init__(self, folder: Path, card: ModelCard, workers: Workers) -> None:
        self.card = card
        self._tokenizer = load_tokenizer(folder, card.max_tokens)
        self._query_tokenizer = load_tokenizer(folder, min(_QUERY_TOKENS, card.max_tokens))
        # A multilingual model's vocabulary would make each fixed length several times as large.
        lengths = () if card.multilingual else _QUERY_LENGTHS
        self._queries = Network(folder / INT8_WEIGHTS_FILE, card, workers, lengths, **_DYNAMIC_INT8)
        self._int8_file, self._workers = folder / INT8_FILE, workers

    @cached_property
    def _passages(self) -> Network:
        """Loaded on the first write, which a replica may never see."""
        if not self._int8_file.exists():
            return self._queries
        return Network(self._int8_file, self.card, self._workers)

    def start_queries(self, texts: Sequence[str]) -> Pending:
        encodings = (self._query_tokenizer.encode(self.card.query_prompt + text) for text in texts)
        started = list(map(self._queries.start, encodings))
        return lambda: unit_vectors(np.concatenate([finish() for finish in started]))

    def embed_queries(self, texts: Sequence[str]) -> Floats:
        return self.start_queries(texts)()

    def embed_passages(self, texts: Sequence[str]) -> Floats:
        prompted = [self.card.passage_prompt + text for text in texts]
        encodings = self._tokenizer.encode_batch_fast(prompted)
        priority = Priority.SEARCH if len(texts) <= _FEW_PASSAGES else Priority.BULK
        return unit_vectors(self._passages.run(encodings, priority))


class OpenVinoReranker:
    def __init__(self, folder: Path, card: ModelCard, workers: Workers) -> None:
        self.card = card
        self._tokenizer = load_tokenizer(folder, min(PAIR_TOKENS, card.max_tokens))
        self._network = Network(folder / INT8_FILE, card, workers)

    def score(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        encodings = self._tokenizer.encode_batch_fast(list(pairs))
        # An evaluation's searches make way for those that a customer is waiting for.
        priority = Priority.BULK if allowance().is_bulk else Priority.SEARCH
        return self._network.run(encodings, priority)[:, 0]
