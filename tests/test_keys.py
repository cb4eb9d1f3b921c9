import stat

import pytest

from tests.support import bearer, doc, ok, problem


@pytest.fixture(scope="module")
def kb(site):
    return site.collection(
        doc("open", "Guide"),
        doc("sso", "Guide", access={"require": ["entitlement:sso"], "deny": ["user:banned"]}),
    )


def test_the_admin_key_is_private(site):
    path = site.service.settings.admin_key_file
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert path.read_text() == site.admin_key


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", "Basic abc"])
def test_a_key_is_checked_before_anything_else(site, header):
    response = site.http.post(
        "/v1/collections/absent/search", content="{broken", headers={"Authorization": header}
    )
    problem(response, 401)
    assert response.headers["www-authenticate"] == "Bearer"


def test_a_key_is_shown_once_and_revoked_at_once(site, kb):
    request = {"name": "bot", "role": "search", "collections": [kb.name]}
    key = ok(site.http.post("/v1/keys", json=request), 201)
    assert kb.ids("guide", bearer(key["key"])) == ["open"]
    listing = site.http.get("/v1/keys").text
    assert key["id"] in listing
    assert key["key"] not in listing
    stored = b"".join(path.read_bytes() for path in site.service.settings.data_dir.glob("*.db*"))
    assert key["key"].encode() not in stored
    ok(site.http.delete(f"/v1/keys/{key['id']}"), 204)
    problem(kb.ask("guide", bearer(key["key"])), 401)


def test_fixed_principals_cannot_be_shed_or_widened(site, kb):
    banned = site.key("search", principals=["entitlement:sso", "user:banned"])
    assert kb.ids("guide", banned, principals=["entitlement:sso"]) == ["open"]
    problem(kb.ask("guide", banned, principals=["user:7"]), 403)
    assert "sso" in kb.ids("guide", site.key("write", principals=["entitlement:sso"]))


def test_a_delegate_sends_only_matching_principals(site, kb):
    bot = site.key("search", delegate=["entitlement:*", "team[1]?"])
    assert "sso" in kb.ids("guide", bot, principals=["entitlement:sso", "team[1]?"])
    for other in ("group:admins", "Entitlement:sso", "team1x"):
        problem(kb.ask("guide", bot, principals=[other]), 403)
    problem(kb.ask("guide", site.key("search"), principals=["entitlement:sso"]), 403)


def test_explain_and_overrides_are_for_reviewers(site, kb):
    for fields in ({"explain": True}, {"overrides": {}}):
        problem(kb.ask("guide", site.key("write"), **fields), 403)
        assert kb.ids("guide", site.key("reviewer"), **fields) == ["open"]


def test_no_key_makes_or_sees_one_wider_than_itself(site, kb):
    narrow = site.key("admin", [kb.name])
    for collections in (["*"], [kb.name, "other"]):
        request = {"name": "x", "role": "search", "collections": collections}
        problem(site.http.post("/v1/keys", json=request, headers=narrow), 403)
    wide = ok(site.http.post("/v1/keys", json=request), 201)
    assert wide["id"] not in site.http.get("/v1/keys", headers=narrow).text
    problem(site.http.delete(f"/v1/keys/{wide['id']}", headers=narrow), 404)
    [only] = ok(site.http.get("/v1/collections", headers=narrow))["collections"]
    assert only["name"] == kb.name


def test_a_job_belongs_to_its_collection(site, kb):
    job = site.collection().enqueue(doc("a", "Text"))
    for method in ("GET", "DELETE"):
        outsider = site.key("write", [kb.name])
        problem(site.http.request(method, f"/v1/jobs/{job['id']}", headers=outsider), 404)


@pytest.mark.parametrize(
    "fields",
    [
        {"collections": []},
        {"principals": ["a"], "delegate": ["b"]},
        {"role": "admin", "delegate": ["b"]},
    ],
)
def test_an_unclear_key_is_refused(site, fields):
    request = {"name": "x", "role": "search", "collections": ["*"], **fields}
    problem(site.http.post("/v1/keys", json=request), 422)


def test_a_fixed_filter_cannot_be_widened(site):
    kb = site.collection(
        doc("mine", "Guide", {"tenant": "a"}), doc("theirs", "Guide", {"tenant": "b"})
    )
    key = site.key("write", [kb.name], filter={"tenant": "a"})
    [listed] = ok(site.http.get("/v1/collections", headers=key))["collections"]
    assert listed == ok(site.http.get(kb.path, headers=key))
    assert (listed["documents"], listed["passages"]) == (1, 1)
    for source in ({}, {"$or": [{"tenant": "a"}, {"tenant": "b"}]}):
        assert kb.ids("guide", key, filter=source) == ["mine"]
    [theirs] = kb.search("guide", filter={"tenant": "b"})["results"]
    read = {"passage_id": theirs["passage_id"]}
    problem(site.http.post(f"{kb.path}/passages/read", json=read, headers=key), 404)
    listed = ok(site.http.get(f"{kb.path}/documents", headers=key))["documents"]
    assert [each["id"] for each in listed] == ["mine"]
    for method in ("GET", "PATCH", "DELETE"):
        adopt = {"metadata": {"tenant": "a"}}
        problem(site.http.request(method, kb.at("theirs"), json=adopt, headers=key), 404)
    problem(kb.post(doc("theirs", "Taken", {"tenant": "a"}), headers=key), 403)
    problem(kb.post(doc("new", "Planted", {"tenant": "b"}), headers=key), 403)
    problem(site.http.patch(kb.at("mine"), json={"metadata": {"tenant": "b"}}, headers=key), 403)
    assert ok(kb.post(doc("mine", "Edited", {"tenant": "a"}), headers=key))["updated"] == 1


def test_a_rate_limit_holds_each_key_alone(site, kb):
    limited, other = (site.key("search", rate_limit="2/hour") for _ in range(2))
    assert [kb.ask("guide", limited).status_code for _ in range(2)] == [200, 200]
    refused = kb.ask("guide", limited)
    assert problem(refused, 429)["code"] == "rate_limited"
    assert 3500 < int(refused.headers["retry-after"]) <= 3600
    ok(kb.ask("guide", other))


def test_a_key_cannot_outlive_its_maker(site):
    maker = site.key("admin", expires_at="2100-01-01T00:00:00Z")
    request = {"name": "x", "role": "admin", "collections": ["*"]}
    problem(site.http.post("/v1/keys", json=request, headers=maker), 403)
    ok(
        site.http.post(
            "/v1/keys", json=request | {"expires_at": "2099-01-01T00:00:00Z"}, headers=maker
        ),
        201,
    )
