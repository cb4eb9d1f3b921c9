"""Keys and trail entries belong to a collection, and not to a later one of the same name."""

import uuid

from tests.support import Collection, bearer, doc, ok, problem
from tests.test_trail import entries


def test_old_keys_do_not_reach_a_new_collection(site):
    old, other = site.collection(doc("old", "Text", access={"allow": ["a"]})), site.collection()
    only, both = site.key("reviewer", [old.name]), site.key("reviewer", [old.name, other.name])
    everywhere = site.key("reviewer")
    ok(site.http.delete(old.path), 204)
    assert [(each["action"], each["detail"]) for each in entries(site, kind="key")[-2:]] == [
        (action, {"name": "test", "deleted_collections": [old.name]})
        for action in ("revoked", "narrowed")
    ]
    ahead = site.key("reviewer", [old.name])
    new = site.collection(doc("new", "Text"), name=old.name)

    problem(new.ask("text", only), 401)
    problem(new.ask("text", both), 403)
    ok(other.ask("text", both))
    assert new.ids("text", ahead) == new.ids("text", everywhere) == ["new"]
    assert entries(site, both, collection=old.name) == []
    assert [each["action"] for each in entries(site, ahead)] == ["created"]
    assert [each["action"] for each in entries(site, everywhere, collection=old.name)] == [
        "created",
        "created",
        "deleted",
        "created",
    ]


def deleted_by_its_own_admin(site):
    kb = Collection(site, f"c{uuid.uuid4().hex}")
    admin = site.key("admin", [kb.name])
    ok(site.http.put(kb.path, headers=admin))
    ok(site.http.delete(kb.path, headers=admin), 204)
    request = {"name": "bot", "role": "search", "collections": [kb.name]}
    return (
        kb,
        admin,
        bearer(ok(site.http.post("/v1/keys", json=request, headers=admin), 201)["key"]),
    )


def test_an_admin_may_delete_its_collection_and_create_it_anew(site):
    kb, admin, bot = deleted_by_its_own_admin(site)
    ok(site.http.put(kb.path, headers=admin))
    for key in (admin, bot):
        ok(kb.ask("text", key))
    assert len(entries(site, admin)) == 1
    ok(site.http.delete(kb.path), 204)
    problem(site.http.put(kb.path, headers=admin), 401)


def test_it_does_not_reach_one_that_another_creates(site):
    kb, admin, bot = deleted_by_its_own_admin(site)
    ok(site.http.put(kb.path))
    for key in (admin, bot):
        problem(kb.ask("text", key), 401)


def test_an_audit_quotes_no_search_of_an_earlier_collection(site, monkeypatch):
    monkeypatch.setattr(site.service.settings, "search_trail", "queries")
    old = site.collection()
    old.search("the old tenant's question")
    ok(site.http.delete(old.path), 204)
    new = site.collection(name=old.name)
    new.search("penguins")
    audit = site.finished(ok(site.http.post(f"{new.path}/audits", json={}), 202))["result"]
    assert [e["text"] for each in audit["findings"] for e in each["evidence"]] == ["penguins"]
