"""Prometheus metrics. No label holds anything that a caller wrote."""

from collections.abc import Callable

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from twinrank.domain.search import SearchReply

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Histogram(
            "twinrank_request_seconds",
            "Time to answer.",
            ["route", "status"],
            buckets=_BUCKETS,
            registry=registry,
        )
        self._stages = Histogram(
            "twinrank_stage_seconds",
            "Time in a stage of a search.",
            ["stage"],
            buckets=_BUCKETS,
            registry=registry,
        )
        self._searches = Counter(
            "twinrank_searches", "Searches by verdict.", ["answerable"], registry=registry
        )
        self._degraded = Counter(
            "twinrank_degraded", "Searches that skipped a stage.", ["stage"], registry=registry
        )

    def watch_indexes(self, count_failing: Callable[[], int]) -> None:
        meaning = "Collections whose indexes cannot be read or brought up to date."
        Gauge("twinrank_failing_indexes", meaning, registry=self._registry).set_function(
            count_failing
        )

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).observe(seconds)

    def count_search(self, reply: SearchReply) -> None:
        self._searches.labels(str(reply.answerable).lower()).inc()
        for stage in reply.degraded:
            self._degraded.labels(stage).inc()
        for name, milliseconds in reply.took_ms:
            if milliseconds:
                self._stages.labels(name).observe(milliseconds / 1000)

    def text(self) -> bytes:
        return generate_latest(self._registry)
