import json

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
