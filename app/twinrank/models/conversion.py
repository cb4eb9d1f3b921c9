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
    OverflowFix,
)
from nncf.quantization.range_estimator import RangeEstimatorParametersSet

from twinrank.models.base import ModelCard, load_tokenizer
from twinrank.models.network import input_arrays
from twinrank.models.openvino_runtime import INT8_FILE, INT8_WEIGHTS_FILE
from twinrank.models.streamlining import streamline_embedder, streamline_reranker

# SmoothQuant's alpha. With NNCF's default of 0.95, the reranker's logits are off by 50% more.
_SMOOTHING = 0.7


class _Traceable(torch.nn.Module):
    """The whole model, pooling included, as a function of its input columns."""

    def __init__(self, model: Any, inputs: list[str], output: str) -> None:
        super().__init__()
        self.model, self.inputs, self.output = model, inputs, output

    def forward(self, *columns: torch.Tensor) -> Any:
        return self.model(dict(zip(self.inputs, columns, strict=True)))[self.output]


def convert_embedder(model: Any, card: ModelCard, texts: Sequence[str], folder: Path) -> None:
    streamline_embedder(model)
    network, dataset = _trace(
        _Traceable(model, card.inputs, "sentence_embedding"), card, texts, folder
    )
    # The samples are English, so the ranges found on them would not hold for other languages.
    if not card.multilingual:
        _save(_calibrated(network.clone(), dataset), folder / INT8_FILE)
    _save(nncf.compress_weights(network), folder / INT8_WEIGHTS_FILE)


def convert_reranker(
    model: Any, card: ModelCard, pairs: Sequence[tuple[str, str]], folder: Path
) -> None:
    streamline_reranker(model)
    quantized = _calibrated(
        *_trace(_Traceable(model, card.inputs, "scores"), card, pairs, folder),
        # By default a range ends at the mean of the samples' extremes. The classifier sees one
        # token per sample, so that clips its input, and with it the lowest logits.
        activations_range_estimator_params=RangeEstimatorParametersSet.MINMAX,
        # A CPU without VNNI adds pairs of products in 16 bits, which 8-bit weights can overflow.
        # The files may be run on any CPU, so the weights always have 7 bits.
        overflow_fix=OverflowFix.ENABLE,
    )
    _save(quantized, folder / INT8_FILE)


def _trace(
    module: _Traceable, card: ModelCard, samples: Sequence[Any], folder: Path
) -> tuple[Any, list[Any]]:
    """The float network, and the samples as its inputs."""
    encodings = load_tokenizer(folder, card.max_tokens).encode_batch(list(samples))
    # The trace must see padding, or it would leave the mask out.
    shortest = min(encodings, key=len)
    example = input_arrays(shortest, card.inputs, len(shortest) + 1)
    network = openvino.convert_model(
        module.eval(),
        example_input=tuple(map(torch.tensor, example)),
        input=[openvino.PartialShape([1, -1])] * len(card.inputs),
    )
    return network, [input_arrays(each, card.inputs, len(each)) for each in encodings]


def _calibrated(network: Any, inputs: list[Any], **options: Any) -> Any:
    return nncf.quantize(
        network,
        nncf.Dataset(inputs),
        model_type=nncf.ModelType.TRANSFORMER,
        subset_size=len(inputs),
        advanced_parameters=AdvancedQuantizationParameters(
            smooth_quant_alphas=AdvancedSmoothQuantParameters(matmul=_SMOOTHING), **options
        ),
    )


def _save(network: Any, path: Path) -> None:
    openvino.save_model(network, path, compress_to_fp16=False)
