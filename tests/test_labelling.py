import json

import pytest

from tests.support import doc, ok, problem


def test_feedback_becomes_a_label_only_when_accepted(site, cli):
    kb = site.collection(doc("a", "Hi. Refunds take five days.", access={"allow": ["user:7"]}))
    bot = site.key("search", principals=["user:7"])
    reply = kb.search("refund", bot)
    offer = {"search_id": reply["search_id"], "query": "refund", "helpful": True}
    offer["passage_id"] = reply["results"][0]["passage_id"]
    # A guess at a passage's id gets the same answer as a real one.
    for change in ({}, {"helpful": False}, {"passage_id": "absent"}):
        assert ok(site.http.post(f"{kb.path}/feedback", json=offer | change, headers=bot)) == {}
    assert ok(site.http.get(f"{kb.path}/labels")) == {"sets": {}}

    absent, unhelpful, helpful = (
        f"{kb.path}/feedback/{each['id']}"
        for each in ok(site.http.get(f"{kb.path}/feedback"))["feedback"]
    )
    for route in (absent, unhelpful):
        problem(site.http.post(f"{route}/accept", json={}), 409)
        ok(site.http.delete(route), 204)
    label = ok(site.http.post(f"{helpful}/accept", json={"set": "bots"}))
    assert (label["answer"], label["principals"]) == ("Refunds take five days.", ["user:7"])
    assert ok(site.http.get(f"{kb.path}/feedback")) == {"feedback": []}
    evaluation = json.loads(cli("eval", "-c", kb.name, "--questions", "bots", "--json").out)
    assert evaluation["questions"][0]["outcome"] == "found"


def test_a_set_is_exported_and_imported_whole(site, demo, cli, tmp_path):
    exported = cli("labels", "export", "-c", "demo", "--set", "examples").out
    (tmp_path / "set.jsonl").write_text(exported)
    kb = site.collection()
    assert (
        "copy"
        in cli("labels", "import", tmp_path / "set.jsonl", "-c", kb.name, "--set", "copy").out
    )
    assert cli("labels", "export", "-c", kb.name, "--set", "copy").out == exported
    assert "neither a file nor" in cli("tune", "-c", kb.name, "--questions", "absent", status=1).err


def test_the_demos_examples_show_each_retriever_failing_alone(cli, demo):
    results = json.loads(cli("eval", "-c", "demo", "--questions", "examples", "--json").out)[
        "questions"
    ]
    for example, failing in zip(results, ("sparse", "sparse", "dense"), strict=False):
        assert example["ranks"][failing] != 1 == example["ranks"]["reranked"]


def stored(kb, name="default"):
    return ok(kb.http.get(f"{kb.path}/labels/{name}"))["questions"]


def test_an_import_replaces_only_what_it_names(site, cli, tmp_path):
    kb = site.collection()

    def load(name, text, status=0):
        (tmp_path / name).write_text(text)
        return cli("labels", "import", tmp_path / name, "-c", kb.name, status=status).err

    load("numbered.csv", "id,query,relevant\nq1,refund,a\n")
    assert "Added 1 questions" in load("first.csv", "query,relevant\nrefund,a\nparcel,b\n")
    assert "Added 0 questions" in load("again.csv", "query,relevant\nparcel,b\nrefund,a\n")
    load("second.jsonl", '{"query": "parcel", "relevant": ["c"]}\n' * 2)
    assert sorted((each["query"], *each["relevant"]) for each in stored(kb)) == [
        ("parcel", "b"),
        ("parcel", "c"),
        ("refund", "a"),
    ]
    [edited] = (each["id"] for each in stored(kb) if "b" in each["relevant"])
    assert f"replaced 1 by id: {edited}" in load("e.csv", f"id,query,relevant\n{edited},parcel,d\n")
    before = stored(kb)
    load("first.csv", "query,relevant\nrefund,a\nparcel,b\n")
    assert "have the id '1'" in load("twice.csv", "id,query,relevant\n1,x,a\n1,y,a\n", status=1)
    assert stored(kb) == before


@pytest.mark.parametrize(
    ("query", "answer"),
    [("how long is the wait for a refund", "Refunds take five days."), ("is the money back", None)],
)
def test_a_label_from_feedback_asks_what_the_bot_asked(site, query, answer):
    text = "Refunds take five days. The office is closed on the public holidays of the country."
    kb = site.collection(doc("a", text, {"plan": "pro", "n": 1}))
    bot = site.key("search", filter={"plan": "pro"})
    asked = {"query": query, "history": ["I sent it back"], "filter": {"n": 1}}
    [hit] = kb.search(headers=bot, **asked)["results"]
    offer = asked | {"search_id": "1", "passage_id": hit["passage_id"], "helpful": True}
    ok(site.http.post(f"{kb.path}/feedback", json=offer, headers=bot))
    [entry] = ok(site.http.get(f"{kb.path}/feedback"))["feedback"]
    label = ok(site.http.post(f"{kb.path}/feedback/{entry['id']}/accept", json={}))
    assert label["filter"] == {"$and": [{"plan": "pro"}, {"n": 1}]}
    assert (label["history"], label["answer"]) == (["I sent it back"], answer)
