from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import doc, ok, problem

STAFF = {"allow": ["staff"]}


def counts(result):
    return result["created"], result["updated"], result["unchanged"]


def test_an_upsert_counts_what_it_did(site):
    kb = site.collection()
    assert counts(kb.put(doc("a", "One", {"flag": 1}), doc("b", "Two"))) == (2, 0, 0)
    result = kb.put(doc("a", "One", {"flag": True}), doc("b", "Two"), doc("c", " "))
    assert (*counts(result), result["passages"]) == (1, 1, 1, 2)
    described = ok(site.http.get(kb.path))
    assert (described["documents"], described["passages"]) == (3, 2)


@pytest.mark.parametrize("id", ["kb/a/b", "..", "a b?c#d%2F", "línea\nnueva", "/", "2026-01-02"])
def test_any_text_is_an_id(site, id):
    kb = site.collection(doc(id, "Returns"))
    assert kb.get(id)["id"] == id
    assert kb.ids("returns", filter={"$document_id": id}) == [id]
    kb.delete(id)
    assert kb.ids("returns") == []
    problem(site.http.delete(kb.at(id)), 404)


def test_an_integer_id_is_its_digits(site):
    kb = site.collection(doc(42, "Returns"))
    assert kb.ids("returns", filter={"$document_id": 42}) == ["42"]


def test_listing_pages_through_everything(site):
    kb = site.collection(*(doc(f"é{n}", "Same", access=STAFF) for n in range(7)))
    seen, cursor = [], ""
    while cursor is not None:
        page = ok(site.http.get(f"{kb.path}/documents", params={"limit": 3, "cursor": cursor}))
        seen.append([document["id"] for document in page["documents"]])
        cursor = page["next_cursor"]
    assert seen == [["é0", "é1", "é2"], ["é3", "é4", "é5"], ["é6"]]
    problem(site.http.get(f"{kb.path}/documents", params={"cursor": "?"}), 422)


def test_a_patch_merges_by_key_and_embeds_nothing(site, tap):
    kb = site.collection(doc("a", "Text", {"x": 1, "y": 2}, url="https://a.example", access=STAFF))
    [before] = kb.search("text", principals=["staff"])["results"]
    tap.texts.clear()
    patched = kb.patch("a", metadata={"y": None, "z": 3}, access={"deny": ["bob"]})
    assert patched["metadata"] == {"x": 1, "z": 3}
    assert patched["access"] == {"allow": ["staff"], "deny": ["bob"]}
    assert patched["url"] == "https://a.example"
    assert kb.patch("a", url=None, access={}) == patched | {"url": None} == kb.get("a")
    [after] = kb.search("text", principals=["staff"], filter={"z": 3})["results"]
    assert after["passage_id"] == before["passage_id"]
    assert tap.texts == []


def test_an_edit_embeds_only_the_passage_that_changed(site, tap):
    sections = [f"## Part {n}\n\n" + f"Sentence about topic {n}. " * 50 for n in range(4)]
    kb = site.collection(doc("a", "\n\n".join(sections)))
    before = {hit["passage_id"] for hit in kb.search("topic", limit=10)["results"]}
    tap.texts.clear()
    sections[1] += "One more thing."
    kb.put(doc("a", "\n\n".join(sections)))
    after = {hit["passage_id"] for hit in kb.search("topic", limit=10)["results"]}
    assert (len(tap.texts), len(before), len(before & after)) == (1, 4, 3)


