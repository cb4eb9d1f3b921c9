"""The one place that builds the parts and joins them."""

from contextlib import ExitStack, closing

import sqlalchemy as sa
from filelock import FileLock, Timeout

from twinrank import demo
from twinrank.auth.keys import Keys, admin_key
from twinrank.domain.errors import Conflict, Unavailable
from twinrank.index.indexes import Indexes
from twinrank.ingest.collections import Collections
from twinrank.ingest.documents import Documents
from twinrank.ingest.upserts import UPSERT, UpsertJob
from twinrank.jobs.runner import JobRunner
from twinrank.models.cache import ModelCache
from twinrank.models.registry import Models
from twinrank.models.workers import usable_cores
from twinrank.profiles.catalog import Profiles
from twinrank.quality.jobs import QualityJobs
from twinrank.search.pipeline import Pipeline
from twinrank.search.spelling import dictionary
from twinrank.settings import Settings
from twinrank.store.database import Database
from twinrank.text.languages import ENGLISH


def open_models(settings: Settings) -> Models:
    cache = ModelCache(settings.cache_dir, settings.runtime, demo.calibration_samples)
    return Models(cache, settings.threads or usable_cores())


def _database_url(settings: Settings) -> str | sa.URL:
    if settings.database_url:
        return settings.database_url.get_secret_value()
    return sa.URL.create("sqlite", database=str(settings.data_dir / "twinrank.db"))


def _hold(settings: Settings) -> FileLock:
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = FileLock(settings.lock_file, thread_local=False)
    try:
        lock.acquire(timeout=1)
    except Timeout:
        raise Conflict(
            f"another twinrank is using {settings.data_dir}; stop it, or set TWINRANK_DATA_DIR",
            code="data_dir_in_use",
        ) from None
    return lock


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.profiles = Profiles(settings.config_dir)
        with ExitStack() as parts:
            parts.callback(_hold(settings).release)
            database = parts.enter_context(closing(Database(_database_url(settings))))
            database.migrate()
            self.admin_key = admin_key(settings)
            self.keys = Keys(database, self.admin_key)
            self.models = parts.enter_context(closing(open_models(settings)))
            self.indexes = parts.enter_context(
                closing(Indexes(database, settings.data_dir / "indexes"))
            )
            self.pipeline = parts.enter_context(
                closing(Pipeline(self.indexes, self.models, self.profiles))
            )
            self.jobs = parts.enter_context(closing(JobRunner(database)))
            self.collections = Collections(
                database, self.indexes, self.models, self.profiles, settings
            )
            self.documents = Documents(database, self.indexes, self.jobs)
            self.indexes.keep_only(self.collections.records())
            self.jobs.register(UPSERT, UpsertJob(database, self.indexes, self.models))
            self.quality = QualityJobs(self.collections, self.pipeline, self.jobs)
            self.jobs.start()
            self._parts = parts.pop_all()
        self._ready = False

    def warm_up(self) -> None:
        """Load every model and index that a search may need, and report ready from then on."""
        records = self.collections.records()
        if not records:
            self.models.embedder(self.settings.embedding_model)
        for record in records:
            self.models.embedder(record.generation.name, record.generation.revision)
            self.indexes.snapshot(record)
        for profile in self.profiles.every():
            if profile.settings.rerank.enabled:
                self.models.reranker(profile.settings.rerank.model)
        dictionary(ENGLISH)
        self._ready = True

    def require_ready(self) -> None:
        if not self._ready:
            raise Unavailable("models and indexes are loading", code="not_ready")

    def close(self) -> None:
        self._parts.close()
