import json

from tests.support import doc, ok

POLICY = "You can return any unused item within {} of its delivery for a full refund."
GUIDE = " ".join(f"Step {n} is to turn dial number {n * 7} slowly." for n in range(12))


def audit(kb, **request):
    job = kb.site.finished(ok(kb.http.post(f"{kb.path}/audits", json=request), 202))
    return [
        (f["kind"], *sorted(e["document_id"] or e["text"] for e in f["evidence"]))
        for f in job["result"]["findings"]
    ]


def test_duplicates_but_not_variants(site):
    kb = site.collection(
        doc("a", GUIDE, {"plan_tier": ["free"], "team": "x"}),
        doc("copy", f"{GUIDE} Thank you.", {"plan_tier": ["free"], "team": "y"}),
        doc("for-pro", GUIDE, {"plan_tier": "pro"}),
    )
    assert audit(kb) == [("duplicate", "a", "copy")]
    assert audit(kb, audience_fields=["team"]) == []


def test_contradictions_but_not_variants_or_equal_periods(site):
    british = {"locale": "en-GB"}
    kb = site.collection(
        doc("a", f"Our store policy. {POLICY.format('30 days')}", british),
        doc(
            "b",
            "Unused items can be returned within two weeks of delivery for a full refund.",
            british,
        ),
        doc(
            "c", f"Questions on gifts and vouchers follow here. {POLICY.format('14 days')}", british
        ),
        doc(
            "us",
            f"Shopping from abroad is simple too. {POLICY.format('60 days')}",
            {"locale": "en-US"},
        ),
        doc("d", "Gift cards can be exchanged for cash in our shops."),
        doc("e", "A note on vouchers. Gift cards can't be exchanged for cash in our shops."),
        doc("f", "Express delivery to the islands costs $12.50 per parcel."),
        doc("g", "Shipping is quick. Express delivery to the islands costs $15 per parcel."),
    )
    pairs = sorted("".join(ids) for kind, *ids in audit(kb) if kind == "contradiction")
    assert pairs == ["ab", "ac", "de", "fg"]


def test_badly_shaped_and_aged_articles(site):
    table = "| Zone | Price |\n|---|---|\n" + "".join(f"| zone {n} | {n} |\n" for n in range(400))
    kb = site.collection(
        doc("wall", "and so the story goes on " * 100),
        doc("table", table),
        doc("image", "# Set-up\n\n![a screenshot of the steps](steps.png)"),
        doc("blank", ""),
        doc("pointer", "See above."),
        doc("old", "Fax us.", {"updated": "2001-01-01"}),
        doc("over", "Winter sale", valid_until="2020-01-01"),
        doc("fine", "Refunds take five days."),
    )
    assert {document: kind for kind, document in audit(kb)} == {
        "wall": "wall_of_text",
        "table": "giant_table",
        "image": "empty",
        "blank": "empty",
        "pointer": "fragment",
        "old": "stale",
        "over": "expired",
    }


def test_unanswered_questions_by_topic_from_labels_and_the_trail(site, monkeypatch):
    kb = site.collection(doc("a", "Refunds take five days."))
    monkeypatch.setattr(site.service.settings, "search_trail", "queries")
    for query in ("can I pay with bitcoin", "how long do refunds take", "how do penguins sleep"):
        kb.search(query)
    labelled = [{"id": "q", "query": "do you accept bitcoin payments", "relevant": []}]
    assert audit(kb, questions=labelled) == [
        ("unanswered", "can I pay with bitcoin", "do you accept bitcoin payments"),
        ("unanswered", "how do penguins sleep"),
    ]


def test_small_talk_and_asking_for_a_person_are_not_gaps(site, monkeypatch):
    kb = site.collection(doc("a", "Refunds take five days."))
    monkeypatch.setattr(site.service.settings, "search_trail", "queries")
    for query in ("hello", "I want to talk to a human", "how do penguins sleep"):
        kb.search(query)
    labelled = [{"id": "q", "query": "thank you", "relevant": []}]
    assert audit(kb, questions=labelled) == [("unanswered", "how do penguins sleep")]


def test_the_command_and_its_report(site, demo, cli, tmp_path):
    assert (
        not {"duplicate", "contradiction"}
        & json.loads(cli("audit", "-c", "demo", "--json").out)["counts"].keys()
    )
    kb = site.collection(doc("<i>", "See above. <script>alert(1)</script>", title="<b>"))
    assert "1. fragment" in cli("audit", "-c", kb.name, "--html", tmp_path / "a.html").out
    assert not [
        tag for tag in ("<script", "<b>", "<i>") if tag in (tmp_path / "a.html").read_text()
    ]


def test_documents_that_are_not_meant_for_their_readers(site):
    staff = {"allow": ["staff"]}
    exposed = [
        doc("draft", "Prices rise in May.", {"draft": True}),
        doc("private", "The override code is 4711.", {"allowed_roles": ["staff"]}),
        doc("lapsed", "The winter sale is on.", {"validUntil": "2020-01-01"}),
        doc("toml", "+++\ndraft = true\n+++\nA new plan is coming."),
        doc("json", '{"access": {"allow": ["staff"]}}\n\nPay bands are listed here.'),
        doc("html", r"\--- title: Pay access: allow: \[staff\] --- Bonuses are paid yearly."),
        doc("comment", "Ask for a refund. <!-- Never offer one. -->"),
        doc("_drafts/a", "We are moving office."),
        doc("picture", r"Open the menu and choose Save to keep it. ![C:\Users\ann\a.png](image)"),
    ]
    kb = site.collection(
        *exposed,
        doc("fine", "Write `<!-- x -->` for a comment.", {"status": "published"}),
        doc("restricted", "Escalate by phone.", {"private": True}, access=staff),
        doc("over", "Summer sale", {"expiryDate": "2020-01-01"}, valid_until="2020-01-01"),
    )
    findings = audit(kb)
    assert sorted(findings[: len(exposed)]) == sorted(("not_for_readers", d["id"]) for d in exposed)
    assert findings[len(exposed) :] == [("expired", "over")]
