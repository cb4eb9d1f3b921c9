"""What a caller may do."""

from dataclasses import dataclass
from enum import Enum
from fnmatch import fnmatchcase

from twinrank.domain.conditions import EVERYTHING, Condition
from twinrank.domain.errors import Forbidden
from twinrank.domain.filters import parse_filter
from twinrank.domain.keys import ALL_COLLECTIONS, Grant


class Action(Enum):
    SEARCH = "search"
    READ = "read documents"
    WRITE = "write documents"
    REVIEW = "review retrieval"
    ADMINISTER = "administer"


_ACTIONS = {
    "search": {Action.SEARCH},
    "write": {Action.SEARCH, Action.READ, Action.WRITE},
    "reviewer": {Action.SEARCH, Action.READ, Action.REVIEW},
    "admin": set(Action),
}


@dataclass(frozen=True)
class Caller:
    id: str
    grant: Grant

    @property
    def actor(self) -> str:
        """How the audit trail names it."""
        return f"{self.grant.name} ({self.id})"

    @property
    def confinement(self) -> Condition:
        """The documents that the key's fixed filter allows."""
        return parse_filter(self.grant.filter) if self.grant.filter else EVERYTHING

    def may(self, action: Action) -> bool:
        return action in _ACTIONS[self.grant.role]

    def reaches(self, collection: str) -> bool:
        return ALL_COLLECTIONS in self.grant.collections or collection in self.grant.collections

    def require(self, action: Action, collection: str | None = None) -> None:
        if not self.may(action):
            roles = " or ".join(role for role, actions in _ACTIONS.items() if action in actions)
            raise Forbidden(f"a {self.grant.role} key may not {action.value}; that needs {roles}")
        if collection is not None and not self.reaches(collection):
            raise Forbidden(f"this key does not reach the collection {collection!r}")

    def principals(self, requested: list[str] | None) -> frozenset[str]:
        """The principals that a search runs as. Raises if it asks for any it may not have."""
        asked = frozenset(requested or ())
        if self.may(Action.REVIEW):
            return asked
        fixed = frozenset(self.grant.principals or ())
        # Only `*` is special in a pattern.
        patterns = [p.replace("[", "[[]").replace("?", "[?]") for p in self.grant.delegate or ()]
        for principal in asked - fixed:
            if not any(fnmatchcase(principal, pattern) for pattern in patterns):
                raise Forbidden(
                    f"principals: this key may not search as {principal!r}; "
                    "use a key whose delegate patterns match it",
                    code="principal_not_allowed",
                )
        return asked | fixed