def test_access_is_kept_unless_it_is_replaced(site):
    kb = site.collection(doc("a", "Secret"), default_access=STAFF)
    ok(site.http.patch(kb.path, json={"default_access": {}}))
    for again in (doc("a", "Secret two"), doc("a", "Secret three", access=None)):
        kb.put(again)
        assert kb.ids("secret") == []
        assert kb.ids("secret", principals=["staff"]) == ["a"]
    kb.put(doc("a", "Secret", access={}))
    assert kb.ids("secret") == ["a"]


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"acess": STAFF}, "acess"),
        ({"access": {"alow": ["x"]}}, "alow"),
        ({"access": {"allow": None}}, "allow"),
        ({"access": {"deny": [f"p{n}" for n in range(1025)]}}, "1024"),
        ({"id": "good"}, "appears 2 times"),
        ({"id": ""}, "id"),
        ({"id": True}, "id"),
        ({"id": "é" * 257}, "512"),
        ({"text": "x" * (2 * 2**20 + 1)}, "text"),
        ({"text": "a\0b"}, "NUL"),
        ({"title": "x" * 1025}, "title"),
        ({"metadata": {"a": "x" * 16384}}, "16,384"),
        ({"metadata": {f"f{n}": n for n in range(129)}}, "128"),
        ({"metadata": {"a": {"b": {"c": {"d": {"e": 1}}}}}}, "4 deep"),
        ({"metadata": {"a": 10**400}}, "finite"),
    ],
)
def test_one_bad_document_refuses_the_batch(site, fields, named):
    kb = site.collection()
    assert (
        named in problem(kb.post(doc("good", "Fine"), doc("bad", "Text") | fields), 422)["detail"]
    )
    assert ok(site.http.get(kb.path))["documents"] == 0


def test_a_queued_upsert_becomes_searchable(site):
    kb = site.collection()
    job = site.finished(kb.enqueue(doc("a", "Queued text")))
    assert (job["status"], job["progress"], job["result"]["created"]) == ("succeeded", 1, 1)
    assert kb.ids("queued") == ["a"]
    problem(site.http.delete(f"/v1/jobs/{job['id']}"), 409)


def test_a_failed_job_says_so(site, tap):
    tap.failure = RuntimeError("out of memory")
    job = site.finished(site.collection().enqueue(doc("a", "Never embedded")))
    assert (job["status"], job["error"]["code"]) == ("failed", "job_failed")


def test_a_cancelled_job_changes_nothing(site, tap):
    kb = site.collection()
    with tap.held():
        running, queued = kb.enqueue(doc("a", "First")), kb.enqueue(doc("b", "Second"))
        assert tap.reached.wait(10)
        for job in (running, queued):
            assert ok(site.http.delete(f"/v1/jobs/{job['id']}"))["status"] == "cancelled"
    site.finished(kb.enqueue(doc("c", "Third")))
    assert kb.ids("first second third") == ["c"]


@pytest.mark.parametrize("wait", [True, False])
def test_a_slow_upsert_never_undoes_a_later_patch_or_delete(site, tap, wait):
    kb = site.collection(doc("patched", "Old"), doc("deleted", "Old"))
    names = ["patched", "deleted", "new-patched", "new-deleted", "untouched"]
    with ThreadPoolExecutor(1) as pool, tap.held():
        batch = [doc(name, "Fresh text", access={}) for name in names]
        upsert = pool.submit(kb.post, *batch, params={"wait": wait})
        assert tap.reached.wait(10)
        for prefix in ("", "new-"):
            kb.patch(f"{prefix}patched", access=STAFF)
            kb.delete(f"{prefix}deleted")
        assert kb.ids("old") == []
    if not wait:
        site.finished(upsert.result().json())
    assert kb.ids("fresh") == ["untouched"]
    assert sorted(kb.ids("fresh", principals=["staff"])) == ["new-patched", "patched", "untouched"]


def test_upserts_of_one_document_land_in_order(site, tap):
    kb = site.collection(doc("a", "Quick"))
    with ThreadPoolExecutor(1) as pool, tap.held():
        kb.enqueue(doc("a", "Slow", access=STAFF))
        assert tap.reached.wait(10)
        later = pool.submit(kb.put, doc("a", "Quick"))
        with pytest.raises(TimeoutError):
            later.result(timeout=0.3)
    assert (kb.get("a")["text"], kb.get("a")["access"]) == ("Quick", STAFF)
