"""Downloads, measures, converts and checks one model, as the child process of a `Preparation`."""

import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download

from twinrank.models import conversion, torch_runtime
from twinrank.models.base import ModelCard, load_tokenizer
from twinrank.models.measuring import measure_languages, measure_scores
from twinrank.models.openvino_runtime import OpenVinoEmbedder, OpenVinoReranker
from twinrank.models.preparation import CARD_FILE, DOWNLOADING, Preparation
from twinrank.models.workers import Workers, usable_cores

_MIN_AGREEMENT = 0.95

log = logging.getLogger(__name__)


def prepare(task: Preparation) -> None:
    task.begin_step(DOWNLOADING)
    revision = task.revision or Path(hf_hub_download(task.name, "config.json")).parent.name
    is_embedder = task.kind == "embedder"
    load = torch_runtime.load_encoder if is_embedder else torch_runtime.load_cross_encoder
    model = load(task.name, revision, "cpu")
    model.tokenizer.backend_tokenizer.save(str(task.folder / "tokenizer.json"))
    card = ModelCard(
        name=task.name,
        revision=revision,
        runtime="sentence-transformers",
        max_tokens=model.max_seq_length,
        inputs=model.tokenizer.model_input_names,
    )
    task.begin_step("measuring its scores")
    measure_languages(card, load_tokenizer(task.folder), task.samples)
    convert = (_measure_embedder if is_embedder else _measure_reranker)(model, card, task)
    if task.runtime == "openvino":
        task.begin_step("converting it for OpenVINO")
        try:
            card.agreement = convert()
        except Exception:
            log.exception("%s could not be converted", task.name)
        if (card.agreement or 0) >= _MIN_AGREEMENT:
            card.runtime = "openvino"
    (task.folder / CARD_FILE).write_text(card.model_dump_json(indent=2), "utf-8")


def _measure_embedder(model: Any, card: ModelCard, task: Preparation) -> Callable[[], float]:
    """Fill in the card. Returns the conversion, which gives its worst cosine to the original."""
    card.query_prompt = model.prompts.get("query") or ""
    card.passage_prompt = model.prompts.get("document") or model.prompts.get("passage") or ""
    questions, passages = map(list, zip(*task.samples, strict=True))
    original = torch_runtime.TorchEmbedder(model, card)
    query_vectors, passage_vectors = measure_scores(original, task.samples)

    def convert() -> float:
        # Every third sample is kept out of the calibration.
        calibration = [card.passage_prompt + text for n, text in enumerate(passages) if n % 3]
        conversion.convert_embedder(model, card, calibration + questions[1::3], task.folder)
        converted = OpenVinoEmbedder(task.folder, card, Workers(usable_cores()))
        expected = np.concatenate([query_vectors[::3], passage_vectors[::3]])
        got = np.concatenate(
            [converted.embed_queries(questions[::3]), converted.embed_passages(passages[::3])]
        )
        worst = float((expected * got).sum(axis=1).min())
        # Some models give any two texts a high cosine, so 0 is set at that of unrelated texts.
        return (worst - card.unrelated) / (1 - card.unrelated)

    return convert


def _measure_reranker(model: Any, card: ModelCard, task: Preparation) -> Callable[[], float]:
    """Fill in the card. Returns the conversion, which gives its correlation with the original."""
    if model.num_labels != 1:
        raise ValueError("it gives several scores for each pair, and a reranker must give one")
    relevant = task.samples
    shift = len(relevant) // 2
    irrelevant = [(question, relevant[n - shift][1]) for n, (question, _) in enumerate(relevant)]
    pairs = relevant + irrelevant
    logits = torch_runtime.TorchReranker(model, card).score(pairs)
    card.related, card.unrelated = (float(np.median(half)) for half in np.split(logits, 2))

    def convert() -> float:
        conversion.convert_reranker(model, card, pairs[1::2], task.folder)
        converted = OpenVinoReranker(task.folder, card, Workers(usable_cores()))
        return float(np.corrcoef(logits[::2], converted.score(pairs[::2]))[0, 1])

    return convert


if __name__ == "__main__":
    try:
        prepare(Preparation.model_validate_json(Path(sys.argv[1]).read_bytes()))
    except Exception as error:
        sys.exit(" ".join(str(error).split()))
