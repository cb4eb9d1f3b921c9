"""The one place that builds the parts and joins them."""

from contextlib import ExitStack, suppress
from typing import Protocol, TypeVar

from twinrank import demo
from twinrank.auth.keys import Keys, admin_key
from twinrank.auth.tokens import Tokens
from twinrank.auth.trail import Trail
from twinrank.domain.collections import CollectionRequest
from twinrank.domain.errors import Conflict, Unavailable
from twinrank.domain.profiles import Profile
from twinrank.engine.local.engine import LocalEngine
from twinrank.ingest.collections import Collections
from twinrank.ingest.documents import Documents
from twinrank.ingest.files import Files
from twinrank.ingest.mirror import Mirror
from twinrank.ingest.relatives import remember_migrated
from twinrank.ingest.sandbox import Sandboxes
from twinrank.ingest.sources import Sources
from twinrank.ingest.upserts import UpsertJob
from twinrank.ingest.writes import UPSERT
from twinrank.jobs.periodic import Periodic
from twinrank.jobs.runner import JobRunner
from twinrank.load import Work
from twinrank.metrics import Metrics
from twinrank.models.base import Kind
from twinrank.models.cache import ModelCache
from twinrank.models.registry import Models
from twinrank.models.workers import usable_cores
from twinrank.profiles.catalog import Profiles
from twinrank.quality.audit.job import AUDIT, AuditJob
from twinrank.quality.jobs import QualityJobs
from twinrank.quality.labelling import Labelling
from twinrank.search import intents
from twinrank.search.judge_access import JudgeAccess
from twinrank.search.searcher import Searcher
from twinrank.settings import RemoteModel, Settings
from twinrank.store import generations
from twinrank.store.opening import holding, open_database
from twinrank.text.dictionaries import dictionary
from twinrank.text.languages import ENGLISH
from twinrank.upkeep.compaction import COMPACTION, CompactionJob
from twinrank.upkeep.reindex import Reindexer


class _Closable(Protocol):
    def close(self) -> None: ...


_TRAIL_SECONDS = 0.25

Part = TypeVar("Part", bound=_Closable)


def open_models(settings: Settings) -> Models:
    cache = ModelCache(settings.cache_dir, settings.runtime, demo.calibration_samples)
    remote: dict[Kind, RemoteModel | None] = {
        "embedder": settings.remote_embedder,
        "reranker": settings.remote_reranker,
    }
    return Models(cache, settings.threads or usable_cores(), remote, settings.multilingual_model)


class Service:
    def __init__(self, settings: Settings, *, serving: bool = True) -> None:
        """A service that is not `serving` is a worker: it only runs jobs."""
        self.metrics = Metrics()
        self.requests = Work()
        self.settings = settings
        self.profiles = Profiles(settings.config_dir)
        self._judge = JudgeAccess(settings.judge)
        self._judge.require_endpoint(self.profiles.every())
        with ExitStack() as parts:

            def closed_later(part: Part) -> Part:
                parts.callback(part.close)
                return part

            parts.enter_context(holding(settings))
            self.database = database = closed_later(open_database(settings))
            if not serving and database.is_sqlite:
                raise Conflict("a worker needs PostgreSQL; set TWINRANK_DATABASE_URL")
            database.migrate()
            remember_migrated(database)
            self.admin_key = admin_key(settings)
            self.keys = Keys(
                database,
                self.admin_key,
                closed_later(Tokens(settings.oidc)) if settings.oidc else None,
            )
            self.trail = Trail(database, settings)
            self.models = closed_later(open_models(settings))
            self.engine = closed_later(
                LocalEngine(database, settings.data_dir / "indexes", serving=serving)
            )
            self.searcher = closed_later(
                Searcher(
                    self.engine, self.models, self.profiles, self.trail, self.metrics, self._judge
                )
            )
            self.jobs = closed_later(JobRunner(database))
            self.collections = Collections(
                database, self.engine, self.models, self.profiles, settings
            )
            self.documents = Documents(database, self.engine, self.jobs)
            self.files = Files(database, self.engine, closed_later(Sandboxes()))
            self.sources = Sources(database, self.engine)
            self.mirror = Mirror(database, self.engine)
            self.labelling = Labelling(database)
            self.quality = QualityJobs(self.collections, self.engine, self.searcher, self.jobs)
            self.reindexer = Reindexer(
                database, self.engine, self.models, self.collections, self.searcher, self.jobs
            )
            self.jobs.register(COMPACTION, CompactionJob(database, self.engine, self.trail))
            self.jobs.register(AUDIT, AuditJob(database, self.searcher, self.models, self.trail))
            self.jobs.register(UPSERT, UpsertJob(database, self.engine, self.models), at_once=8)

            self._require_profiles_in_use(self.profiles.every())
            self.trail.record_profiles(self.profiles.every())
            self.trail.expire()
            if settings.run_jobs or not serving:
                self.jobs.start()
            closed_later(Periodic("log following", 1, self.engine.follow))
            if not database.is_sqlite:
                closed_later(Periodic("model loading", 1, self._load_embedders))
            closed_later(Periodic("segment merging", 1, self.engine.maintain))
            closed_later(Periodic("index closing", 1, self.engine.evict_least_used))
            closed_later(Periodic("profile reload", 1, lambda: self.profiles.reload(self._accept)))
            closed_later(Periodic("trail expiry", 3600, self.trail.expire))
            # Closed first, since stopping the other parts may take all the time that is left.
            closed_later(self.trail)
            closed_later(Periodic("trail writing", _TRAIL_SECONDS, self.trail.flush))
            self.metrics.watch_indexes(lambda: len(self.engine.failures()))
            self._parts = parts.pop_all()
        self._ready = False

    def load_demo(self) -> None:
        admin = self.keys.authenticate(self.admin_key)
        self.collections.create(admin, demo.COLLECTION, CollectionRequest())
        record = self.collections.record(demo.COLLECTION)
        self.documents.upsert(admin, record, demo.documents())
        if not self.labelling.sets(record):
            for name, questions in demo.labelled_sets().items():
                self.labelling.add(record, name, questions)

    def warm_up(self) -> None:
        """Load every model and index that a search may need, and report ready from then on."""
        records = self.collections.records()
        if not records:
            self._load_embedder(self.settings.embedding_model, None)
        self._load_embedders()
        for record in records:
            # One that fails is tried again, and must not keep the others from serving.
            with suppress(Unavailable):
                self.engine.catch_up(record)
        self._load_rerankers(self.profiles.every())
        dictionary(ENGLISH)
        self._ready = True

    def require_ready(self) -> None:
        if not self._ready:
            raise Unavailable("models and indexes are loading", code="not_ready")
        with self.database.read():
            pass
        if failures := self.engine.failures():
            # It needs no key, so it names no collection.
            raise Unavailable(
                f"the indexes of {len(failures)} collections are failing; the log has the cause",
                code="index_failed",
            )

    def close(self) -> None:
        self._parts.close()

    def _load_embedders(self) -> None:
        """Those of a reindex too, so that no replica first meets its model at the switch."""
        with self.database.read() as connection:
            wanted = generations.wanted_soon(connection)
        for generation in wanted:
            self._load_embedder(generation.name, generation.revision)

    def _load_embedder(self, name: str, revision: str | None) -> None:
        embedder = self.models.embedder(name, revision)
        self.models.prepare_aligned(embedder)
        with suppress(Unavailable):  # A model server that is down is asked again by a search.
            intents.classifier(self.models, embedder)

    def _load_rerankers(self, profiles: list[Profile]) -> None:
        for profile in profiles:
            reranker = self.searcher.reranker(profile.settings)
            if reranker and not reranker.card.multilingual:
                self.models.prepare_optional_reranker(profile.settings.rerank.multilingual_model)

    def _accept(self, profiles: list[Profile]) -> None:
        """Raise unless these profiles can serve."""
        self._require_profiles_in_use(profiles)
        self._judge.require_endpoint(profiles)
        self._load_rerankers(profiles)
        self.trail.record_profiles(profiles)

    def _require_profiles_in_use(self, profiles: list[Profile]) -> None:
        names = {profile.name for profile in profiles}
        for record in self.collections.records():
            if record.settings.profile not in names:
                raise Conflict(
                    f"the collection {record.name} uses the profile {record.settings.profile}, "
                    f"which is not in {self.settings.config_dir}; put its file back"
                )
