"""Who may see a document."""

from collections.abc import Iterator
from functools import reduce
from typing import Annotated, Any, Self

from pydantic import StringConstraints, field_validator, model_validator

from twinrank.domain import limits
from twinrank.domain.conditions import (
    AllOf,
    AnyOf,
    Condition,
    Fact,
    HasAny,
    HasSubset,
    Not,
    has,
    set_value,
)
from twinrank.domain.errors import InvalidRequest
from twinrank.domain.shapes import Strict, omitted_if_none, text_within

Principal = Annotated[str, StringConstraints(min_length=1), text_within(limits.PRINCIPAL_BYTES)]

RULE_KINDS = ("allow", "require", "deny")
REQUIRE_FIELD = "require"
_RESTRICTED: Fact = ("rule", "any")
_HAS_ALLOW: Fact = ("rule", "allow")
_HAS_REQUIRE: Fact = ("rule", "require")


class Access(Strict):
    """A document's rule. With no rule, it is open to every key of its collection."""

    allow: list[Principal] | None = omitted_if_none()
    """The search must hold one of these. An empty list means nobody."""
    require: list[Principal] | None = omitted_if_none()
    """The search must hold all of these."""
    deny: list[Principal] | None = omitted_if_none()
    """The search must hold none of these."""

    @field_validator(*RULE_KINDS, mode="before")
    @classmethod
    def _refuse_null(cls, principals: Any) -> Any:
        if principals is None:
            raise ValueError("null is ambiguous; send a list, or leave the field out")
        return principals

    @model_validator(mode="after")
    def _within_limit(self) -> Self:
        count = sum(len(rule or ()) for rule in (self.allow, self.require, self.deny))
        if count > limits.DOCUMENT_PRINCIPALS:
            raise ValueError(f"names {count} principals; the limit is {limits.DOCUMENT_PRINCIPALS}")
        return self

    @property
    def is_restricted(self) -> bool:
        return self.allow is not None or bool(self.require or self.deny)

    def narrowed_by(self, other: "Access | None") -> "Access":
        """A rule that admits no one whom either would refuse."""
        if other is None:
            return self
        rules = other.model_dump() | self.model_dump()
        for kind in rules.keys() & {"require", "deny"}:
            rules[kind] = sorted({*(getattr(self, kind) or ()), *(getattr(other, kind) or ())})
        if self.allow and other.allow is not None:
            rules["allow"] = [principal for principal in self.allow if principal in other.allow]
        return Access.checked(**rules)

    def rebased(self, before: "Access", after: "Access") -> "Access":
        """Follow a change from `before` to `after`, keeping what this rule changed in `before`.

        It is a three-way merge of each list. Where both changed one, the narrower result wins.
        """
        rules = {}
        for kind in RULE_KINDS:
            ours, old, new = (getattr(each, kind) for each in (self, before, after))
            if _members(new) == _members(old):
                rules[kind] = ours
            elif _members(ours) == _members(old):
                rules[kind] = new
            elif kind == "allow":
                rules[kind] = new if ours is None else [p for p in ours if new is None or p in new]
            else:
                rules[kind] = sorted({*(new or ()), *(set(ours or ()) - set(old or ()))})
        return Access.checked(**{kind: rule for kind, rule in rules.items() if rule is not None})

    def facts(self) -> Iterator[Fact]:
        if self.is_restricted:
            yield _RESTRICTED
        if self.allow is not None:
            yield _HAS_ALLOW
            yield from (("allow", principal) for principal in self.allow)
        if self.require:
            yield _HAS_REQUIRE
            yield REQUIRE_FIELD, set_value(self.require)
        yield from (("deny", principal) for principal in self.deny or ())


NOBODY = Access(allow=[])


def _members(principals: list[str] | None) -> set[str] | None:
    return None if principals is None else set(principals)


def narrowest(*rules: Access | None) -> Access | None:
    """All of the rules at once, or `None` if none is given."""
    given = [rule for rule in rules if rule is not None]
    return reduce(Access.narrowed_by, given) if given else None


def require_overlap(*rules: Access | None) -> None:
    """Two `allow` lists with nobody in common are a mistake, unless one says nobody outright."""
    lists = [set(rule.allow) for rule in rules if rule and rule.allow is not None]
    if lists and all(lists) and not set.intersection(*lists):
        raise InvalidRequest(
            "two allow rules apply to it, with nobody in common", code="unclear_access"
        )


def visible_to(principals: frozenset[str]) -> Condition:
    """The documents that a search holding these principals may see."""
    if not principals:
        return Not(has(_RESTRICTED))
    return AllOf(
        (
            AnyOf((Not(has(_HAS_ALLOW)), HasAny("allow", principals))),
            AnyOf((Not(has(_HAS_REQUIRE)), HasSubset(REQUIRE_FIELD, principals))),
            Not(HasAny("deny", principals)),
        )
    )
