"""What a search may do without, under failure or load. Filters and access are never among it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from twinrank.domain.profiles import RankingSettings
from twinrank.domain.search import Stage
from twinrank.load import allowance

# Shares of the room for searches that were taken when this one arrived.
_RERANK_LESS, _RERANK_NOTHING = 1 / 4, 1 / 2

log = logging.getLogger(__name__)


class Degradation:
    def __init__(self) -> None:
        self.stages: set[Stage] = set()
        """Those that were skipped or cut short."""

    @contextmanager
    def tolerate(self, stage: Stage) -> Iterator[None]:
        """If the block fails or passes the deadline, the search goes on after it."""
        try:
            yield
        except Exception:
            # A job that is stopped must not go on to measure a degraded search.
            if allowance().is_bulk:
                allowance().require_time()
            if allowance().remaining():
                log.exception("A search goes on without its %s stage", stage)
            self.stages.add(stage)

    def shed_load(self, settings: RankingSettings) -> RankingSettings:
        """As the server fills up, rerank less, and then not at all."""
        pressure = allowance().pressure
        if not settings.rerank.enabled or pressure <= _RERANK_LESS:
            return settings
        self.stages.add("rerank")
        less = {"depth": 1} if pressure <= _RERANK_NOTHING else {"enabled": False}
        return settings.overridden({"rerank": less})
