"""Chunks and embeds documents with the model and settings of one generation."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

import numpy as np

from twinrank.domain.documents import Document
from twinrank.domain.errors import Unavailable
from twinrank.models.registry import Models
from twinrank.store import vectors
from twinrank.store.collections import Generation
from twinrank.store.database import slices
from twinrank.store.documents import Chunked
from twinrank.text.chunking import Chunker
from twinrank.text.detection import declared_language, language_of
from twinrank.text.languages import ENGLISH
from twinrank.text.markup import indexed_text


def _texts(each: Chunked) -> list[str]:
    text = each.document.text
    return [indexed_text(p.context, text[p.start : p.end]) for p in each.passages]


def _hashes(each: Chunked) -> list[bytes]:
    # The language can decide which model embeds a text, so it is part of the vector's key.
    prefix = "" if each.language == ENGLISH else "\0"
    return [vectors.key_for(prefix + text) for text in _texts(each)]


class Preparer:
    def __init__(self, models: Models, generation: Generation) -> None:
        self._models = models
        self._generation = generation

    def chunk(self, document: Document, earlier: Chunked | None = None) -> Chunked:
        """`earlier` is a stored version, whose passages are reused if the text is the same."""
        generation = self._generation
        old = earlier.document if earlier else None
        if earlier and old and (old.title, old.text) == (document.title, document.text):
            same = declared_language(document) == declared_language(old)
            language = earlier.language if same else language_of(document, generation.language)
            kept = replace(earlier, document=document, language=language)
            return kept if language == earlier.language else replace(kept, hashes=_hashes(kept))
        tokenizer = self._models.tokenizer(generation.name, generation.revision)
        passages = Chunker(tokenizer, generation.max_tokens).split(document)
        chunked = Chunked(document, passages, [], language_of(document, generation.language))
        chunked.hashes.extend(_hashes(chunked))
        return chunked

    def embed_missing(
        self, batch: Iterable[Chunked], known: Container[bytes], at_once: int
    ) -> Iterator[dict[bytes, bytes]]:
        """The vectors that are not known yet, by text hash, a few at a time."""
        generation = self._generation
        missing: dict[str, dict[bytes, str]] = defaultdict(dict)
        for each in batch:
            if not all(map(known.__contains__, each.hashes)):
                texts = zip(each.hashes, _texts(each), strict=True)
                missing[each.language].update(pair for pair in texts if pair[0] not in known)
        for language, texts_by_hash in missing.items():
            for some in slices(list(texts_by_hash), at_once):
                main = self._models.embedder(generation.name, generation.revision)
                embedder = self._models.embedder_for(language, main)
                matrix = embedder.embed_passages([texts_by_hash[text_hash] for text_hash in some])
                if matrix.shape[1] != generation.dimension or not np.isfinite(matrix).all():
                    raise Unavailable(
                        f"{generation.name} gave unusable vectors", code="model_failed"
                    )
                yield dict(zip(some, map(np.ndarray.tobytes, matrix.astype("<f4")), strict=True))
