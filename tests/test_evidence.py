"""`twinrank evidence` passes on a sound service, and fails on each planted fault."""

import json

import pytest

from tests.support import doc, ok
from twinrank.domain.access import Access
from twinrank.index.dense import DenseIndex
from twinrank.index.follower import Follower
from twinrank.index.sieve import Sieve
from twinrank.index.snapshot import Scope
from twinrank.search.pipeline import Pipeline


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
    patch.setattr(Sieve, "_top", lambda self, query, limit: self._reader.top(query, limit))


def dense_unfiltered(patch):
    def search(self, vector, limit):
        return DenseIndex.nearest(self._snapshot.dense, vector, self._snapshot.live, limit)

    patch.setattr(Scope, "vector_search", search)


def deny_ignored(patch):
    facts = Access.facts
    patch.setattr(Access, "facts", lambda self: (f for f in facts(self) if f[0] != "deny"))


def cache_shared_between_users(patch):
    search, cache = Pipeline.search, {}

    def cached(self, caller, collection, request):
        key = collection.id, collection.head, request.model_dump_json(exclude={"principals"})
        return cache.get(key) or cache.setdefault(key, search(self, caller, collection, request))

    patch.setattr(Pipeline, "search", cached)


def read_route_unguarded(patch):
    def row_of_passage(self, passage_id):
        self._permitted = self._snapshot.live
        return real(self, passage_id)

    real = Scope.row_of_passage
    patch.setattr(Scope, "row_of_passage", row_of_passage)


def nothing_at_all(patch):
    search = Pipeline.search
    patch.setattr(Pipeline, "search", lambda *a: search(*a).model_copy(update={"results": []}))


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
    monkeypatch.setattr(Scope, "_rechecked", lambda _, hits: hits)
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
