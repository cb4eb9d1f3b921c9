"""Faults that other hybrid search products have shipped."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import EVERY_PATH, MODES, doc, problem


def test_a_filter_survives_fusion(site):
    kb = site.collection(
        doc("a", "Reset your password in Settings", {"product": "web"}),
        doc("c", "Reset password, error PW-17", {"product": "mobile"}),
    )
    for path in EVERY_PATH:
        assert kb.ids("reset password PW-17", filter={"product": "web"}, **path) == ["a"]


@pytest.mark.parametrize("source", [{"plan": "gold"}, {"plan": {"$in": []}}, {"$or": []}])
def test_an_empty_match_is_not_no_filter(site, source):
    kb = site.collection(doc("a", "Download an invoice", {"plan": "free"}))
    for path in EVERY_PATH:
        assert kb.ids("invoice", filter=source, **path) == []


def test_nothing_is_cached_across_users(site):
    kb = site.collection(
        doc("a", "Refunds take five days"),
        doc("b", "Refund override code is ZEBRA9", access={"allow": ["staff"]}),
    )
    customer = site.key("search", principals=["customer"])
    for path in EVERY_PATH:
        assert kb.ids("refund override code", principals=["staff"], **path)[0] == "b"
        assert kb.ids("refund override code", customer, **path) == ["a"]
    problem(site.http.get(kb.at("b"), headers=customer), 403)
    hit, _ = kb.search("refund override code", principals=["staff"])["results"]
    assert kb.read(hit["passage_id"], principals=["staff"]).is_success
    assert problem(kb.read(hit["passage_id"], customer), 404) == problem(
        kb.read("0", customer), 404
    )


def test_a_hidden_document_leaves_no_trace(site):
    checklist = doc("a", "Launch checklist")
    secret = doc("b", "Launch date, NJ-2041", {"project": "nightjar"}, access={"allow": ["board"]})
    with_secret, without = site.collection(checklist, secret), site.collection(checklist)
    customer = site.key("search", delegate=["user:*"])

    def reply(kb, query, **fields):
        options = {"max_tokens": 50, "locales": ["en"], "queries": ["date"], "per_document": 1}
        whole = kb.search(query, customer, principals=["user:1"], **options, **fields)
        return {key: whole[key] for key in whole.keys() - {"took_ms", "search_id"}}

    for path in EVERY_PATH:
        for query in ("launch", "launch date NJ-2041", "lanch datte NJ-2042"):
            for source in ({}, {"project": "nightjar"}, {"project": {"$exists": False}}):
                assert reply(with_secret, query, filter=source, **path) == reply(
                    without, query, filter=source, **path
                )
    problem(with_secret.ask("launch", customer, explain=True), 403)


def test_a_failed_update_keeps_the_old_text(site, tap):
    kb = site.collection(doc("a", "Warranty lasts two years"))
    tap.failure = RuntimeError("out of memory")
    problem(kb.post(doc("a", "Warranty lasts one year"), doc("b", "Other")), 503)
    for mode in MODES:
        hits = kb.search("warranty", mode=mode)["results"]
        assert [hit["text"] for hit in hits] == ["Warranty lasts two years"]


def test_first_place_is_not_confidence(site):
    kb = site.collection(doc("a", "Change your billing address"), doc("b", "Export invoices"))
    for rerank in (True, False):
        reply = kb.search("how do penguins sleep", rerank=rerank)
        assert max(hit["score"] for hit in reply["results"]) < 0.2
        assert not reply["answerable"]


@pytest.mark.parametrize("path", EVERY_PATH)
def test_the_threshold_is_on_the_shown_score(demo, path):
    query = "how do I get a refund for a late delivery"
    every = demo.search(query, limit=20, **path)["results"]
    scores = sorted({hit["score"] for hit in every})
    threshold = scores[len(scores) // 2]
    kept = demo.search(query, limit=20, min_score=threshold, **path)["results"]
    assert kept == [hit for hit in every if hit["score"] >= threshold]
    assert 0 < len(kept) < len(every)


def test_a_query_is_never_syntax(site):
    kb = site.collection(
        doc("a", "Upload failed because the disk is full"), doc("b", "Change your avatar")
    )
    queries = ["Upload failed, Reason: {0}", "upload(disk)", '"upload', "-upload & disk"]
    for query in [
        *queries,
        "upload AND",
        "C:\\upload\\*",
        "facts:x upload\0",
        "(" * 500 + "upload",
    ]:
        for mode in ("hybrid", "sparse"):
            assert kb.ids(query, mode=mode)[0] == "a", query
    assert kb.ids("?!", mode="sparse") == []


def test_joined_names_are_found_whole_and_in_parts(site):
    kb = site.collection(
        doc("a", "Open backup_2024-05-01_payroll.csv"), doc("b", r"Set MAX\_RETRY\_COUNT")
    )
    queries = ["payroll", "2024-05-01", "retry", "max_retry_count"]
    assert [kb.ids(query, mode="sparse") for query in queries] == [["a"], ["a"], ["b"], ["b"]]


def test_scripts_without_word_breaks(site):
    kb = site.collection(
        doc("a", "如何重置账户密码"),
        doc("b", "如何申请退款"),
        doc("c", "パスワードを変更する方法"),
        doc("d", "วิธีเปลี่ยนรหัสผ่านของคุณ"),
    )
    queries = ["密码", "退款", "パスワード", "รหัสผ่าน"]
    assert [kb.ids(query, mode="sparse") for query in queries] == [["a"], ["b"], ["c"], ["d"]]


@pytest.mark.parametrize("language", ["en", "fr"])
def test_accents_are_folded(site, language):
    kb = site.collection(doc("a", "Résiliation du contrat", language=language))
    for query in ("resiliation", "RÉSILIATION", "re\u0301siliation"):
        [hit] = kb.search(query, mode="sparse")["results"]
        assert hit["text"] == "Résiliation du contrat"


def test_false_and_zero_are_values(site):
    kb = site.collection(
        doc("a", "Feature", {"beta": True, "tier": 1}),
        doc("b", "Feature", {"beta": False, "tier": 0}),
        doc("c", "Feature"),
    )
    for source in ({"beta": False}, {"tier": 0}):
        [hit] = kb.search("feature", filter=source)["results"]
        assert json.dumps(hit["metadata"]) == '{"beta": false, "tier": 0}'


def test_negation_includes_absence(site):
    statuses = {"a": {"status": "retired"}, "b": {"status": "live"}, "c": {}, "d": {"status": None}}
    kb = site.collection(*(doc(id, "Feature", metadata) for id, metadata in statuses.items()))
    for source in (
        {"status": {"$ne": "retired"}},
        {"status": {"$nin": ["retired"]}},
        {"$not": {"status": "retired"}},
    ):
        for mode in MODES:
            assert sorted(kb.ids("feature", filter=source, mode=mode)) == ["b", "c", "d"]


def test_a_search_during_a_write_sees_one_whole_version(site):
    texts = {1: "Delivery takes two days", 2: "Delivery takes nine days"}
    kb = site.collection(doc("a", texts[1], {"v": 1}))
    done = threading.Event()

    def search(mode):
        seen = set()
        while not done.is_set():
            [hit] = kb.search("delivery", mode=mode, rerank=False)["results"]
            assert hit["text"] == texts[hit["metadata"]["v"]]
            seen.add(hit["text"])
        return seen

    with ThreadPoolExecutor(4) as pool:
        searchers = [pool.submit(search, mode) for mode in (*MODES, "hybrid")]
        try:
            for version in (2, 1) * 6:
                kb.put(doc("a", texts[version], {"v": version}))
                assert kb.search("delivery")["results"][0]["text"] == texts[version]
        finally:
            done.set()
    assert set().union(*(searcher.result() for searcher in searchers)) == set(texts.values())


@pytest.mark.parametrize("path", EVERY_PATH)
def test_one_document_does_not_fill_the_list(site, path):
    long = "\n\n".join(f"## VPN setup {n}\n\n" + "VPN setup is easy. " * 5 for n in range(30))
    kb = site.collection(
        doc("a", long),
        doc("b", "VPN setup on phones"),
        doc("c", "VPN troubleshooting"),
        chunking={"max_tokens": 40},
    )
    shallow = {"retrieval": {"depth": 4}}
    found = kb.ids("VPN setup", limit=3, per_document=1, overrides=shallow, **path)
    assert sorted(found) == ["a", "b", "c"]


@pytest.mark.parametrize("mode", MODES)
def test_pages_do_not_repeat(site, mode):
    kb = site.collection(*(doc(f"p{n}", f"Printer article {n}") for n in range(5)))
    seen, sizes = [], []
    for _ in range(3):
        hits = kb.search("printer", limit=2, exclude=[*seen, "unknown"], mode=mode)["results"]
        seen += [hit["passage_id"] for hit in hits]
        sizes.append(len(hits))
    assert (sizes, len(set(seen))) == ([2, 2, 1], 5)


FIRST_INFERENCES_AT_ONCE = """
import time

