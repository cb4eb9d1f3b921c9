"""Every route, with every kind of caller. A route that is not listed here fails."""

import re

import httpx2
import pytest

from tests.support import bearer, doc, ok

ANYONE = "anyone"
SEARCHERS = {"search", "write", "reviewer", "admin"}
READERS = {"write", "reviewer", "admin"}
WRITERS = {"write", "admin"}
REVIEWERS = {"reviewer", "admin"}
ADMINS = {"admin"}

ALLOWED = {
    "alive": ANYONE,
    "ready": ANYONE,
    "search": SEARCHERS,
    "read_passages": SEARCHERS,
    "rerank": SEARCHERS,
    "rerank_v2": SEARCHERS,
    "dify_retrieval": SEARCHERS,
    "why": REVIEWERS,
    "list_collections": READERS,
    "get_collection": READERS,
    "create_collection": ADMINS,
    "change_collection": ADMINS,
    "delete_collection": ADMINS,
    "upsert_documents": WRITERS,
    "list_documents": READERS,
    "get_document": READERS,
    "patch_document": WRITERS,
    "delete_document": WRITERS,
    "upload_files": WRITERS,
    "list_files": WRITERS,
    "prune_files": WRITERS,
    "list_sources": WRITERS,
    "configure_source": WRITERS,
    "detect_language": WRITERS,
    "audit": REVIEWERS,
    "reindex": ADMINS,
    "drop_old_vectors": ADMINS,
    "compact": ADMINS,
    "list_jobs": READERS,
    "pause_job": READERS,
    "metrics": REVIEWERS,
    "offer_feedback": SEARCHERS,
    "list_passages": READERS,
    "list_sets": REVIEWERS,
    "add_questions": REVIEWERS,
    "get_set": REVIEWERS,
    "remove_question": REVIEWERS,
    "list_feedback": REVIEWERS,
    "accept_feedback": REVIEWERS,
    "dismiss_feedback": REVIEWERS,
    "evaluate": REVIEWERS,
    "tune": REVIEWERS,
    "get_job": READERS,
    "cancel_job": READERS,
    "create_key": ADMINS,
    "list_keys": ADMINS,
    "revoke_key": ADMINS,
    "list_profiles": READERS,
    "get_profile": READERS,
    "read_trail": REVIEWERS,
}


@pytest.fixture(scope="module")
def operations(site):
    paths = ok(site.http.get("/openapi.json"))["paths"]
    return {
        operation["operationId"]: (method, path)
        for path, methods in paths.items()
        for method, operation in methods.items()
    }


def test_every_route_has_a_rule(operations):
    assert operations.keys() == ALLOWED.keys()


@pytest.mark.parametrize("name", ALLOWED)
def test_a_route_admits_its_roles_and_no_one_else(site, operations, name):
    method, template = operations[name]
    # The collection is absent and the body wrong, so an admitted call changes nothing.
    path = re.sub(r"{\w+}", "absent", template)

    def status(headers):
        return httpx2.request(method, site.url + path, json=[], headers=headers).status_code

    if ALLOWED[name] == ANYONE:
        assert status({}) == 200
        return
    expired = site.key("admin", expires_at="2020-01-01T00:00:00Z")
    refused = 403 if name == "dify_retrieval" else 401
    assert [status(headers) for headers in ({}, bearer("twr_unknown"), expired)] == [refused] * 3
    for role in SEARCHERS:
        assert status(site.key(role)) in ((200, 404, 422) if role in ALLOWED[name] else (403,)), (
            role
        )
    if "{collection}" in template:
        assert status(site.key("admin", ["other"])) == 403


def test_a_reviewer_and_a_writer_keep_to_their_own_jobs(site):
    kb = site.collection()
    upsert = kb.enqueue(doc("a", "Text"))
    questions = {"questions": [{"id": "q", "query": "text", "relevant": ["a"]}]}
    evaluation = ok(site.http.post(f"{kb.path}/evaluations", json=questions), 202)
    ok(site.http.delete(f"/v1/jobs/{upsert['id']}", headers=site.key("reviewer")), 403)
    ok(site.http.get(f"/v1/jobs/{evaluation['id']}", headers=site.key("write")), 403)


def test_a_reviewer_cannot_have_a_model_downloaded(site, demo):
    ok(demo.ask("x", site.key("reviewer"), overrides={"rerank": {"model": "someone/else"}}), 403)
