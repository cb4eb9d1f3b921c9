"""Finds the sets that are alike, without comparing every pair."""

from collections.abc import Iterator, Sequence

from rensa import RMinHash, RMinHashLSH

from twinrank.text.likeness import likeness

_PERMUTATIONS = 120
_MOST_NEIGHBOURS = 50


def alike_pairs(
    sets: Sequence[frozenset[str]], least: float, bands: int
) -> Iterator[tuple[int, int, float]]:
    """Each set with earlier ones, and their Jaccard similarity. More bands find looser pairs."""
    index = RMinHashLSH(least, _PERMUTATIONS, bands)
    for later, members in enumerate(sets):
        sketch = RMinHash(_PERMUTATIONS, 0)
        sketch.update(list(members))
        # A template that is everywhere would otherwise take quadratic time.
        neighbours = sorted(set(index.query(sketch)))[:_MOST_NEIGHBOURS]
        for earlier in neighbours:
            if (similarity := likeness(sets[earlier], members)) >= least:
                yield earlier, later, similarity
        if len(neighbours) < _MOST_NEIGHBOURS:
            index.insert(later, sketch)
