"""A passage with a rare identifier from the query outranks those without it.

Rank fusion alone buries such a passage, because only the keyword side finds it. Everything here
counts the passages in scope only, so hidden ones leave no trace.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from twinrank.index.snapshot import Scope
from twinrank.text.identifiers import Identifier, identifiers_in

DECISIVE_LIFT = 2.0
"""More than any other evidence can make up."""

_RARE_DOCUMENTS = 5
_MOST_HOLDERS = 200
_MOST_IDENTIFIERS = 64
_ERROR_WORDS = frozenset("code err errno error exception fault fehler erreur status".split())
_REFERENCE_WORDS = frozenset(
    """account booking case confirmation customer id invoice order parcel payment phone receipt
    ref reference reservation rma serial shipment subscription ticket tracking transaction user
    """.split()
)


@dataclass(frozen=True)
class Mention:
    """An identifier of the query, and what the passages in scope know of it."""

    identifier: Identifier
    holders: list[int]
    is_subject: bool
    """Whether the question is about it, as about an error code and unlike an order number."""


def find_mentions(query: str, scope: Scope) -> list[Mention]:
    mentions: list[Mention] = []
    claimed = None
    for identifier in identifiers_in(query)[:_MOST_IDENTIFIERS]:
        found = (scope.holders(key, _MOST_HOLDERS + 1) for key in identifier.keys)
        holders = next(filter(None, found), [])
        family = identifier.family
        has_kin = family is not None and bool(holders or scope.holders(family, 1))
        if identifier.tentative and has_kin and (holders or _is_spelt_as_code(identifier)):
            claimed = identifier.text.rpartition(" ")[2]
        elif identifier.tentative or identifier.text == claimed:
            continue
        mentions.append(Mention(identifier, holders, _is_subject(identifier, has_kin=has_kin)))
    return mentions


def _is_spelt_as_code(identifier: Identifier) -> bool:
    """`ORA 942` and `ora 01556` are; `server 2016` and `port 8080` are not."""
    prefix, _, number = identifier.text.partition(" ")
    return len(number) >= 5 or number[0] == "0" or (prefix.isupper() and len(number) != 4)


def _is_subject(identifier: Identifier, *, has_kin: bool) -> bool:
    before = set(identifier.before.split())
    if identifier.is_technical:
        return True
    return (has_kin or bool(before & _ERROR_WORDS)) and not before & _REFERENCE_WORDS


def lifts(mentions: list[Mention], scope: Scope) -> dict[int, float]:
    """By row. A code can be in dozens of articles, so the lift fades as it gets commoner."""
    by_row: dict[int, float] = defaultdict(float)
    for mention in mentions:
        if 0 < len(mention.holders) <= _MOST_HOLDERS:
            documents = len(set(scope.keys(np.array(mention.holders))["document"].tolist()))
            for row in mention.holders:
                by_row[row] += DECISIVE_LIFT * min(1, _RARE_DOCUMENTS / documents)
    return by_row
