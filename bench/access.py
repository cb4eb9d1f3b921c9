"""What access rules cost a search, and how long `twinrank evidence` takes."""

import json
import random
import statistics
from functools import partial

from bench import servers
from bench.lab import Lab, ingest, main, table
from bench.speed import seconds
from twinrank.domain.access import Access

_PASSAGES = 100_000
_GROUPS = [f"group:{n}" for n in range(5000)]
_HELD = 1000


def random_rule(rng: random.Random, principals: list[str]) -> Access:
    rule = {"allow": rng.sample(principals, rng.randint(1, 5))}
    for kind in ("require", "deny"):
        if rng.random() < 0.25:
            rule[kind] = rng.sample(principals, rng.randint(1, 2))
    return Access(**rule)


def evidence(lab: Lab) -> None:
    rng = random.Random(0)
    articles = lab.dataset("ms-codes").documents()
    ruled = [d.model_copy(update={"access": random_rule(rng, _GROUPS[:200])}) for d in articles]
    ingest(lab.http, "ms-codes", ruled)
    reports = []
    arguments = "evidence", "-c", "ms-codes", "--output", lab.work, "--json"
    try:
        took = seconds(lambda: reports.append(json.loads(servers.command(lab.http, *arguments))))
    finally:
        ingest(lab.http, "ms-codes", [d.model_copy(update={"access": Access()}) for d in articles])
    counts = reports[0]["counts"]
    table(
        "Evidence", ["seconds", "passed", *counts], [[took, reports[0]["passed"], *counts.values()]]
    )


def cost(lab: Lab) -> None:
    rng = random.Random(0)
    lab.multiply("open", _PASSAGES, lambda _: {})
    lab.multiply("ruled", _PASSAGES, lambda _: {"access": random_rule(rng, _GROUPS)})
    lab.restart()
    times = []
    for query in lab.dataset("aws-docs").questions().values():
        # Each search has principals of its own, so nothing could be cached.
        requests = {"open": {}, "ruled": {"principals": rng.sample(_GROUPS, _HELD)}}
        posts = (
            partial(
                lab.http.post,
                f"/v1/collections/{name}/search",
                json={"query": query, "rerank": False} | more,
            )
            for name, more in requests.items()
        )
        times.append([seconds(post) * 1000 for post in posts])
    without, within = map(statistics.median, zip(*times, strict=True))
    table(
        f"Search without rerank over {_PASSAGES:,} passages, median ms",
        ["no rules", f"a rule a document, {_HELD:,} principals", "added"],
        [[without, within, f"{within / without - 1:+.0%}"]],
    )


if __name__ == "__main__":
    main(__doc__, [evidence, cost])
