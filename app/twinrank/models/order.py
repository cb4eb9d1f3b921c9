"""The request that the model cache hands to the process which prepares a model."""

from pathlib import Path

from pydantic import BaseModel

from twinrank.models.base import Kind, Runtime

CARD_FILE = "card.json"


class Order(BaseModel):
    kind: Kind
    name: str
    revision: str | None
    runtime: Runtime
    samples: list[tuple[str, str]]
    """Questions, each with the passage that answers it."""
    folder: Path
