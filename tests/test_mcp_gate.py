"""MCP's Origin check, and how a client that speaks OAuth finds the issuer."""

import socket

import httpx2
import pytest
from mcp.client.auth.utils import (
    build_protected_resource_metadata_discovery_urls,
    extract_resource_metadata_from_www_auth,
)
from mcp.shared.auth import ProtectedResourceMetadata

from tests.support import bearer, ok, problem, serving

METADATA = "/.well-known/oauth-protected-resource"
ISSUER = "https://login.example"


@pytest.fixture(scope="module")
def oidc():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield {
            "issuer": ISSUER,
            "audience": "twinrank",
            "jwks_url": f"http://127.0.0.1:{closed.getsockname()[1]}/keys",
            "role_claim": "scope",
            "roles": {"kb.write": "write", "kb.read": "search"},
        }


def list_tools(site, **headers):
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    headers["Accept"] = "application/json, text/event-stream"
    return site.http.post("/mcp", json=request, headers=headers)


def test_the_servers_own_origin_is_welcome(site):
    ok(list_tools(site))
    ok(list_tools(site, Origin=site.url))
    ok(list_tools(site, Origin="http://localhost:8000", Host="localhost:8000"))
    ok(list_tools(site, Origin="https://kb.example", Host="kb.example:443"))


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://[:"},
        {"Origin": "http://localhost:1", "Host": "localhost:2"},
        {"Origin": "http://rebound.example:8000", "Host": "rebound.example:8000"},
    ],
)
def test_another_origin_is_refused(site, headers):
    assert problem(list_tools(site, **headers), 403)["code"] == "origin_not_allowed"


def test_no_issuer_is_named_without_oidc(site):
    problem(httpx2.get(site.url + METADATA), 404)
    assert httpx2.post(f"{site.url}/mcp").headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize("prefix", ["", "/kb/search"])
def test_a_client_finds_the_issuer(tmp_path, oidc, prefix):
    with serving(tmp_path, oidc=oidc, root_path=prefix) as site:
        resource = f"{site.url}{prefix}/mcp"
        refusal = httpx2.post(resource, json={})
        problem(refusal, 401)
        named = extract_resource_metadata_from_www_auth(refusal)
        assert named.startswith(f"{site.url}{prefix}/")
        for url in build_protected_resource_metadata_discovery_urls(named, resource):
            metadata = ok(httpx2.get(url))
            ProtectedResourceMetadata.model_validate(metadata)
            assert metadata["resource"] == resource
            assert metadata["authorization_servers"] == [ISSUER]
            assert metadata["scopes_supported"] == ["kb.read"]
        challenge = httpx2.post(resource, headers=bearer("wrong")).headers["www-authenticate"]
        assert 'error="invalid_token"' in challenge


def test_the_operator_names_the_address_and_other_origins(tmp_path, oidc):
    named = {"public_url": "https://kb.example/help/", "mcp_origins": "https://a.example, app://b"}
    with serving(tmp_path, oidc=oidc, **named) as site:
        assert ok(httpx2.get(site.url + METADATA))["resource"] == "https://kb.example/help/mcp"
        for origin in ("https://kb.example", "https://a.example", "app://b"):
            ok(list_tools(site, Origin=origin))
        problem(list_tools(site, Origin="http://a.example"), 403)
        asking = {"Origin": "https://a.example", "Access-Control-Request-Method": "POST"}
        preflight = httpx2.options(f"{site.url}/mcp", headers=asking)
        assert preflight.headers["access-control-allow-origin"] == "https://a.example"
