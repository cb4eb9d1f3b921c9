"""What access rules cost a search, and how long `twinrank evidence` takes."""

import json
import random

from bench import servers
from bench.lab import Lab, ingest, main, table
from bench.timing import door, taking_turns, timed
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
    arguments = "evidence", "-c", "ms-codes", "--output", lab.work, "--json"
    try:
        took, report = timed(lambda: json.loads(servers.command(lab.http, *arguments)))
    finally:
        ingest(lab.http, "ms-codes", [d.model_copy(update={"access": Access()}) for d in articles])
    counts = report["counts"]
    table("Evidence", ["seconds", "passed", *counts], [[took, report["passed"], *counts.values()]])


def cost(lab: Lab) -> None:
    rng = random.Random(0)
    lab.multiply("open", _PASSAGES, lambda _: {})
    lab.multiply("ruled", _PASSAGES, lambda _: {"access": random_rule(rng, _GROUPS)})
    lab.restart()

    def as_someone(query: str) -> object:
        # Each search has principals of its own, so nothing could be cached.
        fields = {"rerank": False, "principals": next(audiences)}
        return door(lab.http, "/v1/collections/ruled/search", **fields)(query)

    queries = list(lab.dataset("aws-docs").questions().values())
    audiences = iter([rng.sample(_GROUPS, _HELD) for _ in range(len(queries) + 1)])
    as_anyone = door(lab.http, "/v1/collections/open/search", rerank=False)
    without, within = taking_turns(queries, as_anyone, as_someone)
    table(
        f"Search without rerank over {_PASSAGES:,} passages, median ms",
        ["no rules", f"a rule a document, {_HELD:,} principals", "added"],
        [[without, within, f"{within / without - 1:+.0%}"]],
    )


if __name__ == "__main__":
    main(__doc__, [evidence, cost])
