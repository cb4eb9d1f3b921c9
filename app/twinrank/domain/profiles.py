"""Profiles: the settings that rank results."""

import datetime
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, ValidationError

from twinrank.domain.errors import InvalidRequest, describe_faults
from twinrank.domain.shapes import Label, Reply, Strict

DEFAULT_PROFILE = "default"


class RetrievalSettings(Strict):
    depth: int = Field(default=100, ge=1, le=1000)
    """Passages taken from each retriever."""


class FusionSettings(Strict):
    method: Literal["rrf"] = "rrf"
    k: int = Field(default=60, ge=0, le=10_000)
    sparse_weight: float = Field(default=1.0, ge=0, le=100)
    dense_weight: float = Field(default=1.0, ge=0, le=100)
    alpha: float = Field(default=0.6, ge=0, le=1)
    """The dense side's share wherever scores, not ranks, are combined."""


class RerankSettings(Strict):
    enabled: bool = True
    model: Label = "cross-encoder/ms-marco-MiniLM-L6-v2"
    depth: int = Field(default=20, ge=1, le=200)
    """Fused passages that the reranker reads."""
    weight: float = Field(default=0.5, ge=0, le=1)
    """The reranker's share of the final order; the rest is the retrievers' evidence."""


class RankingSettings(Strict):
    retrieval: RetrievalSettings = RetrievalSettings()
    fusion: FusionSettings = FusionSettings()
    rerank: RerankSettings = RerankSettings()

    def overridden(self, overrides: Mapping[str, Mapping[str, Any]]) -> Self:
        merged = self.model_dump()
        for section, values in overrides.items():
            merged[section] = {**merged.get(section, {}), **values}
        try:
            return self.model_validate(merged)
        except ValidationError as error:
            raise InvalidRequest(describe_faults(error.errors())) from error


class ProfileChange(Strict):
    date: datetime.date
    author: Label
    reason: str


class ProfileVersion(Reply):
    name: str
    version: int


class Profile(ProfileVersion):
    owner: str
    settings: RankingSettings
    changes: list[ProfileChange]


class ProfileList(Reply):
    profiles: list[Profile]
