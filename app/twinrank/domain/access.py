"""Who may see a document."""

from collections.abc import Iterator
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
            if other.allow and not rules["allow"]:
                raise InvalidRequest("two allow rules apply to it, with nobody in common")
        return Access.checked(**rules)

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
