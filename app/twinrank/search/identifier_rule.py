"""A passage with a rare identifier from the query outranks those without it.

Rank fusion alone buries such a passage, because only the keyword side finds it.
"""

from collections import defaultdict

import numpy as np

from twinrank.index.snapshot import Scope
from twinrank.text.identifiers import Identifier

DECISIVE_LIFT = 2.0
"""More than any other evidence can make up."""

_RARE_DOCUMENTS = 5
_MOST_HOLDERS = 200


def lifts(identifiers: list[Identifier], scope: Scope) -> dict[int, float]:
    """By row. Rarity counts the documents in scope only, so hidden ones leave no trace."""
    by_row: dict[int, float] = defaultdict(float)
    for identifier in identifiers:
        rows = scope.holders(identifier.key, _MOST_HOLDERS + 1)
        if 0 < len(rows) <= _MOST_HOLDERS:
            documents = len(set(scope.keys(np.array(rows))["document"].tolist()))
            for row in rows:
                by_row[row] += DECISIVE_LIFT * min(1, _RARE_DOCUMENTS / documents)
    return by_row
