"""Articles that are copies, or nearly."""

from collections.abc import Iterator, Sequence

from scipy.cluster.hierarchy import DisjointSet

from twinrank.domain.audit import Finding
from twinrank.quality.audit.articles import Article
from twinrank.quality.audit.neighbours import alike_pairs

_SHINGLE_WORDS = 3
_NEAR = 0.65
_BANDS = 30
_SHOWN = 6


def find_duplicates(articles: Sequence[Article]) -> Iterator[Finding]:
    worded = [article for article in articles if len(article.terms) >= _SHINGLE_WORDS]
    groups = DisjointSet()
    closest: dict[int, float] = {}
    for first, second, similarity in alike_pairs(list(map(_shingles, worded)), _NEAR, _BANDS):
        if worded[first].shares_audience_with(worded[second]):
            for member in (first, second):
                groups.add(member)
                closest[member] = max(closest.get(member, 0), similarity)
            groups.merge(first, second)
    for members in map(sorted, groups.subsets()):
        similarity = max(closest[member] for member in members)
        yield Finding(
            kind="duplicate",
            severity=0.85 * similarity,
            summary=f"{len(members)} articles share {similarity:.0%} of their wording. "
            "They compete for the same places in a reply; merge them.",
            evidence=[worded[n].excerpt(worded[n].document.text.strip()) for n in members[:_SHOWN]],
        )


def _shingles(article: Article) -> frozenset[str]:
    runs = zip(*(article.terms[start:] for start in range(_SHINGLE_WORDS)), strict=False)
    return frozenset(map(" ".join, runs))
