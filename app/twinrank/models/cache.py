"""Prepared models on disk: `<cache>/<format>/<runtime>/<model>/<revision>/`."""

import hashlib
import logging
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from twinrank.domain.errors import Unavailable
from twinrank.models.base import (
    Embedder,
    Floats,
    Kind,
    ModelCard,
    Runtime,
    load_tokenizer,
    unavailable,
)
from twinrank.models.measuring import measure_languages, measure_scores
from twinrank.models.preparation import CARD_FILE, Preparation
from twinrank.models.remote import RemoteEmbedder
from twinrank.models.revisions import PINNED, folder_revision, is_revision_of
from twinrank.settings import RemoteModel

_FORMAT = "models-2"
# Rerankers converted by the first recipe clip low logits. They are replaced on their own, because
# a new format would convert the embedders again too, and stored vectors depend on those.
_RERANKER_RECIPE = "recipe 2"
# Measuring a remote model cannot be resumed, so it waits out a per-minute rate limit.
_MEASURING_PAUSE_SECONDS = 65
_BATCH = 16

Prepared = tuple[Path, ModelCard]
"""A model's folder, and its card."""

log = logging.getLogger(__name__)


class ModelCache:
    def __init__(
        self, root: Path, runtime: Runtime, samples: Callable[[], list[tuple[str, str]]]
    ) -> None:
        self._root = root / _FORMAT / runtime
        self._runtime = runtime
        self._samples = samples

    def fetch(self, kind: Kind, name: str, revision: str | None) -> Prepared:
        """Prepare a model if need be. `revision` defaults to the pinned, else any cached one."""
        if revision is None and Path(name).is_dir():
            revision = folder_revision(Path(name))
        if revision is not None or name not in PINNED:
            return self._fetch_revision(kind, name, revision)
        try:
            return self._fetch_revision(kind, name, PINNED[name])
        except (Unavailable, OSError) as error:
            # A host with no network may have been prepared before the model was pinned.
            other = _newest(self._model_dir(kind, f"{name} {_RERANKER_RECIPE}"), None)
            if not (other := other or _newest(self._model_dir(kind, name), None)):
                raise
            log.warning("Revision %s serves in place of the pinned one: %s", other[0].name, error)
            return other

    def _fetch_revision(self, kind: Kind, name: str, revision: str | None) -> Prepared:
        if kind == "reranker" and self._runtime == "openvino":
            return self._fetch_converted_reranker(name, revision)
        return self._fetch(kind, name, revision, self._model_dir(kind, name))

    def fetch_remote(self, kind: Kind, remote: RemoteModel) -> Prepared:
        """For a remote model, the cache holds only the tokenizer and the measured card."""
        folder = self._model_dir(
            kind, f"remote {remote.model_dump_json(exclude={'url', 'api_key'})}"
        )
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            if not (folder / CARD_FILE).exists():
                card = ModelCard(
                    **remote.model_dump(
                        include={"revision", "max_tokens", "query_prompt", "passage_prompt"}
                    ),
                    name=remote.model,
                    runtime="remote",
                    inputs=[],
                )
                shutil.copyfile(
                    _tokenizer_file(remote.tokenizer or remote.model), folder / "tokenizer.json"
                )
                measure_languages(card, load_tokenizer(folder), self._samples())
                if kind == "embedder":
                    embedder = RemoteEmbedder(remote, card, _MEASURING_PAUSE_SECONDS)
                    measure_scores(embedder, self._samples())
                (folder / CARD_FILE).write_text(card.model_dump_json(indent=2), "utf-8")
        return folder, _read_card(folder)

    def vectors(self, embedder: Embedder, queries: Sequence[str]) -> Floats:
        digest = hashlib.sha256(repr((embedder.card, queries)).encode()).hexdigest()[:24]
        path = self._root / "vectors" / f"{digest}.npy"
        with suppress(OSError, ValueError, EOFError):
            stored: Floats = np.load(path)
            return stored
        vectors = np.concatenate(
            [
                embedder.embed_queries(queries[n : n + _BATCH])
                for n in range(0, len(queries), _BATCH)
            ]
        )
        with suppress(OSError):  # The cache may be read-only.
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, vectors)
        return vectors

    def _fetch_converted_reranker(self, name: str, revision: str | None) -> Prepared:
        """Replace a conversion by the first recipe, or keep using it if that is impossible."""
        model_dir = self._model_dir("reranker", f"{name} {_RERANKER_RECIPE}")
        earlier = _newest(self._model_dir("reranker", name), revision)
        if earlier is None:
            return self._fetch("reranker", name, revision, model_dir)
        try:
            return self._fetch("reranker", name, earlier[1].revision, model_dir)
        except (Unavailable, OSError) as error:
            log.warning(
                "%s could not be converted again (%s), so an earlier conversion serves, whose "
                "lowest scores are too high. Run `twinrank prepare` with a network and a "
                "writable cache.",
                name,
                error,
            )
            return earlier

    def _fetch(self, kind: Kind, name: str, revision: str | None, model_dir: Path) -> Prepared:
        if prepared := _newest(model_dir, revision):
            return prepared
        model_dir.mkdir(parents=True, exist_ok=True)
        with FileLock(model_dir / ".lock"):
            return _newest(model_dir, revision) or self._prepare(kind, name, revision, model_dir)

    def _model_dir(self, kind: Kind, name: str) -> Path:
        digest = hashlib.sha256(f"{kind} {name}".encode()).hexdigest()[:12]
        return self._root / f"{re.sub(r'[^A-Za-z0-9.-]+', '-', name)[-60:]}-{digest}"

    def _prepare(self, kind: Kind, name: str, revision: str | None, model_dir: Path) -> Prepared:
        if Path(name).is_dir() and not is_revision_of(Path(name), revision):
            raise unavailable(name, "the folder has changed since the collection was embedded")
        with tempfile.TemporaryDirectory(dir=model_dir, prefix=".") as scratch:
            preparation = Preparation(
                kind=kind,
                name=name,
                revision=revision,
                runtime=self._runtime,
                samples=self._samples(),
                scratch=Path(scratch),
            )
            preparation.run()
            card = _read_card(preparation.folder)
            preparation.folder.rename(model_dir / card.revision)
        if card.runtime != self._runtime:
            log.warning("%s did not convert faithfully, so it runs on %s.", name, card.runtime)
        if kind == "embedder" and Path(name).is_dir() and not card.query_prompt:
            log.warning(
                "%s gets no prompts. If it was trained with some, put them under `prompts` in its "
                "config_sentence_transformers.json, and reindex.",
                name,
            )
        return model_dir / card.revision, card


def _newest(model_dir: Path, revision: str | None) -> Prepared | None:
    card_files = model_dir.glob(f"{revision or '[!.]*'}/{CARD_FILE}")
    card_file = max(card_files, key=lambda path: path.stat().st_mtime, default=None)
    return (card_file.parent, _read_card(card_file.parent)) if card_file else None


def _read_card(folder: Path) -> ModelCard:
    return ModelCard.model_validate_json((folder / CARD_FILE).read_bytes())


def _tokenizer_file(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    if Path(name).is_dir():
        return Path(name, "tokenizer.json")
    try:
        return Path(hf_hub_download(name, "tokenizer.json"))
    except Exception as error:
        raise unavailable(name, "it has no tokenizer.json to fetch; name a `tokenizer`") from error
