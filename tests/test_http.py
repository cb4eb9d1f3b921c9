import re

import httpx2
import pytest

from tests.support import doc, ok, problem, serving
from twinrank import demo as knowledge_base

JSON = {"Content-Type": "application/json"}


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{broken",
        b"\xff\xfe\x00",
        b"[" * 100_000,
        b'{"query": "\\ud800"}',
        b'{"query": "a", "\\ud800": 1}',
        b'{"query": "a", "min_score": NaN}',
        b'{"query": "a", "filter": {"n": Infinity}}',
        b'{"query": "a", "filter": {"\\ud800": 1}}',
        b'{"query": "a", "filter": {"n": {"\\ud800": 1}}}',
        b'{"query": "a", "limit": ' + b"9" * 5000 + b"}",
    ],
    ids=lambda body: repr(body[:40]),
)
def test_a_malformed_body_is_a_problem_not_a_crash(demo, body):
    response = demo.http.post(f"{demo.path}/search", content=body, headers=JSON)
    assert response.status_code in (400, 422)
    problem(response, response.status_code)


@pytest.mark.parametrize(("route", "limit"), [("search", 512 * 1024), ("documents", 16 * 2**20)])
def test_an_oversized_body_is_refused(demo, route, limit):
    body = b" " * (limit + 1)
    for content in (body, iter([body])):
        response = demo.http.post(f"{demo.path}/{route}", content=content, headers=JSON)
        assert f"{limit:,}" in problem(response, 413)["detail"]


def test_unknown_routes_and_methods_are_problems(site):
    problem(site.http.get("/v1/nothing"), 404)
    problem(site.http.put("/v1/keys"), 405)


def test_the_api_page_needs_no_key_and_no_other_host(site):
    page = httpx2.get(f"{site.url}/docs").text
    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(assets) == 3
    for asset in [*assets, "/openapi.json", "/healthz", "/readyz"]:
        assert httpx2.get(site.url + asset).status_code == 200


def test_a_fresh_server_becomes_ready_and_runs_the_openapi_examples(tmp_path):
    with serving(tmp_path) as site:
        ok(site.http.get("/healthz"))
        assert site.http.get("/readyz").headers["retry-after"]
        site.service.warm_up()
        ok(site.http.get("/readyz"))
        articles = [each for each in knowledge_base.documents() if each.id.startswith("store/re")]
        site.collection(*(each.model_dump(mode="json") for each in articles), name="demo")
        document = ok(site.http.get("/openapi.json"))
        ran = 0
        for path, operations in document["paths"].items():
            for method, operation in operations.items():
                in_path = [p for p in operation.get("parameters", []) if p["required"]]
                if method == "delete" or not all("examples" in p for p in in_path):
                    continue
                values = {p["name"]: next(iter(p["examples"].values()))["value"] for p in in_path}
                body = None
                if "application/json" in operation.get("requestBody", {}).get("content", {}):
                    [name] = re.findall(r"schemas/([\w-]+)", str(operation["requestBody"]))
                    body = document["components"]["schemas"][name]["examples"][0]
                elif "requestBody" in operation:
                    continue
                response = site.http.request(
                    method,
                    path.format(**values),
                    json=body,
                    params={k: v for k, v in values.items() if f"{{{k}}}" not in path},
                )
                assert response.is_success, (method, path, response.text)
                ran += 1
        assert ran >= 14


def test_a_request_inherits_no_deadline_from_the_last_on_its_connection(site):
    kb = site.collection()
    # A body this large makes the server pause reading, and resume from within the request.
    kb.search("refund", exclude=["x" * 128] * 1000)
    assert kb.put(doc("a", "Written after a search had ended"))["created"] == 1
