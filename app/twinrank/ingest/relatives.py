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


def record_restrictions(
    connection: sa.Connection, collection: CollectionRecord, written: Sequence[Document]
) -> None:
    """Store the fingerprints of restricted documents, and drop those of opened texts."""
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
                record_restrictions(connection, collection, [each.document for each in stored])


@dataclass(frozen=True)
class Incoming:
    """A document that is being written, with what is known of where it came from."""

    document: Document
    stored: Document | None = None
    """The version that it replaces, if that version was already checked for relatives."""
    statement: Statement | None = None
    """`None` for a document that came through the documents route."""
    lacks_folder: bool = False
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
        """The document that it translates, unless the stored version names the same one."""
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
        all_incoming: Sequence[Incoming],
        batch: Collection[str],
        displaced: Mapping[str, bool] | None = None,
    ) -> None:
        """`batch` has the ids of all documents being written. `displaced` has the documents whose
        files changed, each with whether it has lost its file.
        """
        where = connection, collection
        self._displaced = displaced or {}
        rewritten = [each for each in all_incoming if each.has_new_text]
        near = restrictions.candidates(*where, [each.fingerprint for each in rewritten])
        self._near = {each.document.id: ids for each, ids in zip(rewritten, near, strict=True)}
        originals = {each.original for each in all_incoming if each.original}
        self._originals = documents.existing(*where, list(originals)).keys() | {
            each for each in originals if each in batch
        }
        wanted = originals.union(*near, self._displaced if rewritten else ())
        self._known = (
            restrictions.find(*where, wanted)
            | restrictions.find(*where, originals, "translation_of")
            | restrictions.find(
                *where, {each.name for each in all_incoming if each.name}, "base_name"
            )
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

    def of(self, incoming: Incoming, beside: Collection[str] = ()) -> list[Relative]:
        """The relatives whose rules it inherits. `beside` has the other ids of its own file."""
        own, relatives = incoming.statement, []
        for key in sorted(self._candidates(incoming)):
            other, theirs = self._known[key], self._statements.get(key)
            if own and own.overrides(other.rule, theirs):
                continue
            # An export or a help desk sets every rule explicitly, so copies within it inherit none.
            is_listed = own and theirs and (own.source, own.kind) == (theirs.source, theirs.kind)
            kind = own.kind if own and is_listed and key not in self._displaced else "authored"
            if kind != "export" and self._translates(incoming, other):
                relatives.append(Relative(key, other.rule, theirs, "a translation of"))
            elif kind == "authored" and key not in beside and self._copies(incoming, other):
                relatives.append(Relative(key, other.rule, theirs, "a copy or version of"))
        return relatives

    def _candidates(self, incoming: Incoming) -> set[str]:
        document = incoming.document
        keys: list[tuple[str, object]] = [("name", incoming.name), ("original", incoming.original)]
        found = {incoming.original or document.id}
        if incoming.has_new_text:
            keys.append(("title", incoming.title_hash))
            found |= self._near[document.id] | self._displaced_texts.near(incoming.fingerprint)
        found = found.union(*(self._by_key.get(key, ()) for key in keys if key[1] is not None))
        # A stored document's own rule is settled elsewhere, but its earlier versions count.
        own = self._known.get(document.id)
        return (found & self._known.keys()) - (set() if own and own.is_lifted else {document.id})

    def _translates(self, incoming: Incoming, other: Restriction) -> bool:
        if other.is_lifted or not (original := incoming.original):
            return False
        is_sibling = original == other.translation_of and original not in self._originals
        return is_sibling or original == other.document_id

    def _copies(self, incoming: Incoming, other: Restriction) -> bool:
        """The more else links them (title, name, a vanished file), the less text must match."""
        if not incoming.has_new_text or _already_shared_text(incoming, other):
            return False
        overlaps = _overlaps(incoming.fingerprint, other)
        is_version = any(each.may_be_version for each in overlaps)
        same_title = incoming.title_hash is not None and incoming.title_hash == other.title_hash
        same_name = incoming.name is not None and incoming.name == other.base_name
        has_gone = self._displaced.get(other.document_id)

        shortest = _SHORTEST_COPY if incoming.statement else ENOUGH_HASHES
        if same_title or same_name or has_gone or len(incoming.fingerprint) >= shortest:
            # Articles that arrive together and share a template were given their rules together.
            together = self._loaded_together(incoming, other)
            if any(o.is_duplicate if together else o.is_derived for o in overlaps):
                return True
        if other.is_lifted:
            return False
        if incoming.stored:
            return bool(has_gone) and is_version
        if has_gone is not None and (is_version or same_title or (same_name and has_gone)):
            return True
        if incoming.lacks_folder:
            return same_name or (same_title and is_version)
        return same_name and self._share_folder(incoming, other)

    def _loaded_together(self, incoming: Incoming, other: Restriction) -> bool:
        own, theirs = incoming.statement, self._statements.get(other.document_id)
        if own is None or incoming.stored:
            return False
        return own.first_load is None or bool(theirs and theirs.first_load == own.first_load)

    def _share_folder(self, incoming: Incoming, other: Restriction) -> bool:
        """Whether their files are in one folder."""
        own, theirs = incoming.statement, self._statements.get(other.document_id)
        if own is None or (theirs and theirs.source != own.source):
            return False
        their_file = theirs.file if theirs else other.document_id
        return PurePosixPath(own.file).parent == PurePosixPath(their_file).parent


def _overlaps(hashes: Fingerprint, other: Restriction) -> list[Overlap]:
    return [Overlap.of(hashes, version) for version in other.fingerprints]


def _already_shared_text(incoming: Incoming, other: Restriction) -> bool:
    """An edit does not restrict a document that already shared its text with a restricted one."""
    return any(o.is_derived for o in _overlaps(incoming.stored_fingerprint, other))
