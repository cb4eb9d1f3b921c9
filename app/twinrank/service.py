"""The one place that builds the parts and joins them."""

from contextlib import ExitStack
from typing import Protocol, TypeVar

import sqlalchemy as sa
from filelock import FileLock, Timeout

from twinrank import demo
from twinrank.auth.keys import Keys, admin_key
from twinrank.auth.tokens import Tokens
from twinrank.auth.trail import Trail
from twinrank.domain.errors import Conflict, Unavailable
from twinrank.domain.profiles import Profile
from twinrank.index.indexes import Indexes
from twinrank.ingest.collections import Collections
from twinrank.ingest.documents import Documents
from twinrank.ingest.files import Files
from twinrank.ingest.mirror import Mirror
from twinrank.ingest.sandbox import Sandbox
from twinrank.ingest.upserts import UPSERT, UpsertJob
from twinrank.jobs.periodic import Periodic
from twinrank.jobs.runner import JobRunner
from twinrank.models.cache import ModelCache
from twinrank.models.registry import Models
from twinrank.models.workers import usable_cores
from twinrank.profiles.catalog import Profiles
from twinrank.quality.audit.job import AUDIT, AuditJob
from twinrank.quality.jobs import QualityJobs
from twinrank.search.pipeline import Pipeline
from twinrank.search.spelling import dictionary
from twinrank.settings import Settings
from twinrank.store.database import Database
from twinrank.text.languages import ENGLISH


class _Closable(Protocol):
    def close(self) -> None: ...


Part = TypeVar("Part", bound=_Closable)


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

            def closed_later(part: Part) -> Part:
                parts.callback(part.close)
                return part

            parts.callback(_hold(settings).release)
            database = closed_later(Database(_database_url(settings)))
            database.migrate()
            self.admin_key = admin_key(settings)
            self.keys = Keys(
                database, self.admin_key, Tokens(settings.oidc) if settings.oidc else None
            )
            self.trail = Trail(database, settings)
            self.models = closed_later(open_models(settings))
            self.indexes = closed_later(Indexes(database, settings.data_dir / "indexes"))
            self.pipeline = closed_later(
                Pipeline(self.indexes, self.models, self.profiles, self.trail)
            )
            self.jobs = closed_later(JobRunner(database))
            self.collections = Collections(
                database, self.indexes, self.models, self.profiles, settings
            )
            self.documents = Documents(database, self.indexes, self.jobs)
            self.files = Files(self.indexes, closed_later(Sandbox()))
            self.mirror = Mirror(database, self.indexes)
            self.quality = QualityJobs(self.collections, self.pipeline, self.jobs)
            self.jobs.register(AUDIT, AuditJob(database, self.pipeline, self.models))
            self.jobs.register(UPSERT, UpsertJob(database, self.indexes, self.models))

            self._require_profiles_in_use(self.profiles.every())
            self.trail.record_profiles(self.profiles.every())
            self.trail.expire()
            self.indexes.keep_only(self.collections.records())
            self.jobs.start()
            closed_later(Periodic("compaction", 1, self.indexes.maintain))
            closed_later(Periodic("profile reload", 1, lambda: self.profiles.reload(self._accept)))
            closed_later(Periodic("trail expiry", 3600, self.trail.expire))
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
            self.pipeline.reranker(profile.settings)
        dictionary(ENGLISH)
        self._ready = True

    def require_ready(self) -> None:
        if not self._ready:
            raise Unavailable("models and indexes are loading", code="not_ready")

    def close(self) -> None:
        self._parts.close()

    def _accept(self, profiles: list[Profile]) -> None:
        """Raise unless these profiles can serve."""
        self._require_profiles_in_use(profiles)
        for profile in profiles:
            self.pipeline.reranker(profile.settings)
        self.trail.record_profiles(profiles)

    def _require_profiles_in_use(self, profiles: list[Profile]) -> None:
        names = {profile.name for profile in profiles}
        for record in self.collections.records():
            if record.settings.profile not in names:
                raise Conflict(
                    f"the collection {record.name} uses the profile {record.settings.profile}, "
                    f"which is not in {self.settings.config_dir}; put its file back"
                )
