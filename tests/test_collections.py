from tests.support import doc, ok, problem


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
