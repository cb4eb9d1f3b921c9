"""Fits the rotation from the multilingual embedder's space to the English one's."""

import random
from functools import partial

import numpy as np
from scipy.linalg import orthogonal_procrustes

from bench.fit.sets import OWN_CENTRES, Sets, documents, lines, messages
from twinrank import demo
from twinrank.domain.conditions import EVERYTHING
from twinrank.engine.stop_words import is_stop_word
from twinrank.fitted import ALIGNMENT_FILE, FITTED, Alignment
from twinrank.models.aligned import AlignedEmbedder
from twinrank.models.base import Embedder
from twinrank.text.dictionaries import dictionary
from twinrank.text.languages import ENGLISH

_CORPORA = ("ms-codes", "aws-docs", "scifact", "doc2dial", "stackfaq", "mtrag-cloud")
_QUESTIONS = {
    "clinc150/train.jsonl": 1200,
    "doc2dial/queries.jsonl": 500,
    "scifact/queries.jsonl": 300,
}
_PIECES, _PIECE_WORDS = 200, 45
_VOCABULARY, _PHRASES = 30_000, 5000
_GAINS = (1, 1.5, 2, 3)


def fit_alignment(sets: Sets) -> Alignment:
    """Both models embed the same English texts."""
    rng, data = random.Random(0), sets.data
    texts = [
        line["text"] for file, n in _QUESTIONS.items() for line in rng.sample(lines(data / file), n)
    ]
    for name in _CORPORA:
        for document in rng.choices(documents(data, name), k=_PIECES):
            words = document.text.split()
            start = rng.randrange(max(1, len(words) - _PIECE_WORDS))
            piece = " ".join(words[start : start + _PIECE_WORDS])
            texts += filter(None, [document.title, f"{document.title}\n{piece}"])

    # Random words cover the subjects that those texts lack.
    common = dictionary(ENGLISH).word_frequency.dictionary.most_common(_VOCABULARY)
    vocabulary = [word for word, _ in common if word.isalpha() and not is_stop_word(word, ENGLISH)]
    texts += (" ".join(rng.choices(vocabulary, k=rng.randint(1, 4))) for _ in range(_PHRASES))

    models, settings = sets.service.models, sets.service.settings
    source, target = map(models.embedder, (settings.multilingual_model, settings.embedding_model))
    before, after = source.embed_queries(texts), target.embed_queries(texts)
    rotation, _ = orthogonal_procrustes(before - before.mean(0), after - after.mean(0))
    np.save(ALIGNMENT_FILE, np.vstack([rotation, before.mean(0), after.mean(0)]).astype(np.float16))
    FITTED.alignment.query_gain = gain = max(_GAINS, key=partial(_reciprocal_ranks, sets, source))

    return Alignment(
        source=f"{source.card.name}@{source.card.revision}",
        target=f"{target.card.name}@{target.card.revision}",
        query_gain=gain,
        **usual_cosines(AlignedEmbedder(source), target),
    )


def usual_cosines(aligned: Embedder, target: Embedder) -> dict[str, float]:
    questions, passages = zip(*demo.calibration_samples(), strict=True)
    usual, asked = {}, aligned.embed_queries(questions)
    for prefix, embedder in (("", target), ("both_", aligned)):
        cosines = asked @ embedder.embed_passages(passages).T
        usual[f"{prefix}related"] = round(float(np.median(cosines.diagonal())), 4)
        usual[f"{prefix}unrelated"] = round(float(np.median(cosines)), 4)
    return usual


def _reciprocal_ranks(sets: Sets, source: Embedder, gain: float) -> float:
    """Of the right articles, when the help centres' messages are embedded through the rotation."""
    FITTED.alignment.query_gain, total = gain, 0.0
    for centre in OWN_CENTRES:
        view = sets.snapshot(centre).view(EVERYTHING)
        questions = [each for each in messages(sets.data, centre) if each.grades]
        vectors = AlignedEmbedder(source).embed_queries([each.query for each in questions])
        for question, vector in zip(questions, vectors, strict=True):
            found = enumerate(view.fetch(view.search(vector, 20)["row"].tolist()), start=1)
            total += next((1 / n for n, each in found if each.document_id in question.grades), 0)
    return total
