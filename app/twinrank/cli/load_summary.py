"""What `twinrank ingest` says that it did, or would do."""

from collections import Counter
from typing import Any, get_args

from twinrank.cli.output import complain, say
from twinrank.client.loading import Plan
from twinrank.domain.files import Note, NoteKind, PruneResult

_NOTES_SHOWN = 20
_VERBS = {
    "replaced": "Replaced",
    "removed": "Removed",
    "withheld": "Left out",
    "inherited": "Restricted",
    "hidden": "Hid",
    "opened": "Opened",
}


def summarise(
    plans: list[Plan], pruned: list[PruneResult], sources: list[str], settings_notes: list[Note]
) -> dict[str, Any]:
    counts = sum((plan.counts for plan in plans), Counter[str]())
    documents = counts["created"] + counts["updated"] + counts["unchanged"]
    sent = [(file.name, file.name in plan.known) for plan in plans for file in plan.to_send]
    outcomes = [outcome for plan in plans for outcome in plan.outcomes]
    notes = {
        kind: [
            {"document": note.document, "file": outcome.file, "cause": note.detail}
            for outcome in outcomes
            for note in outcome.notes
            if note.kind == kind
        ]
        for kind in get_args(NoteKind)
    }
    for note in settings_notes:
        notes[note.kind].append({"document": note.document, "cause": note.detail})
    deleted = [each for result in pruned if result.deleted for each in result.documents]
    notes["removed"] += [
        {"document": each, "cause": "the source no longer has it"} for each in deleted
    ]
    return {
        "documents": documents,
        "open": documents - counts["restricted"],
        **{
            name: counts[name]
            for name in ("restricted", "created", "updated", "unchanged", "passages")
        },
        "deleted": len(notes["removed"]),
        **notes,
        "still_withheld": counts["withheld"],
        "omitted": {outcome.file: outcome.omitted for outcome in outcomes if outcome.omitted},
        "sources": sources,
        "stale": [each for result in pruned if not result.deleted for each in result.documents],
        "held_back": [
            f"{result.held_back}{'; confirm with --yes' if result.confirmable else ''}"
            for result in pruned
            if result.held_back
        ],
        "new_files": [name for name, is_known in sent if not is_known],
        "changed_files": [name for name, is_known in sent if is_known],
        "skipped": sum(plan.folder.skipped for plan in plans),
        "refused": [
            {"file": name, "cause": cause}
            for plan in plans
            for name, cause in plan.folder.failures.items()
        ],
    }


def print_plan(summary: dict[str, Any]) -> None:
    for line in summary["sources"]:
        say(line)
    for verb, key in (("add", "new_files"), ("update", "changed_files"), ("delete", "stale")):
        for name in summary[key]:
            say(f"would {verb} {name}")
    say(f"{summary['unchanged']:,} documents are unchanged.")
    _print_problems(summary)


def print_outcome(summary: dict[str, Any]) -> None:
    for line in summary["sources"]:
        say(line)
    for kind, verb in _VERBS.items():
        for note in summary[kind][:_NOTES_SHOWN]:
            say("{} {document}: {cause}.".format(verb, **note))
        if (more := len(summary[kind]) - _NOTES_SHOWN) > 0:
            say(f"{verb} {more:,} more; --json lists them all.")
    omitted = Counter(kind for kinds in summary["omitted"].values() for kind in kinds)
    for kind, files in sorted(omitted.items()):
        say(f"Left out the {kind} of {files:,} {'file' if files == 1 else 'files'}.")
    if summary["still_withheld"]:
        say(f"Still left out, as not meant for readers: {summary['still_withheld']:,}.")
    say(
        "{documents:,} documents: {open:,} open, {restricted:,} restricted ({created:,} new, "
        "{updated:,} updated, {unchanged:,} unchanged, {deleted:,} deleted)".format(**summary)
    )
    _print_problems(summary)


def _print_problems(summary: dict[str, Any]) -> None:
    if summary["skipped"]:
        say(f"Skipped {summary['skipped']:,} files of other kinds.")
    for refusal in summary["refused"]:
        complain("{file}: {cause}".format(**refusal))
    for reason in summary["held_back"]:
        complain(f"nothing is deleted: {reason}")
