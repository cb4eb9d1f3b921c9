"""Articles that are copies, or nearly."""

from collections.abc import Iterator
from typing import IO, NamedTuple

from scipy.cluster.hierarchy import DisjointSet

from twinrank.domain.audit import Excerpt, Finding
from twinrank.quality.audit.articles import Article, Label, ScratchList
from twinrank.quality.audit.neighbours import Hashes, Neighbours, hashes_of, likeness_of

_SHINGLE_WORDS = 3
_NEAR = 0.65
_SHOWN = 6


class _Wording(NamedTuple):
    label: Label
    opening: Excerpt
    shingles: Hashes


class Duplicates:
    def __init__(self, scratch: IO[bytes]) -> None:
        self._wordings = ScratchList[_Wording](scratch)
        self._neighbours = Neighbours()

    def add(self, article: Article) -> None:
        runs = zip(*(article.terms[start:] for start in range(_SHINGLE_WORDS)), strict=False)
        if shingles := set(map(" ".join, runs)):
            opening = article.label.excerpt(article.document.text.strip())
            self._wordings.append(_Wording(article.label, opening, hashes_of(shingles)))
            self._neighbours.add(shingles)

    def findings(self) -> Iterator[Finding]:
        groups = DisjointSet()
        closest: dict[int, float] = {}
        for pair in self._neighbours.pairs():
            first, second = (self._wordings[number] for number in pair)
            similarity = likeness_of(first.shingles, second.shingles)
            if similarity >= _NEAR and first.label.shares_audience_with(second.label):
                for member in pair:
                    groups.add(member)
                    closest[member] = max(closest.get(member, 0), similarity)
                groups.merge(*pair)
        for members in map(sorted, groups.subsets()):
            similarity = max(closest[member] for member in members)
            yield Finding(
                kind="duplicate",
                severity=0.85 * similarity,
                summary=f"{len(members)} articles share {similarity:.0%} of their wording. "
                "They compete for the same places in a reply; merge them.",
                evidence=[self._wordings[number].opening for number in members[:_SHOWN]],
            )
