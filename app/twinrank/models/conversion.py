"""Turns a sentence-transformers model into OpenVINO files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nncf
import openvino
import torch
from nncf.quantization.advanced_parameters import (
    AdvancedQuantizationParameters,
    AdvancedSmoothQuantParameters,
)

from twinrank.models.base import ModelCard, load_tokenizer
from twinrank.models.openvino_runtime import FLOAT_FILE, INT8_FILE, feed
from twinrank.models.streamlining import streamline_embedder, streamline_reranker

# NNCF's default of 0.95 moves the reranker's logits half as much again.
_SMOOTHING = 0.7


class _Unpadded(torch.nn.Module):
    """The whole model, pooling included, for one input without padding."""

    def __init__(self, model: Any, inputs: list[str], output: str) -> None:
        super().__init__()
        self.model, self.inputs, self.output = model, inputs, output

    def forward(self, *columns: torch.Tensor) -> Any:
        features = dict(zip(self.inputs, columns, strict=True))
        return self.model(features | {"attention_mask": torch.ones_like(columns[0])})[self.output]


def convert_embedder(model: Any, card: ModelCard, texts: Sequence[str], folder: Path) -> None:
    streamline_embedder(model)
    network = _convert(_Unpadded(model, card.inputs, "sentence_embedding"), card, texts, folder)
    openvino.save_model(network, folder / FLOAT_FILE)


def convert_reranker(
    model: Any, card: ModelCard, pairs: Sequence[tuple[str, str]], folder: Path
) -> None:
    streamline_reranker(model)
    _convert(_Unpadded(model, card.inputs, "scores"), card, pairs, folder)


def _convert(module: _Unpadded, card: ModelCard, samples: Sequence[Any], folder: Path) -> Any:
    """Save the int8 network, calibrated on `samples`, and return the float one."""
    encodings = load_tokenizer(folder, card.max_tokens).encode_batch(list(samples))
    feeds = [feed(encoding, card.inputs) for encoding in encodings]
    network = openvino.convert_model(
        module.eval(),
        example_input=tuple(map(torch.tensor, feeds[0])),
        input=[openvino.PartialShape([1, -1])] * len(card.inputs),
    )
    quantized = nncf.quantize(
        network.clone(),
        nncf.Dataset(feeds),
        model_type=nncf.ModelType.TRANSFORMER,
        subset_size=len(feeds),
        advanced_parameters=AdvancedQuantizationParameters(
            smooth_quant_alphas=AdvancedSmoothQuantParameters(matmul=_SMOOTHING)
        ),
    )
    openvino.save_model(quantized, folder / INT8_FILE, compress_to_fp16=False)
    return network
