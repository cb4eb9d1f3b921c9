"""Plain sentence-transformers: for GPUs, models that do not convert and comparisons."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sentence_transformers import CrossEncoder, SentenceTransformer

from twinrank.models.base import PAIR_TOKENS, Embedder, Floats, ModelCard
from twinrank.models.revisions import E5_PROMPTS, takes_e5_prompts

_MAX_TOKENS = 1024
_BATCH = 32


def _options(name: str, revision: str | None, device: str | None) -> dict[str, Any]:
    return {
        "revision": None if Path(name).is_dir() else revision,
        "device": device,
        "model_kwargs": {"dtype": torch.float32},
    }


def load_encoder(name: str, revision: str | None, device: str | None = None) -> Any:
    prompts = dict(E5_PROMPTS) if takes_e5_prompts(name, revision) else None
    model = SentenceTransformer(name, prompts=prompts, **_options(name, revision, device))
    model.max_seq_length = min(model.max_seq_length or _MAX_TOKENS, _MAX_TOKENS)
    return model


def load_cross_encoder(name: str, revision: str | None, device: str | None = None) -> Any:
    model = CrossEncoder(
        name, activation_fn=torch.nn.Identity(), **_options(name, revision, device)
    )
    model.max_seq_length = min(model.max_seq_length or PAIR_TOKENS, PAIR_TOKENS)
    return model


class _TorchModel:
    def __init__(self, model: Any, card: ModelCard) -> None:
        self.card = card
        self._model = model
        self._lock = threading.Lock()

    def _run(self, method: Callable[..., Floats], items: Sequence[Any], **options: Any) -> Floats:
        # The lock is taken a batch at a time, so a search can slip in during a bulk load.
        outputs = []
        for start in range(0, len(items), _BATCH):
            with self._lock:
                batch = list(items[start : start + _BATCH])
                outputs.append(method(batch, show_progress_bar=False, **options))
        return np.concatenate(outputs)


class TorchEmbedder(_TorchModel, Embedder):
    def embed_queries(self, texts: Sequence[str]) -> Floats:
        return self._embed(texts, self.card.query_prompt)

    def embed_passages(self, texts: Sequence[str]) -> Floats:
        return self._embed(texts, self.card.passage_prompt)

    def _embed(self, texts: Sequence[str], prompt: str) -> Floats:
        return self._run(self._model.encode, texts, prompt=prompt, normalize_embeddings=True)


class TorchReranker(_TorchModel):
    def score(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        return self._run(self._model.predict, pairs)
