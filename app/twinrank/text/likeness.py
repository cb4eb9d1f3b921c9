"""How alike two texts are in their wording."""

from collections.abc import Hashable, Sequence, Set
from itertools import pairwise


def word_pairs(words: Sequence[str]) -> set[tuple[str, str]]:
    """Each word with the one before it, so that a single word counts too."""
    return set(pairwise(["", *words]))


def jaccard(first: Set[Hashable], second: Set[Hashable]) -> float:
    """Jaccard's similarity."""
    shared = len(first & second)
    return shared / (len(first) + len(second) - shared) if shared else 0.0
