"""What the rest of the service asks of a model."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel
from tokenizers import Tokenizer

from twinrank.domain.errors import Unavailable

Floats: TypeAlias = NDArray[np.float32]
Pending: TypeAlias = Callable[[], Floats]
"""Call it once, to wait for the output of work that has been started."""
Kind = Literal["embedder", "reranker"]
Runtime = Literal["openvino", "sentence-transformers", "remote"]

PAIR_TOKENS = 320
"""The most tokens that a reranker reads of a query and a passage together."""


class ModelCard(BaseModel):
    """What was learnt about a model when it was prepared; enough to run it without torch."""

    name: str
    revision: str
    runtime: Runtime
    max_tokens: int
    inputs: list[str]
    multilingual: bool = False
    english: bool = True
    dimension: int = 1
    query_prompt: str = ""
    passage_prompt: str = ""
    related: float = 1
    """The usual score of a question with the passage that answers it."""
    unrelated: float = 0
    """The usual score of a question with a passage on another subject."""
    agreement: float | None = None
    """How closely the converted model followed sentence-transformers, if it was converted."""

    @property
    def precision(self) -> str:
        return "int8" if self.runtime == "openvino" else "f32"

    def absolute(self, scores: ArrayLike) -> NDArray[np.float64]:
        """On a scale that all models share: an unrelated passage has 0, and a usual answer 1."""
        return (np.asarray(scores, np.float64) - self.unrelated) / (self.related - self.unrelated)

    def knows(self, language: str) -> bool:
        """A monolingual model that is not English is assumed to fit any other language."""
        return self.multilingual or self.english == (language == "en")


class Embedder(Protocol):
    """Turns each text into a vector of length 1."""

    card: ModelCard

    def start_queries(self, texts: Sequence[str]) -> Pending:
        """Return at once. A runtime with its own threads embeds in the background."""
        return partial(self.embed_queries, texts)

    def embed_queries(self, texts: Sequence[str]) -> Floats: ...

    def embed_passages(self, texts: Sequence[str]) -> Floats: ...


class Reranker(Protocol):
    card: ModelCard

    def score(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        """A logit for each (query, passage)."""


def unavailable(name: str, cause: str) -> Unavailable:
    return Unavailable(f"the model {name} cannot be loaded: {cause}", code="model_unavailable")


def unit_vectors(vectors: Floats) -> Floats:
    unit: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return unit


def load_tokenizer(folder: Path, max_tokens: int | None = None) -> Tokenizer:
    """Load a new tokenizer. Truncation is shared state, so each limit needs its own."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    if max_tokens is None:
        tokenizer.no_truncation()
    else:
        tokenizer.enable_truncation(max_tokens)
    return tokenizer
