"""Fills in a model's card from its tokenizer, and from its scores on sample texts."""

from collections.abc import Sequence

import numpy as np
from tokenizers import Tokenizer

from twinrank.models.base import Embedder, Floats, ModelCard

Samples = Sequence[tuple[str, str]]
"""Questions, each with the passage that answers it."""

_MULTILINGUAL_VOCABULARY = 100_000
_ENGLISH_TOKENS_PER_WORD = 1.5


def measure_languages(card: ModelCard, tokenizer: Tokenizer, samples: Samples) -> None:
    """A large vocabulary is multilingual, and one that keeps English words whole is English."""
    english = " ".join(question for question, _ in samples)
    card.multilingual = tokenizer.get_vocab_size() >= _MULTILINGUAL_VOCABULARY
    card.english = len(tokenizer.encode(english)) < _ENGLISH_TOKENS_PER_WORD * len(english.split())


def measure_scores(embedder: Embedder, samples: Samples) -> tuple[Floats, Floats]:
    """Record the dimension and typical cosines, and return the question and passage vectors."""
    questions, passages = zip(*samples, strict=True)
    query_vectors, passage_vectors = (
        embedder.embed_queries(questions),
        embedder.embed_passages(passages),
    )
    cosines, card = query_vectors @ passage_vectors.T, embedder.card
    card.dimension = query_vectors.shape[1]
    card.related, card.unrelated = float(np.median(cosines.diagonal())), float(np.median(cosines))
    return query_vectors, passage_vectors
