"""Finds the documents whose files have moved within their source."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from twinrank.domain.access import Access
from twinrank.ingest.manifest import Load, Notes
from twinrank.ingest.relatives import FingerprintIndex
from twinrank.ingest.writes import Writer
from twinrank.store import documents, sources, statements
from twinrank.store.sources import Origin
from twinrank.text.fingerprints import Fingerprint, Overlap, base_name, fingerprint


class NewText(NamedTuple):
    origin: Origin
    document_id: str
    fingerprint: Fingerprint
    rule: Access


def remove_moved(writer: Writer, load: Load, texts: Iterable[NewText], notes: Notes) -> None:
    """A file that has moved leaves no copy at its old place, whether or not this is a sync."""
    if not (held := sources.documents_of(*writer.where, load.source, load.gone)):
        return
    left = documents.load(*writer.where, list(held))
    old = {key: fingerprint(each.document.text) for key, each in left.items()}
    index, by_name = FingerprintIndex(old.items()), defaultdict(set)
    for key in old:
        by_name[base_name(key)].add(key)
    moved: dict[str, tuple[Origin, str]] = {}
    narrowed: dict[str, tuple[Origin, str, Access]] = {}
    for origin, key, new, rule in texts:
        same_named = by_name[base_name(key)]
        for other in index.near(new) | same_named:
            overlap = Overlap.of(new, old[other])
            if overlap.is_copy or (other in same_named and overlap.may_be_version):
                moved[other] = origin, key
            elif rule.is_restricted and (other in same_named or overlap.may_be_version):
                narrowed[other] = origin, key, rule
    for other, statement in statements.find(*writer.where, moved).items():
        if patch := statement.patch_in(left[other].document):
            writer.amend(moved[other][1], patch)
    for other in writer.delete(list(moved)):
        origin, key = moved[other]
        notes.add(origin, "removed", other, f"its file has moved, and is now {key}")
    changes = []
    for other, (origin, key, rule) in narrowed.items():
        if other not in moved and not left[other].document.is_restricted:
            changes.append((left[other], rule))
            notes.add_rule(origin, other, rule, f"its file may have become {key}")
    writer.set_rules(changes)
    emptied = {each.file for each in held.values()}
    emptied -= {each.file for key, each in held.items() if key not in moved}
    sources.forget(*writer.where, load.source, emptied)
