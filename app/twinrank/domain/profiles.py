"""Profiles: the settings that rank results."""

import datetime
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from twinrank.domain.shapes import Label, Reply, Strict, omitted_if_none

DEFAULT_PROFILE = "default"
NEVER_JUDGED = 0.2
"""No band reaches this confidence. A verdict that the judge must not overrule stays within it."""

Normalisation = Literal["minmax", "zscore", "absolute"]


class RetrievalSettings(Strict):
    depth: int = Field(default=100, ge=1, le=1000)
    """Passages taken from each retriever."""


class LearnedWeights(Strict):
    """A linear model over a candidate's evidence. `twinrank tune` fits it."""

    sparse_score: float = 0.4
    dense_score: float = 0.6
    sparse_rank: float = 0.0
    dense_rank: float = 0.0
    found_by_both: float = 0.0


class FusionSettings(Strict):
    method: Literal["rrf", "weighted", "cascade", "learned"] = "rrf"
    k: int = Field(default=60, ge=0, le=10_000)
    sparse_weight: float = Field(default=1.0, ge=0, le=100)
    dense_weight: float = Field(default=1.0, ge=0, le=100)
    alpha: float = Field(default=0.6, ge=0, le=1)
    """The dense side's share wherever scores, not ranks, are combined."""
    normalisation: Normalisation = "minmax"
    first: Literal["sparse", "dense"] = "sparse"
    """In a cascade, the side whose pool the other rescores."""
    learned: LearnedWeights = LearnedWeights()


class RerankSettings(Strict):
    enabled: bool = True
    model: Label = "cross-encoder/ms-marco-MiniLM-L6-v2"
    multilingual_model: Label = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
    """It reranks when `model` does not know the language of the question or of a passage."""
    depth: int = Field(default=20, ge=1, le=200)
    """Fused passages that the reranker reads."""
    weight: float = Field(default=0.5, ge=0, le=1)
    """The reranker's share of the final order; the rest is the retrievers' evidence."""


class AbstentionSettings(Strict):
    threshold: float = Field(default=0.5, ge=0, le=1)
    """The confidence from which a question counts as answerable."""


class JudgeSettings(Strict):
    """The endpoint is the operator's setting, so that no profile can choose where text is sent."""

    enabled: bool = False
    low: float = Field(default=0.2, ge=NEVER_JUDGED, le=1)
    high: float = Field(default=0.9, ge=NEVER_JUDGED, le=1)
    """A confidence above `low` and up to `high` is doubtful, and goes to the judge."""
    timeout_seconds: float = Field(default=5.0, gt=0, le=300)

    @model_validator(mode="after")
    def _has_a_band(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be less than high")
        return self


class VocabularySettings(Strict):
    synonyms: list[Annotated[list[Label], Field(min_length=2, max_length=16)]] = Field(
        default_factory=list, max_length=1000
    )
    """Groups of words or phrases that mean the same in this product."""


class RankingSettings(Strict):
    retrieval: RetrievalSettings = RetrievalSettings()
    fusion: FusionSettings = FusionSettings()
    rerank: RerankSettings = RerankSettings()
    abstention: AbstentionSettings = AbstentionSettings()
    judge: JudgeSettings = JudgeSettings()
    vocabulary: VocabularySettings = VocabularySettings()

    def flattened(self) -> dict[str, Any]:
        """Every setting by its dotted name."""
        sections = self.model_dump()
        return {f"{name}.{key}": sections[name][key] for name in sections for key in sections[name]}

    def differences(self, other: "RankingSettings") -> dict[str, tuple[Any, Any]]:
        """The settings that differ, each with its value here and there."""
        mine, theirs = self.flattened(), other.flattened()
        return {key: (mine[key], theirs[key]) for key in mine if mine[key] != theirs[key]}

    def with_values(self, values: Mapping[str, Any]) -> Self:
        """With some settings, by dotted name, replaced."""
        sections: dict[str, dict[str, Any]] = {}
        for name, value in values.items():
            section, _, key = name.partition(".")
            sections.setdefault(section, {})[key] = value
        return self.overridden(sections)

    def overridden(self, overrides: Mapping[str, Mapping[str, Any]]) -> Self:
        merged = self.model_dump()
        for section, values in overrides.items():
            merged[section] = {**merged.get(section, {}), **values}
        return self.checked(**merged)


class ProfileChange(Strict):
    date: datetime.date
    author: Label
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    evaluation: str | None = omitted_if_none()
    """The measurement that justified it."""
    changed: dict[str, Any]
    """The new values, by dotted name. The first entry has them all."""


class ProfileVersion(Reply):
    name: str
    version: int


class Profile(ProfileVersion):
    owner: str
    settings: RankingSettings
    changes: list[ProfileChange]


class ProfileList(Reply):
    profiles: list[Profile]
    server: str
    """The host that answered, since each replica reads its own files."""
    reload_error: str | None
    """Why the files on disk are not the profiles in force."""
