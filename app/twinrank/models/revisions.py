"""Which revision of a model serves when a collection does not name one."""

import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

# The default models. If a revision here changes, the image no longer holds the old one, which
# existing collections still use.
PINNED = {
    "ibm-granite/granite-embedding-small-english-r2": "2ab6fa8ea2d674564defd37171ae19079b864b33",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
    ),
    "ibm-granite/granite-embedding-97m-multilingual-r2": "d0638e6c9b1f30388df3fd3187951b547c422883",
    "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1": "1427fd652930e4ba29e8149678df786c240d8825",
    "cross-encoder/ms-marco-MiniLM-L6-v2": "233902d25c440f23af6f7d6e94d2946bac0bee0a",
}

E5_PROMPTS = {"query": "query: ", "document": "passage: "}
"""The e5 models need these prompts, but do not ship them."""

# Prompts change the vectors, so a folder's revision says whether we add them.
_PROMPTS_SUFFIX = "-e5"
_E5_NAME = re.compile(r"(?<![a-z0-9])m?e5[-_](small|base|large)|^m?e5([-_]|$)", re.IGNORECASE)


def folder_revision(folder: Path) -> str:
    return _fingerprint(folder) + (_PROMPTS_SUFFIX if _is_e5_without_prompts(folder) else "")


def is_revision_of(folder: Path, revision: str | None) -> bool:
    return _fingerprint(folder) == (revision or "").removesuffix(_PROMPTS_SUFFIX)


def takes_e5_prompts(name: str, revision: str | None) -> bool:
    return (name.startswith("intfloat/") and "e5-" in name) or (revision or "").endswith(
        _PROMPTS_SUFFIX
    )


def _fingerprint(folder: Path) -> str:
    """A hash of a model's weights and settings."""
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        if path.suffix in (".safetensors", ".bin", ".json") and path.is_file():
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]


def _is_e5_without_prompts(folder: Path) -> bool:
    """Whether it has no prompts, and its name, its origin or its model card says that it is e5."""
    if any((_field(folder / "config_sentence_transformers.json", "prompts") or {}).values()):
        return False
    path = folder.absolute()
    # The hub's cache keeps a model in `<name>/snapshots/<revision>`.
    name = path.parents[1].name if path.parent.name == "snapshots" else path.name
    names = [name, str(_field(folder / "config.json", "_name_or_path"))]
    if any(map(_E5_NAME.search, names)):
        return not any("instruct" in name.lower() for name in names)
    card = folder / "README.md"
    text = card.read_text("utf-8", "replace") if card.is_file() else ""
    # Many cards name e5 in a comparison, but without its prompts.
    return bool(_E5_NAME.search(text)) and all(f'"{p}"' in text for p in E5_PROMPTS.values())


def _field(file: Path, name: str) -> Any:
    with suppress(OSError, ValueError, AttributeError):
        return json.loads(file.read_bytes()).get(name)
    return None
