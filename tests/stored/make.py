"""Writes a release's fixture: a data dir, a backup, an export, and what that release answered.

Run it once, from a checkout of the release, so that the release's own code does the writing:

    PYTHONPATH=app:. python path/to/make.py FOLDER
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import ROOT, bearer, doc, ok, serving

FILES = {
    "returns.md": "---\nlocale: en\ndays: 30\n---\n# Returns\n\nSend it back within 30 days.",
    "returns.de.md": "---\nlocale: de\ntranslation_of: returns\n---\n# Rückgabe\n\nIn 30 Tagen.",
    "internal/limits.md": "# Refund limits\n\nAgents may refund up to 500 euros.",
    "faq.csv": "question,answer\nDo you ship abroad?,Yes to 40 countries.\nIs it free?,Over €50.\n",
}
KEYS = {
    "staff": {"role": "search", "collections": ["kb"], "principals": ["staff"]},
    "pro": {"role": "search", "collections": ["kb"], "filter": {"plan": "pro"}},
    "bot": {
        "role": "search",
        "collections": ["*"],
        "delegate": ["user:*"],
        "rate_limit": "600/minute",
        "expires_at": "2999-01-01T00:00:00Z",
    },
    "reviewer": {"role": "reviewer", "collections": ["kb"]},
    "ahead": {"role": "write", "collections": ["later"]},
    "old tenant": {"role": "reviewer", "collections": ["reused"]},
    "both": {"role": "search", "collections": ["kb", "reused"]},
    "rebuilder": {"role": "admin", "collections": ["rebuilt"]},
    "remover": {"role": "admin", "collections": ["removed"]},
}
QUESTIONS = [
    {"id": "q1", "query": "send it back", "relevant": ["returns"], "answer": "within 30 days"},
    {"id": "q2", "query": "penguins", "relevant": [], "tags": ["none"], "group": "birds"},
    {
        "id": "q3",
        "query": "and the limit?",
        "history": ["refunds"],
        "principals": ["staff"],
        "locales": ["en"],
        "relevant": {"internal/limits": 2},
    },
]


def twinrank(*arguments):
    subprocess.run([sys.executable, "-m", "twinrank", *arguments], check=True)


def fill(site):
    """Returns the keys' secrets, and the ids of the jobs."""
    secrets = {}

    def make_key(name, grant):
        secrets[name] = ok(site.http.post("/v1/keys", json=grant | {"name": name}), 201)["key"]

    for name, grant in KEYS.items():
        make_key(name, grant)
    kb = site.collection(
        doc("refunds", "Refunds take five days.", {"plan": "pro", "n": 1.5}, url="https://a.test"),
        doc("override", "Refund override", access={"require": ["staff"], "deny": ["user:8"]}),
        doc("gone", "Deleted later"),
        name="kb",
        profile="fast",
    )
    kb.delete("gone")
    rule = 'internal={"allow": ["staff"]}'
    twinrank("ingest", "help", "-c", "kb", "--sync", "--source", "help", "--folder-access", rule)
    kb.patch("override", metadata={"desk": 2}, access={"allow": ["staff"], "deny": ["user:8"]})
    ok(site.http.post(f"{kb.path}/labels/default", json={"questions": QUESTIONS}))
    pro = bearer(secrets["pro"])
    reply = kb.search("refund", pro)
    for helpful in (True, False):
        offer = {"search_id": reply["search_id"], "query": "refund", "helpful": helpful}
        offer["passage_id"] = reply["results"][0]["passage_id"]
        ok(site.http.post(f"{kb.path}/feedback", json=offer, headers=pro))
    evaluation = ok(site.http.post(f"{kb.path}/evaluations", json={"questions": QUESTIONS}), 202)
    assert site.finished(evaluation)["status"] == "succeeded"

    old = site.collection(doc("old-secret", "Old", access={"allow": ["a"]}), name="reused")
    ok(site.http.delete(old.path), 204)
    make_key("new tenant", KEYS["old tenant"])
    site.collection(name="reused", default_access={"allow": ["b"]})
    for name, key in (("rebuilt", "rebuilder"), ("removed", "remover")):
        ok(site.http.delete(site.collection(name=name).path, headers=bearer(secrets[key])), 204)
    ok(site.http.put("/v1/collections/rebuilt", headers=bearer(secrets["rebuilder"])))

    site.service.jobs.close()
    queued = kb.enqueue(doc("queued", "A refund that waits in the queue"))
    kb.patch("queued", access={"allow": ["staff"]})
    return secrets, {"finished": evaluation["id"], "queued": queued["id"]}


def answers(site, secrets, jobs):
    kb = "/v1/collections/kb"
    searches = [
        {"key": key, "request": {"query": "refund", "limit": 50, "mode": mode}}
        for key in ("staff", "pro", "bot")
        for mode in ("sparse", "dense", "hybrid")
    ]
    for each in searches:
        headers = bearer(secrets[each["key"]])
        hits = ok(site.http.post(f"{kb}/search", json=each["request"], headers=headers))["results"]
        each["passages"] = sorted([h["passage_id"], h["document_id"], h["text"]] for h in hits)
    routes = [
        *("/v1/collections", "/v1/keys", "/v1/profiles", "/v1/trail?limit=1000"),
        *(f"{kb}/{each}" for each in ("documents", "labels", "labels/default", "feedback")),
        f"{kb}/files?source=help",
        *(f"/v1/jobs/{each}" for each in jobs.values()),
    ]
    replies = {route: ok(site.http.get(route)) for route in routes}
    return {"secrets": secrets, "jobs": jobs, "searches": searches, "replies": replies}


def main(target):
    for name, text in FILES.items():
        Path("help", name).parent.mkdir(parents=True, exist_ok=True)
        Path("help", name).write_text(text, "utf-8")
    shutil.copytree(ROOT / "config", "config")
    change = ("fast", "rerank.enabled=false", "--reason", "Speed")
    twinrank("profile", "set", *change, "--owner", "ana", "--author", "ana")
    with serving(Path("data"), config_dir=Path("config"), search_trail="queries") as site:
        expected = answers(site, *fill(site))
        twinrank("backup", "twinrank.backup")
        twinrank("export", "-c", "kb", "export.jsonl")
    Path("expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    left_out = shutil.ignore_patterns("admin.key", "server.*", "*.lock")
    shutil.copytree(".", target, ignore=left_out, dirs_exist_ok=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(folder)
