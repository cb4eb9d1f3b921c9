"""Lets a collection that an English model embedded be searched in other languages.

A multilingual model embeds the text, and a fitted rotation takes its vector into the English
model's space. So the collection needs no second set of vectors, and English text loses nothing.
"""

from collections.abc import Sequence

import numpy as np

from twinrank.fitted import ALIGNMENT_FILE, FITTED
from twinrank.models.base import Embedder, Floats, unit_vectors


class AlignedEmbedder(Embedder):
    def __init__(self, multilingual: Embedder) -> None:
        self._multilingual = multilingual
        scale = FITTED.alignment.model_dump(include={"related", "unrelated"})
        self.card = multilingual.card.model_copy(update=scale)
        table = np.load(ALIGNMENT_FILE).astype(np.float32)
        self._rotation, self._source_mean, self._target_mean = table[:-2], table[-2], table[-1]

    def embed_queries(self, texts: Sequence[str]) -> Floats:
        return self._mapped(self._multilingual.embed_queries(texts), FITTED.alignment.query_gain)

    def embed_passages(self, texts: Sequence[str]) -> Floats:
        return self._mapped(self._multilingual.embed_passages(texts), 1)

    def _mapped(self, vectors: Floats, gain: float) -> Floats:
        # Unlike `@`, this starts no threads, and a vector does not depend on its batch.
        rotated = np.einsum("ij,jk->ik", vectors - self._source_mean, self._rotation)
        return unit_vectors(gain * rotated + self._target_mean)
