"""The query's words in a passage, and the sentence that has most of them."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable

from twinrank.domain.passages import StoredPassage
from twinrank.domain.search import Highlights
from twinrank.search.understand import Query
from twinrank.text.analysis import term_spans
from twinrank.text.sentences import sentence_spans


def highlights(query: Query, passage: StoredPassage) -> Highlights:
    word_of_term = {term: word.text for word in query.words for term in word.terms}
    matches = term_spans(passage.text, passage.language, set(word_of_term))
    if not matches:
        return Highlights(terms=[], sentence=None)
    sentences = sentence_spans(passage.text)
    starts = [start for start, _ in sentences]
    found: dict[int, set[str]] = defaultdict(set)
    for start, _, term in matches:
        found[bisect_right(starts, start) - 1].add(word_of_term[term])
    # Longer words tend to say more.
    best = max(found, key=lambda place: sum(map(len, found[place])))
    return Highlights(terms=_merged(match[:2] for match in matches), sentence=sentences[best])


def _merged(ascending: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """A compound and its parts match at one place, and so do a number and its groups."""
    spans: list[tuple[int, int]] = []
    for start, end in ascending:
        if spans and start < spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans
