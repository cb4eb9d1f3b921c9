"""Runs a converted model under OpenVINO. Each core takes one padded input at a time."""

import os
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import openvino
from tokenizers import Encoding

from twinrank.models.base import Floats, ModelCard, Pending
from twinrank.models.workers import Priority, Workers

# OpenVINO generates kernels for each new length, which takes as long as running them.
_LENGTH_STEP = 16
# Loading swaps the process's locale for C and back, so two loads at once would leave it as C.
_LOADING = threading.Lock()


def input_arrays(encoding: Encoding, inputs: list[str], length: int) -> list[np.ndarray]:
    """A model's input arrays, padded to `length` with zeros that the attention mask hides."""
    columns = {
        "input_ids": encoding.ids,
        "token_type_ids": encoding.type_ids,
        "attention_mask": encoding.attention_mask,
    }
    padding = [0] * (length - len(encoding))
    return [np.array([columns[name] + padding], dtype=np.int64) for name in inputs]


@cache
def _core() -> openvino.Core:
    # The first array taken from a tensor fills a C++ static, and lets go of the GIL meanwhile.
    # Two workers doing that at once would wait for each other for ever.
    _ = openvino.Tensor(openvino.Type.i64, [1]).data
    return openvino.Core()


class _Compiled:
    """A network for inputs of one length, or of any."""

    def __init__(self, path: Path, options: Mapping[str, object], length: int | None) -> None:
        with _LOADING:
            model = path
            if length:
                model = _core().read_model(path)
                model.reshape({port: [1, length] for port in model.inputs})
            self._model = _core().compile_model(model, "CPU", dict(options))
        self._idle: deque[openvino.InferRequest] = deque()

    def infer(self, arrays: list[np.ndarray]) -> Floats:
        request = self._request()
        request.infer(arrays, share_outputs=True)
        return self._output(request)

    def start(self, arrays: list[np.ndarray]) -> Pending:
        """Start inference on OpenVINO's own threads, which need not wait for the GIL."""
        request = self._request()
        request.start_async(arrays)

        def finish() -> Floats:
            request.wait()
            return self._output(request)

        return finish

    def _request(self) -> openvino.InferRequest:
        try:
            return self._idle.pop()
        except IndexError:
            return self._model.create_infer_request()

    def _output(self, request: openvino.InferRequest) -> Floats:
        output: Floats = request.get_output_tensor(0).data.copy()
        self._idle.append(request)
        return output


class Network:
    def __init__(
        self,
        path: Path,
        card: ModelCard,
        workers: Workers,
        fixed_lengths: Sequence[int] = (),
        **options: str,
    ) -> None:
        self._card, self._workers = card, workers
        self._fixed_lengths = [length for length in fixed_lengths if length <= card.max_tokens]
        settings = {
            "NUM_STREAMS": workers.count,
            "INFERENCE_NUM_THREADS": workers.count,
            "ENABLE_CPU_PINNING": False,
            # Keeping the compiled form halves the time to start.
            "CACHE_DIR": str(path.parent / "compiled") if os.access(path.parent, os.W_OK) else "",
            **options,
        }
        self._compiled = {
            length: _Compiled(path, settings, length) for length in (None, *self._fixed_lengths)
        }

    def run(self, encodings: list[Encoding], priority: Priority) -> Floats:
        # Longest first, so that the cores finish together and seldom change length.
        order = np.argsort([-len(encoding) for encoding in encodings])
        longest_first = (encodings[index] for index in order)
        outputs = self._workers.start(self._infer, longest_first, priority)()
        return np.concatenate(outputs)[order.argsort()]

    def start(self, encoding: Encoding) -> Pending:
        """Start an input that a search is waiting for. A short one skips the workers' queue."""
        if len(encoding) > max(self._fixed_lengths, default=0):
            outcomes = self._workers.start(self._infer, [encoding], Priority.LONG_QUERY)
            return lambda: outcomes()[0]
        compiled, arrays = self._padded(encoding)
        return compiled.start(arrays)

    def _infer(self, encoding: Encoding) -> Floats:
        compiled, arrays = self._padded(encoding)
        return compiled.infer(arrays)

    def _padded(self, encoding: Encoding) -> tuple[_Compiled, list[np.ndarray]]:
        tokens = len(encoding)
        fixed = next((length for length in self._fixed_lengths if length >= tokens), None)
        length = fixed or min(tokens + -tokens % _LENGTH_STEP, self._card.max_tokens)
        return self._compiled[fixed], input_arrays(encoding, self._card.inputs, length)