import numpy.lib

from twinrank.service import open_models
from twinrank.settings import Settings

# OpenVINO asks for this while it holds a lock; a pause there lets the other workers arrive.
version = numpy.lib.NumpyVersion
numpy.lib.NumpyVersion = lambda text: time.sleep(0.3) or version(text)
settings = Settings(threads=4)
embedder = open_models(settings).embedder(settings.embedding_model)
print(len(embedder.embed_passages(["one of many"] * 16)))
"""


def test_workers_that_begin_together_do_not_deadlock(site):
    line = [sys.executable, "-c", FIRST_INFERENCES_AT_ONCE]
    assert subprocess.check_output(line, timeout=60, text=True) == "16\n"


def test_an_exact_match_is_read_though_the_vectors_prefer_small_talk(site):
    things = "option colour style flavour size kind design look shape type".split()
    chat = [f"{verb} the {thing} you like." for thing in things for verb in ("Pick", "Select")]
    launch = (
        "The new laptop has a faster processor, a longer battery life and studio microphones for "
        "video meetings, and it ships to schools in April with a year of warranty. "
        * 6
        + "Customers can choose from suede or metal finishes."
    )
    kb = site.collection(doc("launch", launch), *(doc(n, text) for n, text in enumerate(chat)))
    assert "launch" in kb.ids("customers can choose from suede or metal")
