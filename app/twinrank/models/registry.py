"""Loads each model once, for all collections to share."""

import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from tokenizers import Tokenizer

from twinrank.models.base import Embedder, Kind, Reranker, load_tokenizer
from twinrank.models.cache import ModelCache, Prepared
from twinrank.models.openvino_runtime import OpenVinoEmbedder, OpenVinoReranker
from twinrank.models.remote import RemoteEmbedder, RemoteReranker
from twinrank.models.workers import Workers
from twinrank.settings import RemoteModel

Loaded = TypeVar("Loaded")


class Models:
    def __init__(
        self, cache: ModelCache, threads: int, remote: Mapping[Kind, RemoteModel | None]
    ) -> None:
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

    def tokenizer(self, name: str, revision: str) -> Tokenizer:
        """An embedder's tokenizer, without truncation, for measuring text."""
        folder, _ = self._prepared("embedder", name, revision)
        return self._once(("tokenizer", folder), lambda: load_tokenizer(folder))

    def close(self) -> None:
        self._workers.close()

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
