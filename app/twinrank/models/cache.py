"""Prepared models on disk: `<cache>/<format>/<runtime>/<model>/<revision>/`."""

import hashlib
import logging
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from twinrank.domain.errors import Unavailable
from twinrank.models.base import Kind, ModelCard, Runtime, load_tokenizer, unavailable
from twinrank.models.measuring import note_languages, note_scale
from twinrank.models.preparation import CARD_FILE, Preparation
from twinrank.models.remote import RemoteEmbedder
from twinrank.models.revisions import PINNED, folder_revision, is_revision_of
from twinrank.settings import RemoteModel

_FORMAT = "models-2"
# Rerankers converted by the first recipe clip low logits. They are replaced on their own, because
# a new format would convert the embedders again too, and stored vectors depend on those.
_RERANKER_RECIPE = "recipe 2"
# Measuring a remote model cannot be resumed, so it sits out a limit that is set by the minute.
_MEASURING_PAUSE_SECONDS = 65

log = logging.getLogger(__name__)


class ModelCache:
    def __init__(
        self, root: Path, runtime: Runtime, samples: Callable[[], list[tuple[str, str]]]
    ) -> None:
        self._root = root / _FORMAT / runtime
        self._runtime = runtime
        self._samples = samples

    def fetch(self, kind: Kind, name: str, revision: str | None) -> tuple[Path, ModelCard]:
        """A prepared model. With no `revision`, the pinned one serves, else any that is cached."""
        if revision is None and Path(name).is_dir():
            revision = folder_revision(Path(name))
        if revision is not None or name not in PINNED:
            return self._fetch_revision(kind, name, revision)
        try:
            return self._fetch_revision(kind, name, PINNED[name])
        except (Unavailable, OSError) as error:
            # A host with no network may have been prepared before the model was pinned.
            homes = self._home(kind, f"{name} {_RERANKER_RECIPE}"), self._home(kind, name)
            if not (other := _newest(homes[0], None) or _newest(homes[1], None)):
                raise
            log.warning("Revision %s serves in place of the pinned one: %s", other[0].name, error)
            return other

    def _fetch_revision(
        self, kind: Kind, name: str, revision: str | None
    ) -> tuple[Path, ModelCard]:
        if kind == "reranker" and self._runtime == "openvino":
            return self._fetch_converted_reranker(name, revision)
        return self._fetch(kind, name, revision, self._home(kind, name))

    def fetch_remote(self, kind: Kind, remote: RemoteModel) -> tuple[Path, ModelCard]:
        """Only its tokenizer is kept here, with what its server said about the samples."""
        folder = self._home(kind, f"remote {remote.model_dump_json(exclude={'url', 'api_key'})}")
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
                note_languages(card, load_tokenizer(folder), self._samples())
                if kind == "embedder":
                    embedder = RemoteEmbedder(remote, card, _MEASURING_PAUSE_SECONDS)
                    note_scale(embedder, self._samples())
                (folder / CARD_FILE).write_text(card.model_dump_json(indent=2), "utf-8")
        return folder, _read_card(folder)

    def _fetch_converted_reranker(self, name: str, revision: str | None) -> tuple[Path, ModelCard]:
        """An earlier conversion is made again. It still serves on a host that cannot do that."""
        home = self._home("reranker", f"{name} {_RERANKER_RECIPE}")
        earlier = _newest(self._home("reranker", name), revision)
        if earlier is None:
            return self._fetch("reranker", name, revision, home)
        try:
            return self._fetch("reranker", name, earlier[1].revision, home)
        except (Unavailable, OSError) as error:
            log.warning(
                "%s could not be converted again (%s), so an earlier conversion serves, whose "
                "lowest scores are too high. Run `twinrank prepare` with a network and a "
                "writable cache.",
                name,
                error,
            )
            return earlier

    def _fetch(
        self, kind: Kind, name: str, revision: str | None, home: Path
    ) -> tuple[Path, ModelCard]:
        if prepared := _newest(home, revision):
            return prepared
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(home / ".lock"):
            return _newest(home, revision) or self._prepare(kind, name, revision, home)

    def _home(self, kind: Kind, name: str) -> Path:
        digest = hashlib.sha256(f"{kind} {name}".encode()).hexdigest()[:12]
        return self._root / f"{re.sub(r'[^A-Za-z0-9.-]+', '-', name)[-60:]}-{digest}"

    def _prepare(
        self, kind: Kind, name: str, revision: str | None, home: Path
    ) -> tuple[Path, ModelCard]:
        if Path(name).is_dir() and not is_revision_of(Path(name), revision):
            raise unavailable(name, "the folder has changed since the collection was embedded")
        with tempfile.TemporaryDirectory(dir=home, prefix=".") as scratch:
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
            preparation.folder.rename(home / card.revision)
        if card.runtime != self._runtime:
            log.warning("%s did not convert faithfully, so it runs on %s.", name, card.runtime)
        if kind == "embedder" and Path(name).is_dir() and not card.query_prompt:
            log.warning(
                "%s gets no prompts. If it was trained with some, put them under `prompts` in its "
                "config_sentence_transformers.json, and reindex.",
                name,
            )
        return home / card.revision, card


def _newest(home: Path, revision: str | None) -> tuple[Path, ModelCard] | None:
    card_files = home.glob(f"{revision or '[!.]*'}/{CARD_FILE}")
    card_file = max(card_files, key=lambda path: path.stat().st_mtime, default=None)
    return (card_file.parent, _read_card(card_file.parent)) if card_file else None


def _read_card(folder: Path) -> ModelCard:
    return ModelCard.model_validate_json((folder / CARD_FILE).read_bytes())


def _tokenizer_file(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return (
            Path(name, "tokenizer.json")
            if Path(name).is_dir()
            else Path(hf_hub_download(name, "tokenizer.json"))
        )
    except Exception as error:
        raise unavailable(name, "it has no tokenizer.json to fetch; name a `tokenizer`") from error
