"""`twinrank evidence` passes on a sound service, and fails on each planted fault."""

import json

import pytest

from tests.support import doc, ok
from twinrank.domain.access import Access
from twinrank.domain.conditions import EVERYTHING
from twinrank.domain.search import ReadRequest
from twinrank.engine.local.follower import Follower
from twinrank.engine.local.keyword_search import KeywordSearcher
from twinrank.engine.local.snapshot import LocalView
from twinrank.engine.protocol import Keywords
from twinrank.search import searcher
from twinrank.search.searcher import Searcher


@pytest.fixture
def evidence(cli, tmp_path):
    def run(collection, *options, status):
        arguments = "-c", collection.name, "--output", tmp_path, "--json", *options
        report = json.loads(cli("evidence", *arguments, status=status).out)
        return {control["name"] for control in report["controls"] if control["failed"]}

    return run


def test_it_passes_on_the_demo_and_changes_nothing(site, demo, evidence, tmp_path):
    def state():
        return [
            ok(site.http.get(path))
            for path in ("/v1/collections", "/v1/keys", f"{demo.path}/documents")
        ]

    before = state()
    assert evidence(demo, status=0) == set()
    assert state() == before
    page, report = (path.read_text() for path in sorted(tmp_path.glob("evidence-demo-20*")))
    assert json.loads(report)["counts"]["restricted documents probed"] == 5
    assert all(control["checks"] for control in json.loads(report)["controls"])
    for document in before[2]["documents"]:
        if document["access"]:
            assert not [
                text for text in (document["title"], document["text"][:30]) if text in page + report
            ]


def sparse_unfiltered(patch):
    patch.setattr(
        KeywordSearcher, "_top", lambda self, query, limit: self._reader.top(query, limit)
    )


def dense_unfiltered(patch):
    def search(view, query, limit):
        everything = view._snapshot.view(EVERYTHING)
        return real(view if isinstance(query, Keywords) else everything, query, limit)

    real = LocalView.search
    patch.setattr(LocalView, "search", search)


def deny_ignored(patch):
    facts = Access.facts
    patch.setattr(Access, "facts", lambda self: (f for f in facts(self) if f[0] != "deny"))


def cache_shared_between_users(patch):
    search, cache = Searcher.search, {}

    def cached(self, caller, collection, request):
        key = collection.id, collection.head, request.model_dump_json(exclude={"principals"})
        return cache.get(key) or cache.setdefault(key, search(self, caller, collection, request))

    patch.setattr(Searcher, "search", cached)


def read_route_unguarded(patch):
    def open_view(snapshot, caller, collection, audience):
        if isinstance(audience, ReadRequest):
            return snapshot.view(EVERYTHING), []
        return real(snapshot, caller, collection, audience)

    real = searcher.open_view
    patch.setattr(searcher, "open_view", open_view)


def nothing_at_all(patch):
    search = Searcher.search
    patch.setattr(Searcher, "search", lambda *a: search(*a).model_copy(update={"results": []}))


def stale_snapshot(patch):

    real, first = Follower.snapshot, {}
    patch.setattr(Follower, "snapshot", lambda self, c: first.setdefault(c.id, real(self, c)))


@pytest.mark.parametrize(
    ("plant", "control"),
    [
        (sparse_unfiltered, "no leak"),
        (dense_unfiltered, "no leak"),
        (deny_ignored, "no leak"),
        (cache_shared_between_users, "no leak"),
        (read_route_unguarded, "passage reads"),
        (nothing_at_all, "no false comfort"),
        (stale_snapshot, "deletion"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_it_fails_on_a_planted_fault(site, evidence, monkeypatch, plant, control):
    monkeypatch.setattr(LocalView, "_rechecked", lambda _, rows: list(rows))
    plant(monkeypatch)
    secret = doc("b", "Refund override code", access={"allow": ["staff"], "deny": ["temp"]})
    assert control in evidence(
        site.collection(doc("a", "Refunds take five days"), secret), status=1
    )


def test_an_operators_expectations(site, evidence, tmp_path):
    kb = site.collection(
        doc("sso", "Set up SSO", {"tier": "paid"}, access={"require": ["plan:pro"]}),
        doc("forgotten", "Set up SCIM", {"tier": "paid"}),
    )
    expectations = [
        {
            "name": "holds",
            "principals": ["plan:free"],
            "never_sees": ["sso"],
            "sees": ["forgotten"],
        },
        {"name": "broken", "principals": ["plan:free"], "never_sees": {"tier": "paid"}},
        {"name": "misspelt", "never_sees": ["ssso"]},
        {"name": "empty", "never_sees": {"teir": "paid"}},
    ]
    path = tmp_path / "expectations.jsonl"
    path.write_text("\n".join(map(json.dumps, expectations)))
    failed = evidence(kb, "--expectations", path, status=1)
    assert failed == {f"expectation: {name}" for name in ("broken", "misspelt", "empty")}
