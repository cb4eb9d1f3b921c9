"""Each feature through each interface that offers it, on the demo and on a million passages.

Run `bench.scale --only build` first, in the same work folder.
"""

import itertools
import json
from collections.abc import Iterator
from functools import partial
from typing import Any

from bench import servers
from bench.lab import Lab, ingest, main, sample, table
from bench.timing import Door, door, seconds, taking_turns
from twinrank import demo

_COLLECTIONS = demo.COLLECTION, "large"
_QUERIES = 20
_OTHERS = ["how do I rotate an access key", "is there a limit on the number of tags"]
_FILTER = {"$not": {"$document_id": {"$prefix": "d1"}}}
# By name: a search's fields, and the command's flags.
_SEARCHES: dict[str, tuple[dict[str, Any], list[str]]] = {
    "search": ({}, []),
    "three queries": ({"queries": _OTHERS}, [f"--also={each}" for each in _OTHERS]),
    "a `$prefix` filter on ids": ({"filter": _FILTER}, [f"--filter={json.dumps(_FILTER)}"]),
    "no rerank": ({"rerank": False}, ["--no-rerank"]),
    "keywords alone": ({"mode": "sparse"}, ["--mode=sparse"]),
    "principals and locales": (
        {"principals": ["user:7"], "locales": ["en"]},
        ["--principal=user:7", "--locale=en"],
    ),
    "`history`": ({"history": _OTHERS}, [f"--history={each}" for each in _OTHERS]),
    "`per_document`": ({"per_document": 1}, ["--per-document=1"]),
    "`max_tokens`": ({"max_tokens": 800}, ["--max-tokens=800"]),
    "`explain`": ({"explain": True}, ["--explain"]),
}
_MCP_FIELDS = {"queries", "filter"}


def _queries(lab: Lab) -> Iterator[list[str]]:
    """Fresh ones for each trial, from a set that neither collection was made of or tuned to."""
    questions = [each.query for each in sample(lab.questions("mtrag-cloud"), 1000)]
    endless = itertools.cycle(questions)
    while True:
        yield list(itertools.islice(endless, _QUERIES))


def _tool(lab: Lab, name: str, **arguments: Any) -> dict[str, Any]:
    parameters = {"name": name, "arguments": arguments}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": parameters}
    accept = {"Accept": "application/json, text/event-stream"}
    return lab.http.post("/mcp", json=call, headers=accept).json()["result"]["structuredContent"]


def _report(title: str, rows: dict[str, list[float | None]]) -> None:
    header = [f"{name}, {way}" for name in _COLLECTIONS for way in ("HTTP", "MCP", "CLI")]
    cells = ([name, *("" if ms is None else round(ms) for ms in row)] for name, row in rows.items())
    table(f"{title}, median ms", ["", *header], cells)


def _times(
    queries: list[str], http: Door, mcp: Door | None, cli: Door | None
) -> list[float | None]:
    def median(ask: Door | None, some: list[str]) -> float | None:
        return ask and taking_turns(some, ask)[0]

    return [median(http, queries), median(mcp, queries), median(cli, queries[:3])]


def _search_times(lab: Lab, name: str, feature: str, queries: list[str]) -> list[float | None]:
    fields, flags = _SEARCHES[feature]

    def by_tool(query: str) -> object:
        return _tool(lab, "search", query=query, collection=name, **fields)

    return _times(
        queries,
        door(lab.http, f"/v1/collections/{name}/search", **fields),
        by_tool if fields.keys() <= _MCP_FIELDS else None,
        partial(servers.command, lab.http, "search", "-c", name, *flags, "--"),
    )


def _other_reads(lab: Lab, name: str, queries: list[str]) -> dict[str, list[float | None]]:
    path = f"/v1/collections/{name}"
    [hit, *_] = lab.client.search(name, queries[0]).results
    texts = [each.text for each in demo.documents()[:20]]
    dify = {"knowledge_id": name, "retrieval_setting": {"top_k": 5, "score_threshold": 0}}
    return {
        "reading on": _times(
            queries,
            lambda _: lab.http.post(f"{path}/passages/read", json={"passage_id": hit.passage_id}),
            lambda _: _tool(lab, "fetch", id=f"{name}/{hit.passage_id}"),
            None,
        ),
        "why": _times(
            queries,
            door(lab.http, f"{path}/why", document_id=hit.document_id),
            None,
            partial(servers.command, lab.http, "search", "-c", name, "--why", hit.document_id),
        ),
        "Dify": _times(queries, door(lab.http, "/v1/dify/retrieval", **dify), None, None),
        "`/v2/rerank`, 20 texts": _times(
            queries, door(lab.http, "/v2/rerank", model="default", documents=texts), None, None
        ),
        "a collection's counts": _times(queries, lambda _: lab.http.get(path), None, None),
        "a page of documents": _times(
            queries, lambda _: lab.http.get(f"{path}/documents"), None, None
        ),
    }


def reads(lab: Lab) -> None:
    ingest(lab.http, demo.COLLECTION, demo.documents())
    fresh, rows = _queries(lab), dict[str, list[float | None]]()
    for name in _COLLECTIONS:
        searches = {each: _search_times(lab, name, each, next(fresh)) for each in _SEARCHES}
        for feature, times in (searches | _other_reads(lab, name, next(fresh))).items():
            rows.setdefault(feature, []).extend(times)
    _report("Reads", rows)


def commands(lab: Lab) -> None:
    ingest(lab.http, demo.COLLECTION, demo.documents())
    questions, article = lab.work / "questions.jsonl", lab.work / "article.md"
    labelled = sample(lab.questions("mtrag-cloud"), 40)
    questions.write_text("\n".join(json.dumps(each.model_dump()) for each in labelled), "utf-8")
    article.write_text(demo.documents()[0].text, "utf-8")
    lines: dict[str, list[Any]] = {
        "`ingest`, one article": ["ingest", article],
        "`eval`, 40 questions": ["eval", "--questions", questions],
        "`tune`, 40 questions": ["tune", "--questions", questions],
        "`export`": ["export", lab.work / "export.jsonl"],
    }

    def took(name: str, arguments: list[Any]) -> float:
        return seconds(partial(servers.command, lab.http, *arguments, "-c", name))

    rows = ([title, *(took(name, line) for name in _COLLECTIONS)] for title, line in lines.items())
    table("Commands, seconds", ["", *_COLLECTIONS], rows)
    (lab.work / "export.jsonl").unlink()


if __name__ == "__main__":
    main(__doc__, [reads, commands])
