"""What a load states about a document, and the rule that follows from it.

A stored document can differ from its last statement: a person has patched it, or it has inherited
a rule. The next load changes only what its own statement changes, so those differences stay.
"""

from typing import Any

from pydantic import BaseModel

from twinrank.domain.access import Access, narrowest
from twinrank.domain.documents import Document, DocumentPatch
from twinrank.domain.files import ReadingKind


class Statement(BaseModel, frozen=True):
    source: str
    file: str
    kind: ReadingKind
    file_rule: Access | None
    """The rule written in the file."""
    upload_rule: Access | None
    """The rule that the file was sent with."""
    source_rule: Access | None
    """The rule that the source's settings give the file."""
    default_rule: Access
    """The collection's default when the document was first loaded."""
    first_load: str | None = None
    """The id of the load that created the document, if one did."""
    translation_of: str | None = None
    metadata: dict[str, Any] = {}
    url: str | None = None

    @property
    def stated_rule(self) -> Access | None:
        # A help desk gives every article a rule, so an empty one is nobody's decision.
        unsaid = self.kind == "help_desk" and self.file_rule == Access()
        return narrowest(None if unsaid else self.file_rule, self.upload_rule, self.source_rule)

    @property
    def rule(self) -> Access:
        """The default applies too, but for an `allow` that is stated, or a rule that says open."""
        stated, default = self.stated_rule, self.default_rule
        if stated is None:
            return default
        if self.kind == "export" or not (stated.is_restricted and default.is_restricted):
            return stated
        return stated.narrowed_by(
            default if stated.allow is None else default.model_copy(update={"allow": None})
        )

    def is_of_same_file(self, other: "Statement") -> bool:
        return (self.source, self.file) == (other.source, other.file)

    def following(self, earlier: "Statement") -> "Statement":
        """Leaving a rule out does not lift it."""
        kept: dict[str, Any] = {"default_rule": earlier.default_rule}
        kept["first_load"] = earlier.first_load
        if self.is_of_same_file(earlier):
            if self.file_rule is None and earlier.file_rule and earlier.file_rule.is_restricted:
                kept["file_rule"] = earlier.file_rule
            kept["upload_rule"] = self.upload_rule or earlier.upload_rule
        return self.model_copy(update=kept)

    def next_rule(self, current: Access, earlier: "Statement | None") -> Access:
        """The rule of a document that has the rule `current`, and is loaded again.

        A file that newly says `access: {}` drops the patched and inherited rules too.
        """
        is_opened = earlier and self.file_rule == Access() != earlier.file_rule
        if earlier and is_opened and self.kind == "authored" and self.is_of_same_file(earlier):
            return self.rule
        if earlier and (
            self.is_of_same_file(earlier)
            or (self.kind == "authored" and self.overrides(current, earlier))
        ):
            return current.rebased(earlier.rule, self.rule)
        return self.inheriting(current, earlier)

    def overrides(self, rule: Access, theirs: "Statement | None") -> bool:
        """Whether this deliberately gives a text another audience than a relative of it has."""
        own = self.file_rule
        names_audience = own is not None and (own.allow is not None or not own.is_restricted)
        if theirs and self.kind == theirs.kind == "authored" and names_audience:
            return own != theirs.file_rule
        stated, other = self.stated_rule or Access(), theirs.rule if theirs else rule
        pairs = (stated.allow, other.allow), (stated.require, other.require)
        return any(ours and others and set(ours).isdisjoint(others) for ours, others in pairs)

    def inheriting(self, rule: Access, theirs: "Statement | None") -> Access:
        """The rule of a document that takes on a relative's `rule`."""
        if self.stated_rule is None:
            return rule if rule.is_restricted or self.kind != "help_desk" else self.rule
        return rule if theirs and theirs.rule == self.rule else self.rule.narrowed_by(rule)

    def patch_in(self, stored: Document) -> DocumentPatch | None:
        """What a person has changed in the metadata and URL of this statement's document."""
        changed = {k: v for k, v in stored.metadata.items() if v != self.metadata.get(k)}
        metadata = dict.fromkeys(self.metadata.keys() - stored.metadata.keys()) | changed
        url = {} if stored.url == self.url else {"url": stored.url}
        return DocumentPatch.checked(metadata=metadata, **url) if metadata or url else None

    def fields_over(self, stored: Document, earlier: "Statement | None") -> dict[str, Any]:
        """The metadata and URL to store. A person's changes stay, until the file changes those."""
        if earlier is None:
            # An earlier release stored a workbook's hidden columns, and they must not stay.
            kept = {} if self.file.lower().endswith(".xlsx") else stored.metadata
            exact = self.kind == "export"
            return (
                {} if exact else {"metadata": kept | self.metadata, "url": self.url or stored.url}
            )
        metadata = dict(stored.metadata)
        for key in earlier.metadata.keys() - self.metadata.keys():
            metadata.pop(key, None)
        for key, value in self.metadata.items():
            # By `repr`, because Python holds that True == 1.
            if key not in earlier.metadata or repr(value) != repr(earlier.metadata[key]):
                metadata[key] = value
        return {"metadata": metadata, "url": stored.url if self.url == earlier.url else self.url}
