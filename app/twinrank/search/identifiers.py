"""Error codes and the like in a query. A passage with a rare one outranks those without it.

Rank fusion alone would bury such a passage, because only BM25 finds it. Everything here counts the
passages in the view alone, so hidden ones leave no trace.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from twinrank.domain.passages import StoredPassage
from twinrank.engine.protocol import HIT, Hits, View
from twinrank.text.identifiers import Identifier, identifier_keys, identifiers_in
from twinrank.text.markup import indexed_text

# More than any other evidence can make up.
_FULL_BOOST = 2.0
_RARE_DOCUMENTS = 5
_MOST_HOLDERS = 200
_MOST_IDENTIFIERS = 64
_ERROR_WORDS = frozenset("code err errno error exception fault fehler erreur status".split())
_SETTING_WORDS = frozenset("field flag option parameter property set setting variable".split())
_REFERENCE_WORDS = frozenset(
    """account booking case confirmation customer id invoice order parcel payment phone receipt
    ref reference reservation rma serial shipment subscription ticket tracking transaction user
    """.split()
)


@dataclass(frozen=True)
class Mention:
    """An identifier of the query, and what the passages in the view know of it."""

    identifier: Identifier
    holders: Hits
    is_subject: bool
    """Whether the question is about it, as about an error code and unlike an order number."""


def find_mentions(query: str, view: View) -> list[Mention]:
    if not (identifiers := identifiers_in(query)[:_MOST_IDENTIFIERS]):
        return []
    keys = {key for each in identifiers for key in (*each.keys, each.family) if key}
    known = view.holders(keys, _MOST_HOLDERS + 1)
    mentions: list[Mention] = []
    claimed = None  # The number of a code such as `ora 942` is no identifier of its own.
    for identifier in identifiers:
        holders = next((known[key] for key in identifier.keys if key in known), np.empty(0, HIT))
        is_held = len(holders) > 0
        if identifier.in_address and not is_held:
            continue
        has_siblings = identifier.family is not None and (is_held or identifier.family in known)
        if identifier.tentative and has_siblings and (is_held or _is_spelt_as_code(identifier)):
            claimed = identifier.text.rpartition(" ")[2]
        elif identifier.tentative or identifier.text == claimed:
            continue
        is_subject = _is_subject(identifier, has_siblings=has_siblings, is_held=is_held)
        mentions.append(Mention(identifier, holders, is_subject))
    return mentions


def _is_spelt_as_code(identifier: Identifier) -> bool:
    """`ORA 942` and `ora 01556` are; `server 2016` and `port 8080` are not."""
    prefix, _, number = identifier.text.partition(" ")
    return len(number) >= 5 or number[0] == "0" or (prefix.isupper() and len(number) != 4)


def _is_subject(identifier: Identifier, *, has_siblings: bool, is_held: bool) -> bool:
    before = set(identifier.before.split())
    if identifier.in_address:
        return False
    if identifier.is_technical or (
        identifier.is_snake_case and (is_held or before & _SETTING_WORDS)
    ):
        return True
    return (has_siblings or bool(before & _ERROR_WORDS)) and not before & _REFERENCE_WORDS


def boosts(mentions: Sequence[Mention]) -> list[Hits]:
    """Each one's holders, scored by their boost. It fades as more documents have the code."""
    boosted = [each.holders.copy() for each in mentions if 0 < len(each.holders) <= _MOST_HOLDERS]
    for holders in boosted:
        documents = len(set(holders["document"].tolist()))
        holders["score"] = _FULL_BOOST * min(1, _RARE_DOCUMENTS / documents)
    return boosted


def lacks_subject(subjects: Sequence[Mention], document: int, passage: StoredPassage) -> bool:
    """Whether there are subjects, and the passage's document has none of them."""
    if not subjects or any(document in each.holders["document"] for each in subjects):
        return False
    # The holders of a very common code are not all listed.
    common = [each for each in subjects if len(each.holders) > _MOST_HOLDERS]
    return len(unmatched(common, [passage])) == len(common)


def unmatched(mentions: Sequence[Mention], passages: Sequence[StoredPassage]) -> list[str]:
    """The identifiers that none of the passages has, as the query spelt them."""
    if not mentions:
        return []
    held = set().union(*(identifier_keys(indexed_text(p.context, p.text)) for p in passages))
    return [each.identifier.text for each in mentions if held.isdisjoint(each.identifier.keys)]
