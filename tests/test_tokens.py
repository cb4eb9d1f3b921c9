"""OIDC tokens, from a mock issuer on loopback."""

import json
import threading
import time
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support import bearer, doc, eventually, ok, problem, serving
from twinrank.auth.tokens import Tokens
from twinrank.domain.errors import Forbidden, Unauthenticated, Unavailable
from twinrank.settings import Oidc

ISSUER = "https://login.example"


class Issuer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Keys)
        self.rotate("first")
        self.fault, self.faults_served, self.mended = None, 0, threading.Event()
        self.oidc = {
            "issuer": ISSUER,
            "audience": "twinrank",
            "jwks_url": f"http://127.0.0.1:{self.server_port}/keys",
            "refetch_seconds": 0,
            "collections": ["kb"],
        }

    @contextmanager
    def failing(self, fault):
        self.fault, self.faults_served, self.mended = fault, 0, threading.Event()
        try:
            yield
        finally:
            self.fault = None
            self.mended.set()

    def rotate(self, key_id):
        self.key_id, self.key = key_id, rsa.generate_private_key(65537, 2048)

    def token(self, key=..., algorithm="RS256", **claims):
        claims = {"iss": ISSUER, "aud": "twinrank", "sub": "7", "exp": time.time() + 60} | claims
        present = {name: value for name, value in claims.items() if value is not None}
        key = self.key if key is ... else key
        return bearer(jwt.encode(present, key, algorithm, headers={"kid": self.key_id}))


class Keys(BaseHTTPRequestHandler):
    def do_GET(self):
        if fault := self.server.fault:
            self.server.faults_served += 1
            if fault == "hang":
                self.server.mended.wait(60)
                return
            self.send_response(fault[0])
            self.end_headers()
            self.wfile.write(fault[1])
            return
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
    oidc = issuer.oidc | {"role_claim": "realm.roles", "roles": {"kb-editors": "write"}}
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


OUTAGES = ["hang", (200, b"<html>Back soon</html>"), (500, b""), (200, b'{"keys": []}')]


@contextmanager
def checking(issuer, **settings):
    """Gives the grant of a token with these claims, or the error that refuses it."""
    with closing(Tokens(Oidc(**issuer.oidc | settings))) as tokens:

        def check(**claims):
            try:
                return tokens.authenticate(issuer.token(**claims)["Authorization"][7:]).grant
            except (Forbidden, Unauthenticated, Unavailable) as error:
                return error

        eventually(lambda: not isinstance(check(), Unavailable))
        yield check


@pytest.mark.parametrize("fault", OUTAGES, ids=str)
def test_keys_outlive_an_outage(issuer, monkeypatch, fault):
    with checking(issuer, refresh_seconds=0.05) as check, issuer.failing(fault):
        eventually(lambda: issuer.faults_served > (fault != "hang"))
        assert check().role == "search"
        monkeypatch.setattr(issuer, "key_id", "not yet fetched")
        assert check().status == 503


def test_keys_lapse_in_a_long_outage_and_come_back(issuer):
    with checking(issuer, refresh_seconds=0.05, outage_seconds=0) as check:
        with issuer.failing((500, b"")):
            eventually(lambda: isinstance(check(), Unavailable))
        eventually(lambda: not isinstance(check(), Exception))


def test_a_withdrawn_key_is_dropped_unasked(issuer):
    with checking(issuer, refresh_seconds=0.05, refetch_seconds=3600) as check:
        old = issuer.key
        issuer.rotate(issuer.key_id)
        eventually(lambda: isinstance(check(key=old), Unauthenticated))


@pytest.mark.parametrize("fault", OUTAGES[:2], ids=str)
def test_without_keys_the_answer_is_503(issuer, tmp_path, fault):
    with issuer.failing(fault), serving(tmp_path, oidc=issuer.oidc) as site:
        refusal = site.http.get("/v1/collections", headers=issuer.token())
        assert problem(refusal, 503)["code"] == "issuer_unavailable"
        assert refusal.headers["retry-after"]
        ok(site.http.get("/v1/collections"))


@pytest.mark.parametrize(
    ("name", "claims", "role"),
    [
        ("scope", {"scope": "openid kb.write"}, "write"),
        ("scp", {"scp": "openid kb.write"}, "write"),
        ("scp", {"scp": ["openid", "kb.write"]}, "write"),
        ("roles", {"roles": "not kb.write"}, "search"),
        ("access.kb.example.roles", {"access": {"kb.example": {"roles": ["kb.write"]}}}, "write"),
        ("a.b.c", {"a": {"b": {}}, "a.b": {"c": "kb.write"}}, "write"),
        (
            "https://kb.example/app.roles",
            {"https://kb.example/app": {"roles": "kb.write"}},
            "write",
        ),
    ],
)
def test_a_role_is_found_in_scopes_and_under_names_with_dots(issuer, name, claims, role):
    with checking(issuer, role_claim=name, roles={"kb.write": "write"}) as check:
        assert check(**claims).role == role


def test_an_outer_claim_with_dots_may_not_be_held_elsewhere(issuer):
    with checking(issuer, principals={"kb.example.groups": "group:"}) as check:
        assert check(_claim_names={"kb.example": "src1"}).code == "token_incomplete"
