"""Loads each model once, for all collections to share."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from tokenizers import Tokenizer

from twinrank.domain.errors import Unavailable
from twinrank.fitted import FITTED
from twinrank.models.aligned import AlignedEmbedder
from twinrank.models.base import Embedder, Floats, Kind, ModelCard, Reranker, load_tokenizer
from twinrank.models.cache import ModelCache, Prepared
from twinrank.models.openvino_runtime import OpenVinoEmbedder, OpenVinoReranker
from twinrank.models.remote import RemoteEmbedder, RemoteReranker
from twinrank.models.workers import Workers
from twinrank.settings import RemoteModel

Loaded = TypeVar("Loaded")

log = logging.getLogger(__name__)


class Models:
    def __init__(
        self,
        cache: ModelCache,
        threads: int,
        remote: Mapping[Kind, RemoteModel | None],
        multilingual: str,
    ) -> None:
        self._multilingual = multilingual
        self._remote = remote
        self._cache = cache
        self._workers = Workers(threads)
        self._loaded: dict[tuple[object, ...], Any] = {}
        self._locks: dict[tuple[object, ...], threading.Lock] = {}

    def embedder(self, name: str, revision: str | None = None) -> Embedder:
        folder, card = self._prepared("embedder", name, revision)

        def load() -> Embedder:
            if card.runtime == "remote" and (remote := self._remote["embedder"]):
                return RemoteEmbedder(remote, card)
            if card.runtime == "openvino":
                return OpenVinoEmbedder(folder, card, self._workers)
            from twinrank.models.torch_runtime import TorchEmbedder, load_encoder

            return TorchEmbedder(load_encoder(name, card.revision), card)

        return self._once(("model", folder), load)

    def reranker(self, name: str) -> Reranker:
        folder, card = self._prepared("reranker", name, None)

        def load() -> Reranker:
            if card.runtime == "remote" and (remote := self._remote["reranker"]):
                return RemoteReranker(remote, card)
            if card.runtime == "openvino":
                return OpenVinoReranker(folder, card, self._workers)
            from twinrank.models.torch_runtime import TorchReranker, load_cross_encoder

            return TorchReranker(load_cross_encoder(name, card.revision), card)

        return self._once(("model", folder), load)

    def embedder_for(self, language: str, main: Embedder) -> Embedder:
        """`main`, or for a language that it does not know, one whose vectors compare with its."""
        if main.card.knows(language) or not (source := self._aligned_with(main.card)):
            return main
        aligned = self._optional(source, lambda: AlignedEmbedder(self.embedder(*source)))
        return aligned or main

    def optional_reranker(self, name: str) -> Reranker | None:
        return self._optional((name,), lambda: self.reranker(name))

    # These two download and convert. The model is loaded only when some text first needs it.

    def prepare_aligned(self, main: Embedder) -> None:
        if source := self._aligned_with(main.card):
            self._optional((*source, "files"), lambda: self._prepared("embedder", *source))

    def prepare_optional_reranker(self, name: str) -> None:
        self._optional((name, "files"), lambda: self._prepared("reranker", name, None))

    def learnt_from(
        self, embedder: Embedder, texts: Sequence[str], learn: Callable[[Floats], Loaded]
    ) -> Loaded:
        """What `learn` makes of some fixed queries' vectors. The vectors are cached on disk."""
        return self._once((learn, embedder), lambda: learn(self._cache.vectors(embedder, texts)))

    def tokenizer(self, name: str, revision: str) -> Tokenizer:
        """An embedder's tokenizer, without truncation, for measuring text."""
        folder, _ = self._prepared("embedder", name, revision)
        return self._once(("tokenizer", folder), lambda: load_tokenizer(folder))

    def close(self) -> None:
        self._workers.close()

    def _aligned_with(self, card: ModelCard) -> tuple[str, str] | None:
        name, _, revision = FITTED.alignment.source.partition("@")
        is_target = f"{card.name}@{card.revision}" == FITTED.alignment.target
        return (name, revision) if is_target and name == self._multilingual else None

    def _optional(self, key: tuple[str, ...], load: Callable[[], Loaded]) -> Loaded | None:
        """A host with no network may lack these models, and must still serve English."""

        def attempt() -> Loaded | None:
            try:
                return load()
            except (Unavailable, OSError) as error:
                log.warning("Until a restart, other languages are served without it: %s", error)
                return None

        return self._once(("optional", *key), attempt)

    def _prepared(self, kind: Kind, name: str, revision: str | None) -> Prepared:
        remote = self._remote[kind]
        # A collection embedded with another revision keeps using that, so vectors never mix.
        if remote and remote.model == name and revision in (None, remote.revision):
            return self._once((kind, "remote"), lambda: self._cache.fetch_remote(kind, remote))
        return self._once((kind, name, revision), lambda: self._cache.fetch(kind, name, revision))

    def _once(self, key: tuple[object, ...], load: Callable[[], Loaded]) -> Loaded:
        if key not in self._loaded:
            # One lock for each key, so that a slow download does not block the other models.
            with self._locks.setdefault(key, threading.Lock()):
                if key not in self._loaded:
                    self._loaded[key] = load()
        loaded: Loaded = self._loaded[key]
        return loaded
