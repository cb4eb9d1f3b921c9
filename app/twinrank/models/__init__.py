"""Embedding and reranking models, and the runtimes that run them."""

import os
import sys

# OpenVINO and NNCF report usage when imported, unless told not to first.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
