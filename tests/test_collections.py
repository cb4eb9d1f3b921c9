import re
from pathlib import Path

from tests.support import doc, eventually, ok, problem, serving
from twinrank.engine.local import engine


def test_repeating_is_harmless_and_contradicting_is_a_conflict(site):
    kb = site.collection(doc("a", "Kept"), chunking={"max_tokens": 200})
    for same in ({}, {"language": "en", "chunking": {"max_tokens": 200}, "default_access": {}}):
        assert ok(site.http.put(kb.path, json=same))["documents"] == 1
    for other in ({"language": "de"}, {"chunking": {}}, {"default_access": {"allow": []}}):
        assert next(iter(other)) in problem(site.http.put(kb.path, json=other), 409)["detail"]
    problem(site.http.patch(kb.path, json={"language": "de"}), 422)
    problem(site.http.patch(kb.path, json={"profile": "absent"}), 404)


def test_a_deleted_collection_leaves_nothing_to_its_namesake(site):
    kb = site.collection(doc("a", "Old secret"))
    assert kb.name in [each["name"] for each in ok(site.http.get("/v1/collections"))["collections"]]
    ok(site.http.delete(kb.path), 204)
    for response in (kb.ask("secret"), kb.post(doc("a", "x")), site.http.get(kb.at("a"))):
        assert problem(response, 404)["code"] == "collection_not_found"
    assert site.collection(name=kb.name).ids("secret") == []


def test_a_name_cannot_be_a_path(site):
    problem(site.http.put("/v1/collections/%2E%2E", json={}), 422)


def test_a_model_that_cannot_be_loaded_is_refused(site, tmp_path):
    response = site.http.put("/v1/collections/x", json={"embedding_model": str(tmp_path)})
    assert "embedding_model" in problem(response, 422)["detail"]
    problem(site.http.get("/v1/collections/x"), 404)


def test_little_used_collections_are_closed_and_still_answer(tmp_path, monkeypatch):
    def open_indexes():
        mapped = re.findall(rf"{tmp_path}/indexes/(\w+)", Path("/proc/self/maps").read_text())
        return len(set(mapped))

    monkeypatch.setattr(engine, "OPEN_SMALL_INDEXES", 2)
    with serving(tmp_path) as site:
        articles = [(doc(f"a{n}", "Coupon"), doc("b", "Coupon")) for n in range(6)]
        everything = [site.collection(*each) for each in articles]
        eventually(lambda: open_indexes() == 2)
        everything[0].patch("b", access={"allow": []})
        found = [sorted(kb.ids("coupon", rerank=False)) for kb in everything]
        assert found == [["a0"], *([f"a{n}", "b"] for n in range(1, 6))]
        eventually(lambda: open_indexes() == 2)
