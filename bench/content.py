"""Loading real files, and auditing content with faults planted in it."""

import csv
import json
import random
import re
import shutil
from pathlib import Path

from bench import servers
from bench.lab import Lab, main, table
from bench.timing import seconds, timed
from twinrank.client import Document
from twinrank.domain.audit import AuditRequest
from twinrank.text.markup import plain_text

_PLANTED = 50
_FIGURE = re.compile(
    r"(?<![\w.,])\d{1,4}(?= (?:seconds|minutes|hours|days|percent|[KMG]B|bytes|characters)\b)"
)
_AFFIRMED = re.compile(r"\b(?:is|are|can|will)(?= (?!not)[a-z]+ )")


def ingest(lab: Lab, folder: Path, collection: str) -> tuple[float, dict[str, int]]:
    arguments = "ingest", folder, "-c", collection, "--sync", "--json"
    return timed(lambda: json.loads(servers.command(lab.http, *arguments)))


def real_files(lab: Lab) -> None:
    folder = lab.work / "real-files"
    shutil.copytree(
        lab.data / "real-files",
        folder,
        dirs_exist_ok=True,
        ignore=shutil.ignore_patterns("MANIFEST*", "SOURCE*"),
    )
    took, _ = ingest(lab, folder, "real-files")
    texts = [" ".join(f"{d.title} {d.text}".split()) for d in lab.client.documents("real-files")]
    with (lab.data / "real-files/MANIFEST.tsv").open(encoding="utf-8") as manifest:
        phrases = [row["phrase"] for row in csv.DictReader(manifest, delimiter="\t")]

    def is_found(phrase: str) -> bool:
        hits = lab.client.search("real-files", phrase).results
        return any(phrase in " ".join(f"{hit.title} {hit.text}".split()) for hit in hits)

    read = sum(any(phrase in text for text in texts) for phrase in phrases)
    table(
        "Real files",
        ["files", "phrase read", "phrase in the top 5", "seconds"],
        [[len(phrases), read, sum(map(is_found, phrases)), took]],
    )


def sync(lab: Lab) -> None:
    folder = lab.work / "ms-support-kb"
    shutil.copytree(
        lab.data / "ms-support-kb/raw", folder, dirs_exist_ok=True, copy_function=shutil.copyfile
    )
    runs = {name: ingest(lab, folder, "ms-support-kb") for name in ("first", "second")}
    edited = max(folder.rglob("*.md"), key=lambda path: path.stat().st_size)
    edited.write_text(
        edited.read_text("utf-8").replace("This article", "This very article", 1), "utf-8"
    )
    runs["one paragraph of the longest edited"] = ingest(lab, folder, "ms-support-kb")
    columns = "documents", "created", "updated"
    rows = (
        [name, took, *(summary[each] for each in columns)] for name, (took, summary) in runs.items()
    )
    table("Syncing ms-support-kb", ["", "seconds", *columns], rows)


def near_duplicate(original: Document, rng: random.Random) -> Document:
    """With one word in forty dropped, and an opening of its own."""
    kept = (word for word in original.text.split(" ") if rng.random() > 1 / 40)
    return Document(
        id=f"copy/{original.id}", title=original.title, text="Updated article.\n\n" + " ".join(kept)
    )


def contradiction(original: Document, pattern: re.Pattern[str]) -> Document | None:
    """A short article with one of the original's sentences, a figure or verb in it changed."""
    prose = re.sub(r"```.*?```", "", original.text, flags=re.DOTALL)
    lines = (plain_text(line) for line in prose.splitlines() if line[:1].isupper())
    for sentence in (each for line in lines for each in re.split(r"(?<=\.) ", line)):
        if pattern.search(sentence) and sentence.endswith(".") and len(sentence.split()) > 8:
            changed = pattern.sub(
                lambda m: str(int(m[0]) * 2 + 1) if m[0].isdigit() else f"{m[0]} not", sentence, 1
            )
            text = f"Customers often ask about this. {changed} Contact us to learn more."
            return Document(id=f"rival/{original.id}", title=f"FAQ: {original.title}", text=text)
    return None


def audit(lab: Lab) -> None:
    rng = random.Random(0)
    articles = lab.dataset(lab.load("ms-codes")).documents()
    rng.shuffle(articles)
    copies = [near_duplicate(each, rng) for each in articles[:_PLANTED]]
    figures = list(filter(None, (contradiction(each, _FIGURE) for each in articles[_PLANTED:])))[
        :35
    ]
    used = {each.id for each in figures}
    denials = (contradiction(each, _AFFIRMED) for each in articles[_PLANTED:])
    rivals = [*figures, *(each for each in denials if each and each.id not in used)][:_PLANTED]
    lab.client.upsert("ms-codes", copies + rivals)
    try:
        took, report = timed(lambda: lab.client.audit("ms-codes", AuditRequest()))
    finally:
        for each in copies + rivals:
            lab.client.delete_document("ms-codes", each.id)

    def found(kind: str, planted: list[Document]) -> str:
        groups = [{e.document_id for e in f.evidence} for f in report.findings if f.kind == kind]
        hits = sum(any({d.id, d.id.partition("/")[2]} <= ids for ids in groups) for d in planted)
        return f"{hits} of {len(planted)}"

    header = ["near-duplicates found", "contradictions found", "seconds"]
    table("Audit", header, [[found("duplicate", copies), found("contradiction", rivals), took]])


def audit_growth(lab: Lab) -> None:
    def row(name: str) -> list[object]:
        size = sum(len(each.text) for each in lab.client.documents(name)) / 1e6
        took = seconds(lambda: lab.client.audit(name, AuditRequest()))
        return [name, size, took, took / size]

    names = "ms-codes", "aws-docs", "open"
    have = {each.name for each in lab.client.collections()}
    table("Audit time", ["", "MB", "seconds", "seconds a MB"], (row(n) for n in names if n in have))


if __name__ == "__main__":
    main(__doc__, [real_files, sync, audit, audit_growth])
