"""Conditions on a document: the one form that filters and access rules are reduced to.

A document is described by *facts* (a field and a value) and *measures* (a field and a number).
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Fact: TypeAlias = tuple[str, str]
Measure: TypeAlias = tuple[str, float]


@dataclass(frozen=True)
class HasAny:
    """The field holds one of the values."""

    field: str
    values: frozenset[str]


@dataclass(frozen=True)
class Between:
    """The field holds a number from `low` to `high`, both included."""

    field: str
    low: float
    high: float


@dataclass(frozen=True)
class HasText:
    """The field holds a value that contains, starts with or ends with `text`."""

    field: str
    where: Literal["$contains", "$prefix", "$suffix"]
    text: str


@dataclass(frozen=True)
class HasSubset:
    """The field holds a set (see `set_value`) whose members are all among `members`."""

    field: str
    members: frozenset[str]


@dataclass(frozen=True)
class AllOf:
    parts: tuple["Condition", ...]


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Condition", ...]


@dataclass(frozen=True)
class Not:
    part: "Condition"


Condition: TypeAlias = HasAny | Between | HasText | HasSubset | AllOf | AnyOf | Not

EVERYTHING = AllOf(())
NOTHING = AnyOf(())

# Input never holds NUL, so it can separate the members of a set.
SET_SEPARATOR = "\0"


def set_value(members: list[str]) -> str:
    return SET_SEPARATOR.join(sorted(set(members)))


def has(fact: Fact) -> HasAny:
    field, value = fact
    return HasAny(field, frozenset({value}))
