"""OIDC tokens, from a mock issuer on loopback."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support import bearer, doc, ok, problem, serving

ISSUER = "https://login.example"


class Issuer(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Keys)
        self.rotate("first")

    def rotate(self, key_id):
        self.key_id, self.key = key_id, rsa.generate_private_key(65537, 2048)

    def token(self, key=..., algorithm="RS256", **claims):
        claims = {"iss": ISSUER, "aud": "twinrank", "sub": "7", "exp": time.time() + 60} | claims
        present = {name: value for name, value in claims.items() if value is not None}
        key = self.key if key is ... else key
        return bearer(jwt.encode(present, key, algorithm, headers={"kid": self.key_id}))


class Keys(BaseHTTPRequestHandler):
    def do_GET(self):
        public = jwt.algorithms.RSAAlgorithm.to_jwk(self.server.key.public_key(), as_dict=True)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"keys": [public | {"kid": self.server.key_id}]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def issuer():
    with Issuer() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def kb(issuer, tmp_path_factory):
    oidc = {
        "issuer": ISSUER,
        "audience": "twinrank",
        "jwks_url": f"http://127.0.0.1:{issuer.server_port}/keys",
        "refetch_seconds": 0,
        "role_claim": "realm.roles",
        "roles": {"kb-editors": "write"},
        "collections": ["kb"],
    }
    with serving(tmp_path_factory.mktemp("data"), oidc=oidc) as site:
        staff = doc("staff", "Guide", access={"allow": ["group:support"], "deny": ["user:8"]})
        yield site.collection(doc("open", "Guide"), staff, name="kb")


def test_claims_become_principals(kb, issuer):
    assert kb.ids("guide", issuer.token(), rerank=False) == ["open"]
    assert "staff" in kb.ids("guide", issuer.token(groups=["support"]), rerank=False)
    assert kb.ids("guide", issuer.token(groups="support", sub="8"), rerank=False) == ["open"]
    problem(kb.ask("guide", issuer.token(), principals=["group:support"]), 403)
    problem(kb.ask("guide", issuer.token(groups=[{"name": "support"}])), 403)


@pytest.mark.parametrize(
    "marker",
    [
        {"_claim_names": {"groups": "src1"}},
        {"_claim_names": {"groups": "src1"}, "groups": ["support"]},
        {"_claim_names": {"realm": "src1"}},
        {"hasgroups": True},
        {"hasgroups": "true"},
    ],
)
def test_a_token_whose_claims_are_held_elsewhere_is_refused(kb, issuer, marker):
    assert problem(kb.ask("guide", issuer.token(**marker)), 403)["code"] == "token_incomplete"


def test_a_claim_that_is_not_used_may_be_held_elsewhere(kb, issuer):
    token = issuer.token(_claim_names={"address": "src1"}, hasgroups=False)
    assert kb.ids("guide", token, rerank=False) == ["open"]


def test_only_configured_claims_grant_a_role_or_a_collection(kb, issuer):
    problem(kb.http.get(kb.at("staff"), headers=issuer.token(realm={"roles": ["admin"]})), 403)
    ok(kb.http.get(kb.at("staff"), headers=issuer.token(realm={"roles": ["x", "kb-editors"]})))
    problem(kb.site.collection().ask("guide", issuer.token(collections=["*"])), 403)


@pytest.mark.parametrize(
    "fault",
    [
        {"exp": 1},
        {"exp": None},
        {"sub": None},
        {"nbf": time.time() + 3600},
        {"aud": "another-service"},
        {"iss": "https://other.example"},
        {"key": None, "algorithm": "none"},
        {"key": "s" * 64, "algorithm": "HS256"},
        {"key": rsa.generate_private_key(65537, 2048)},
    ],
    ids=lambda fault: "-".join(fault),
)
def test_a_bad_token_is_refused(kb, issuer, fault):
    problem(kb.ask("guide", issuer.token(**fault)), 401)


def test_rubbish_is_refused(kb):
    for token in ("a.b.c", "..", "e30.e30.e30"):
        problem(kb.ask("guide", bearer(token)), 401)


def test_rotated_keys_are_picked_up(kb, issuer):
    old = issuer.token()
    ok(kb.ask("guide", old, rerank=False))
    issuer.rotate("second")
    ok(kb.ask("guide", issuer.token(), rerank=False))
    problem(kb.ask("guide", old), 401)
