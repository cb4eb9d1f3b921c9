"""Searches past capacity, and during a bulk load."""

import itertools
from collections import Counter
from collections.abc import Iterator

from bench.lab import Lab, main, table
from bench.traffic import Answer, Traffic, milliseconds
from twinrank.domain.documents import Document

_SECONDS = 60
_STEPS = 4


def searches(lab: Lab) -> Traffic:
    queries = itertools.cycle(lab.dataset(lab.load("aws-docs")).questions().values())
    return Traffic(
        lab.http, "/v1/collections/aws-docs/search", ({"query": query} for query in queries)
    )


def overload(lab: Lab) -> None:
    traffic = searches(lab)
    traffic.closed_loop(8, 4)

    def row(name: str, answers: list[Answer], seconds: float) -> list[object]:
        statuses = Counter(each.status for each in answers)
        rate, degraded = statuses[200] / seconds, sum(each.degraded for each in answers)
        return [
            name,
            dict(statuses),
            rate,
            degraded,
            milliseconds(answers, 50),
            milliseconds(answers, 99),
            round(lab.server.megabytes()),
        ]

    def rows() -> Iterator[list[object]]:
        answers = traffic.closed_loop(8, 8)
        yield row("at capacity", answers, 8)
        for step in range(1, _STEPS + 1):
            seconds = _SECONDS / _STEPS
            yield row(
                f"5x, to {step * seconds:.0f} s",
                traffic.open_loop(5 * len(answers) / 8, seconds),
                seconds,
            )
        yield row("10x, 10 s", traffic.open_loop(10 * len(answers) / 8, 10), 10)
        yield row("one client, the next 3 s", traffic.closed_loop(1, 3), 3)

    table(
        "Overload",
        ["", "statuses", "answers a second", "degraded", "p50 ms", "p99 ms", "MB"],
        rows(),
    )


def bulk_load(lab: Lab) -> None:
    traffic = searches(lab)
    traffic.closed_loop(2, 3)
    idle = traffic.open_loop(5, 12)
    lab.client.create_collection("bulk")
    try:
        articles: list[Document] = lab.dataset("scifact").documents()
        for start in range(0, 2000, 100):
            lab.client.enqueue("bulk", articles[start : start + 100])
        busy = traffic.open_loop(5, 12)
        loaded = lab.client.collection("bulk").passages
    finally:
        lab.client.delete_collection("bulk")
    p95s = [milliseconds(each, 95) for each in (idle, busy)]
    header = ["idle p95 ms", "during the load", "ratio", "passages loaded in 12 s"]
    table("Five searches a second", header, [[*p95s, p95s[1] / p95s[0], loaded]])


if __name__ == "__main__":
    main(__doc__, [overload, bulk_load])
