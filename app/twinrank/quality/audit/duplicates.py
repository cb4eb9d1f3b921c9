"""Articles that are copies, or nearly."""

from collections.abc import Iterator
from typing import IO, NamedTuple

from scipy.cluster.hierarchy import DisjointSet

from twinrank.domain.audit import Excerpt, Finding
from twinrank.quality.audit.articles import Article, ArticleInfo, DiskList
from twinrank.quality.audit.neighbours import Hashes, LshIndex, hashes_of, jaccard_of_hashes

_SHINGLE_WORDS = 3
_NEAR = 0.65
_SHOWN = 6


class _Wording(NamedTuple):
    info: ArticleInfo
    opening: Excerpt
    shingles: Hashes


class Duplicates:
    def __init__(self, scratch: IO[bytes]) -> None:
        self._wordings = DiskList[_Wording](scratch)
        self._lsh = LshIndex()

    def add(self, article: Article) -> None:
        runs = zip(*(article.terms[start:] for start in range(_SHINGLE_WORDS)), strict=False)
        if shingles := set(map(" ".join, runs)):
            opening = article.info.excerpt(article.document.text.strip())
            self._wordings.append(_Wording(article.info, opening, hashes_of(shingles)))
            self._lsh.add(shingles)

    def findings(self) -> Iterator[Finding]:
        groups = DisjointSet()
        closest: dict[int, float] = {}
        for pair in self._lsh.pairs():
            first, second = (self._wordings[number] for number in pair)
            similarity = jaccard_of_hashes(first.shingles, second.shingles)
            if similarity >= _NEAR and first.info.shares_audience_with(second.info):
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
