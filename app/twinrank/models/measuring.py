"""What can be learnt of any model from its tokenizer, and from its scores on known samples."""

from collections.abc import Sequence

import numpy as np
from tokenizers import Tokenizer

from twinrank.models.base import Embedder, Floats, ModelCard

Samples = Sequence[tuple[str, str]]
"""Questions, each with the passage that answers it."""

_MULTILINGUAL_VOCABULARY = 100_000
_ENGLISH_TOKENS_A_WORD = 1.5


def note_languages(card: ModelCard, tokenizer: Tokenizer, samples: Samples) -> None:
    """A vocabulary gives a model's languages away: by its size, or by how it splits English."""
    english = " ".join(question for question, _ in samples)
    card.multilingual = tokenizer.get_vocab_size() >= _MULTILINGUAL_VOCABULARY
    card.english = len(tokenizer.encode(english)) < _ENGLISH_TOKENS_A_WORD * len(english.split())


def note_scale(embedder: Embedder, samples: Samples) -> tuple[Floats, Floats]:
    """Fill in its card's width and usual cosines. Returns the questions' and passages' vectors."""
    questions, passages = zip(*samples, strict=True)
    asked, answered = embedder.embed_queries(questions), embedder.embed_passages(passages)
    cosines, card = asked @ answered.T, embedder.card
    card.dimension = asked.shape[1]
    card.related, card.unrelated = float(np.median(cosines.diagonal())), float(np.median(cosines))
    return asked, answered
