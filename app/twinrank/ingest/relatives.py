"""Finds the restricted documents that a new one copies, replaces or translates."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

import sqlalchemy as sa

from twinrank.domain.access import Access, narrowest
from twinrank.domain.documents import Document
from twinrank.domain.statements import Statement
from twinrank.store import collections, documents, restrictions, statements
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import Database
from twinrank.store.restrictions import Restriction
from twinrank.text.fingerprints import (
    ENOUGH_HASHES,
    Fingerprint,
    Overlap,
    base_name,
    fingerprint,
    short_hash,
)

_VERSIONS_KEPT = 16
_BACKFILL_PAGE = 500
# An answer such as "Yes" or "Contact support" copies nothing.
_SHORTEST_COPY = 3


def remember(
    connection: sa.Connection, collection: CollectionRecord, written: Sequence[Document]
) -> None:
    """Keep the fingerprints of restricted documents, and drop those of texts that were opened."""
    known = restrictions.find(connection, collection, [each.id for each in written])
    changed = []
    for document in written:
        earlier = known.get(document.id)
        if document.is_restricted:
            changed.append(_restriction(document, earlier.fingerprints if earlier else []))
        elif earlier:
            opened = fingerprint(document.text)
            others = [old for old in earlier.fingerprints if not _is_opened_by(old, opened)]
            changed.append(
                Restriction(
                    document_id=document.id, rule=earlier.rule, fingerprints=others, is_lifted=True
                )
            )
    restrictions.save(
        connection, collection, [each for each in changed if each != known.get(each.document_id)]
    )


def _is_opened_by(old: Fingerprint, opened: Fingerprint) -> bool:
    return not old or Overlap.of(opened, old).is_copy


def _restriction(document: Document, earlier: Sequence[Fingerprint]) -> Restriction:
    versions = dict.fromkeys([*earlier, fingerprint(document.text)])
    return Restriction(
        document_id=document.id,
        rule=document.access or Access(),
        fingerprints=list(versions)[-_VERSIONS_KEPT:],
        title_hash=_title_hash(document),
        base_name=base_name(document.id),
        translation_of=document.translation_of,
    )


def _title_hash(document: Document) -> int | None:
    return short_hash(document.title.casefold()) if document.title else None


def remember_migrated(database: Database) -> None:
    """Fingerprint the restricted documents that a migration has listed."""
    with database.read() as connection:
        records = collections.every(connection)
    for collection in records:
        while True:
            with database.read() as connection:
                ids = restrictions.without_fingerprint(connection, collection, _BACKFILL_PAGE)
            if not ids:
                break
            with database.write() as connection:
                stored = documents.load(connection, collection, ids).values()
                restrictions.forget(connection, collection, ids)
                remember(connection, collection, [each.document for each in stored])


@dataclass(frozen=True)
class Arrival:
    """A document that is being written, with what is known of where it came from."""

    document: Document
    stored: Document | None = None
    """The version that it replaces, if the relatives of that one were looked for already."""
    statement: Statement | None = None
    """`None` for one that a program wrote."""
    is_loose: bool = False
    """Whether its file came without its folder, so that its path tells nothing."""

    @cached_property
    def fingerprint(self) -> Fingerprint:
        return fingerprint(self.document.text)

    @cached_property
    def stored_fingerprint(self) -> Fingerprint:
        return fingerprint(self.stored.text) if self.stored else ()

    @cached_property
    def title_hash(self) -> int | None:
        return _title_hash(self.document)

    @property
    def has_new_text(self) -> bool:
        return self.stored is None or self.stored.text != self.document.text

    @property
    def original(self) -> str | None:
        """What it is a translation of, if that is news."""
        known = self.stored and self.stored.translation_of
        return self.document.translation_of if self.document.translation_of != known else None

    @cached_property
    def name(self) -> str | None:
        """Its base name, if it is a new document that is named after its file."""
        if self.stored or self.statement is None:
            return None
        own = base_name(self.document.id)
        return own if own.partition("#")[0] == base_name(self.statement.file) else None


@dataclass(frozen=True)
class Relative:
    document_id: str
    rule: Access
    statement: Statement | None
    relation: str
    """Such as `a copy of`."""


def inherited_rule(statement: Statement | None, relatives: Iterable[Relative]) -> Access | None:
    return narrowest(
        *(statement.inheriting(r.rule, r.statement) if statement else r.rule for r in relatives)
    )


class FingerprintIndex:
    """The documents whose fingerprints share a hash with another fingerprint."""

    def __init__(self, versions: Iterable[tuple[str, Fingerprint]]) -> None:
        self._holders: dict[int, set[str]] = defaultdict(set)
        for document_id, hashes in versions:
            for each in hashes[:ENOUGH_HASHES]:
                self._holders[each].add(document_id)

    def near(self, hashes: Fingerprint) -> set[str]:
        return set().union(*(self._holders.get(each, ()) for each in hashes))


class Relatives:
    """The restricted documents that may be related to a batch, read in a few queries."""

    def __init__(
        self,
        connection: sa.Connection,
        collection: CollectionRecord,
        arrivals: Sequence[Arrival],
        batch: Collection[str],
        displaced: Mapping[str, bool] | None = None,
    ) -> None:
        """`batch` has the ids of all that is being written. `displaced` has the documents whose
        files have changed, and whether each has gone."""
        where = connection, collection
        self._displaced = displaced or {}
        rewritten = [each for each in arrivals if each.has_new_text]
        near = restrictions.candidates(*where, [each.fingerprint for each in rewritten])
        self._near = {each.document.id: ids for each, ids in zip(rewritten, near, strict=True)}
        originals = {each.original for each in arrivals if each.original}
        self._originals = documents.existing(*where, list(originals)).keys() | {
            each for each in originals if each in batch
        }
        wanted = originals.union(*near, self._displaced if rewritten else ())
        self._known = (
            restrictions.find(*where, wanted)
            | restrictions.find(*where, originals, "translation_of")
            | restrictions.find(*where, {each.name for each in arrivals if each.name}, "base_name")
        )
        self._statements = statements.find(*where, self._known)
        self._by_key: dict[object, set[str]] = defaultdict(set)
        for key, each in self._known.items():
            self._by_key["name", each.base_name].add(key)
            self._by_key["original", each.translation_of].add(key)
            if key in self._displaced:
                self._by_key["title", each.title_hash].add(key)
        self._displaced_texts = FingerprintIndex(
            (key, each.fingerprints[-1])
            for key, each in self._known.items()
            if key in self._displaced
        )

    def of(self, arrival: Arrival, beside: Collection[str] = ()) -> list[Relative]:
        """Those whose rule it must take. `beside` are the other documents of its own file."""
        own, relatives = arrival.statement, []
        for key in sorted(self._candidates(arrival)):
            other, theirs = self._known[key], self._statements.get(key)
            if own and own.overrides(other.rule, theirs):
                continue
            # An export or a help desk states each rule, knowing of its other documents.
            is_listed = own and theirs and (own.source, own.kind) == (theirs.source, theirs.kind)
            kind = own.kind if own and is_listed and key not in self._displaced else "authored"
            if kind != "export" and self._translates(arrival, other):
                relatives.append(Relative(key, other.rule, theirs, "a translation of"))
            elif kind == "authored" and key not in beside and self._copies(arrival, other):
                relatives.append(Relative(key, other.rule, theirs, "a copy or version of"))
        return relatives

    def _candidates(self, arrival: Arrival) -> set[str]:
        document = arrival.document
        keys: list[tuple[str, object]] = [("name", arrival.name), ("original", arrival.original)]
        found = {arrival.original or document.id}
        if arrival.has_new_text:
            keys.append(("title", arrival.title_hash))
            found |= self._near[document.id] | self._displaced_texts.near(arrival.fingerprint)
        found = found.union(*(self._by_key.get(key, ()) for key in keys if key[1] is not None))
        # A stored document's own rule is settled elsewhere, but its earlier versions count.
        own = self._known.get(document.id)
        return (found & self._known.keys()) - (set() if own and own.is_lifted else {document.id})

    def _translates(self, arrival: Arrival, other: Restriction) -> bool:
        if other.is_lifted or not (original := arrival.original):
            return False
        is_sibling = original == other.translation_of and original not in self._originals
        return is_sibling or original == other.document_id

    def _copies(self, arrival: Arrival, other: Restriction) -> bool:
        """The more that links two documents, the less alike their texts need to be."""
        if not arrival.has_new_text or _was_open_beside(arrival, other):
            return False
        overlaps = _overlaps(arrival.fingerprint, other)
        is_version = any(each.may_be_version for each in overlaps)
        same_title = arrival.title_hash is not None and arrival.title_hash == other.title_hash
        same_name = arrival.name is not None and arrival.name == other.base_name
        has_gone = self._displaced.get(other.document_id)

        shortest = _SHORTEST_COPY if arrival.statement else ENOUGH_HASHES
        if same_title or same_name or has_gone or len(arrival.fingerprint) >= shortest:
            # Articles that arrive together and share a template were given their rules together.
            together = self._came_together(arrival, other)
            if any(o.is_duplicate if together else o.is_derived for o in overlaps):
                return True
        if other.is_lifted:
            return False
        if arrival.stored:
            return bool(has_gone) and is_version
        if has_gone is not None and (is_version or same_title or (same_name and has_gone)):
            return True
        if arrival.is_loose:
            return same_name or (same_title and is_version)
        return same_name and self._is_beside(arrival, other)

    def _came_together(self, arrival: Arrival, other: Restriction) -> bool:
        own, theirs = arrival.statement, self._statements.get(other.document_id)
        if own is None or arrival.stored:
            return False
        return own.first_load is None or bool(theirs and theirs.first_load == own.first_load)

    def _is_beside(self, arrival: Arrival, other: Restriction) -> bool:
        """Whether their files are in one folder."""
        own, theirs = arrival.statement, self._statements.get(other.document_id)
        if own is None or (theirs and theirs.source != own.source):
            return False
        their_file = theirs.file if theirs else other.document_id
        return PurePosixPath(own.file).parent == PurePosixPath(their_file).parent


def _overlaps(hashes: Fingerprint, other: Restriction) -> list[Overlap]:
    return [Overlap.of(hashes, version) for version in other.fingerprints]


def _was_open_beside(arrival: Arrival, other: Restriction) -> bool:
    """An edit does not restrict a document that already shared its text with a restricted one."""
    return any(o.is_derived for o in _overlaps(arrival.stored_fingerprint, other))
