"""Creates, changes and removes collections."""

import uuid
from typing import Any

import numpy as np
import sqlalchemy as sa

from twinrank.auth.caller import Caller
from twinrank.domain.access import Access
from twinrank.domain.collections import (
    Chunking,
    Collection,
    CollectionPatch,
    CollectionRequest,
    CollectionSettings,
)
from twinrank.domain.errors import Conflict, InvalidRequest, Unavailable
from twinrank.domain.profiles import DEFAULT_PROFILE
from twinrank.domain.reindex import ReindexRequest
from twinrank.engine.protocol import Engine
from twinrank.models.base import ModelCard
from twinrank.models.registry import Models
from twinrank.profiles.catalog import Profiles
from twinrank.settings import Settings
from twinrank.store import collections, keys, trail
from twinrank.store.collections import CollectionRecord, Generation
from twinrank.store.database import Database
from twinrank.text.languages import ENGLISH, primary_tag


class Collections:
    def __init__(
        self,
        database: Database,
        engine: Engine,
        models: Models,
        profiles: Profiles,
        settings: Settings,
    ) -> None:
        self._database = database
        self._engine = engine
        self._models = models
        self._profiles = profiles
        self._settings = settings

    def record(self, name: str) -> CollectionRecord:
        with self._database.read() as connection:
            return collections.get(connection, name)

    def records(self) -> list[CollectionRecord]:
        with self._database.read() as connection:
            return collections.every(connection)

    def describe(self, record: CollectionRecord) -> Collection:
        with self._database.read() as connection:
            return collections.describe(connection, record)

    def describe_to(self, caller: Caller, record: CollectionRecord) -> Collection:
        """A key with a fixed filter learns nothing of the documents outside it."""
        described = self.describe(record)
        if not caller.grant.filter:
            return described
        passages = self._engine.snapshot(record).view(caller.confinement).scan()
        counts = {"documents": len(np.unique(passages["document"])), "passages": len(passages)}
        return described.model_copy(update=counts)

    def create(self, caller: Caller, name: str, request: CollectionRequest) -> Collection:
        """Idempotent. Raises `Conflict` if the collection exists with other settings."""
        with self._database.read() as connection:
            record = collections.find(connection, name)
        if record is None:
            settings, card = self._settings_for(request)
            generation = _generation(card, settings.language, settings.chunking)
            with self._database.write() as connection:
                if (record := collections.find(connection, name)) is None:
                    record = collections.create(connection, name, settings, generation)
                    _record_change(connection, caller.actor, "created", name, settings.model_dump())
                    keys.collection_created(connection, name, caller.id, caller.actor)
        for field, asked in request:
            stored = getattr(record.settings, field)
            if asked is not None and asked != stored:
                way = "PATCH" if field in CollectionPatch.model_fields else "`twinrank reindex`"
                detail = f"{field}: the collection exists with {stored!r}; use {way}"
                raise Conflict(detail, code="collection_conflict")
        return self.describe(record)

    def change(self, actor: str, name: str, patch: CollectionPatch) -> Collection:
        if patch.profile:
            self._profiles.get(patch.profile)
        changes = {field: value for field, value in patch if value is not None}
        with self._database.write() as connection:
            record = collections.get(connection, name)
            settings = record.settings.model_copy(update=changes)
            if settings != record.settings:
                detail = {"before": record.settings.model_dump(), "after": settings.model_dump()}
                _record_change(connection, actor, "changed", name, detail)
            record = collections.change_settings(connection, record, settings)
        return self.describe(record)

    def delete(self, caller: Caller, name: str) -> None:
        with self._database.write() as connection:
            record = collections.get(connection, name)
            _record_change(connection, caller.actor, "deleted", name, {})
            collections.delete(connection, record)
            keys.collection_deleted(connection, name, caller.id, caller.actor)
        self._engine.drop(record.id)

    def generation_after(self, record: CollectionRecord, request: ReindexRequest) -> Generation:
        """The generation that a reindex builds. A new model alone does not change the chunking."""
        current, settings = record.generation, record.settings
        card = self._models.embedder(current.name, current.revision).card
        if request.embedding_model:
            card = self._card(request.embedding_model, settings.language)
        return _generation(
            card, request.language or settings.language, request.chunking or settings.chunking
        )

    def _settings_for(self, request: CollectionRequest) -> tuple[CollectionSettings, ModelCard]:
        profile = self._profiles.get(request.profile or DEFAULT_PROFILE)
        language = request.language or ENGLISH
        card = self._card(request.embedding_model, language)
        most_tokens = room_in(card)
        chunking = request.chunking or Chunking(max_tokens=min(Chunking().max_tokens, most_tokens))
        if chunking.max_tokens > most_tokens:
            raise InvalidRequest(f"chunking.max_tokens: {card.name} has room for {most_tokens}")
        settings = CollectionSettings(
            language=language,
            embedding_model=card.name,
            chunking=chunking,
            default_access=request.default_access or Access(),
            profile=profile.name,
        )
        return settings, card

    def _card(self, model: str | None, language: str) -> ModelCard:
        if model is None:
            english = primary_tag(language) == ENGLISH
            default = (
                self._settings.embedding_model if english else self._settings.multilingual_model
            )
            return self._models.embedder(default).card
        try:
            return self._models.embedder(model).card
        except Unavailable as error:
            raise InvalidRequest(f"embedding_model: {error.detail}", code=error.code) from error


def room_in(card: ModelCard) -> int:
    """The longest passage that the model sees whole, with its context and two special tokens."""
    return (card.max_tokens - 2) * 4 // 5


def _generation(card: ModelCard, language: str, chunking: Chunking) -> Generation:
    analysis = {"language": language, "max_tokens": chunking.max_tokens}
    return Generation(**card.model_dump() | analysis, id=uuid.uuid4().hex, precision=card.precision)


def _record_change(
    connection: sa.Connection, actor: str, action: str, name: str, detail: dict[str, Any]
) -> None:
    trail.record(connection, actor, "collection", action, name, detail, collection=name)
