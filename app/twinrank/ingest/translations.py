"""Passes an original's new rule on to the translations whose files state none."""

from collections.abc import Iterator, Mapping

from twinrank.domain.access import Access
from twinrank.domain.documents import Document
from twinrank.ingest.writes import Writer
from twinrank.store import documents, statements
from twinrank.store.documents import Stored


def following_translations(
    writer: Writer, originals: Mapping[str, Document], before: Mapping[str, Document]
) -> Iterator[tuple[Stored, Access]]:
    """Each stored translation that must change, with its new rule."""
    earlier = {key: before[key].access if key in before else None for key in originals}
    rules = {
        key: each.access
        for key, each in originals.items()
        if each.access and each.is_restricted and each.access != earlier[key]
    }
    stated = statements.find(*writer.where, rules, "translation_of")
    for key, stored in documents.load(*writer.where, list(stated)).items():
        original, current = stored.document.translation_of, stored.document.access
        if original in rules and key != original and stated[key].stated_rule is None:
            rule = rules[original]
            if current not in (earlier[original], stated[key].rule):
                rule = rule.narrowed_by(current)
            if rule != current:
                yield stored, rule
