"""Fits the hits to a token budget, as labelled sources that are ready for a prompt."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

import regex
from pyroaring import BitMap
from tokenizers import Tokenizer

from twinrank.domain.search import Citation, Context
from twinrank.search.highlights import highlights
from twinrank.search.ranked_list import Hit
from twinrank.text.analysis import words
from twinrank.text.likeness import word_pairs
from twinrank.text.sentences import sentence_spans

# Anything that a reader could take for a label: any bracket, any one letter, any digits.
_LIKE_A_LABEL = regex.compile(
    r"(?:(?![({])\p{Ps}){1,8}[\s\p{Cf}]{0,8}(\p{L}[\s\p{Cf}\p{M}]*\p{N}[\p{N}\p{Cf}]*)\s*\p{Pe}?"
)
_HEADINGS = regex.compile(r"(?:#{1,6} .*+\s*+)+")
_NEAR_DUPLICATE = 0.85
_SAME_DOCUMENT_DISCOUNT = 0.5
_SHORTEST_EXCERPT = 24


def fit(
    hits: Sequence[Hit], limit: int, budget: int, tokenizer: Tokenizer
) -> tuple[list[Hit], Context]:
    """The whole passages of most value for their length, then part of the best one left out."""
    distinct, counter, margin = _distinct(hits), _TokenCounter(tokenizer), 0
    while True:
        chosen = _choose(distinct, limit, budget - margin, counter)
        text, citations = _render(chosen)
        if (tokens := counter.count(text)) <= budget:
            return chosen, Context(text=text, tokens=tokens, citations=citations)
        # Some tokenizers count a whole as more than its parts.
        margin = 2 * margin + tokens - budget


class _TokenCounter:
    """Measures a context by its parts, so that no passage is tokenized again for each hit."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        def count(text: str) -> int:
            # Only the batch call releases the GIL.
            return len(tokenizer.encode_batch_fast([text], add_special_tokens=False)[0])

        self.count = cache(count)
        self._shown = cache(lambda text: self.count(_escaped(text)))
        self._line_break = max(0, count("a\na") - 2 * count("a"))

    def tokens(self, hits: Sequence[Hit]) -> int:
        total = 0
        for source, hit, heading in _layout(hits):
            total += self._line_break + self._shown(hit.passage.text)
            if heading is not None:
                total += self.count(f"[S{source}]") + self._shown(heading)
                total += 2 * self._line_break * (source > 1)
        return total


def _choose(waiting: list[Hit], limit: int, budget: int, counter: _TokenCounter) -> list[Hit]:
    worth = {
        hit.row: 1 / (rank + 1) / (counter.count(hit.passage.text) or 1) ** 0.5
        for rank, hit in enumerate(waiting, 1)
    }
    place = {hit.row: rank for rank, hit in enumerate(waiting)}
    chosen: list[Hit] = []
    left_out: list[Hit] = []

    def with_(hit: Hit) -> list[Hit]:
        return sorted([*chosen, hit], key=lambda each: place[each.row])

    def fits(hit: Hit) -> bool:
        return counter.tokens(with_(hit)) <= budget

    while waiting and len(chosen) < limit:
        taken = Counter(hit.passage.document_id for hit in chosen)
        # The best hit goes first, whatever it costs.
        hit = (
            waiting[0]
            if not chosen
            else max(
                waiting,
                key=lambda h: (
                    worth[h.row] * _SAME_DOCUMENT_DISCOUNT ** taken[h.passage.document_id]
                ),
            )
        )
        waiting = [each for each in waiting if each is not hit]
        if fits(hit):
            chosen = with_(hit)
        elif not chosen and (excerpt := _excerpt(hit, fits)):
            chosen = [excerpt]
        else:
            left_out.append(hit)
    if left_out and len(chosen) < limit:
        excerpt = _excerpt(min(left_out, key=lambda hit: place[hit.row]), fits)
        if excerpt and counter.count(excerpt.passage.text) >= _SHORTEST_EXCERPT:
            chosen = with_(excerpt)
    return chosen


def _distinct(hits: Sequence[Hit]) -> list[Hit]:
    """Without near-duplicates of better hits. Passages that differ in a number are not."""
    kept = []
    pair_ids: dict[tuple[str, str], int] = {}
    by_numbers: dict[frozenset[str], list[BitMap]] = defaultdict(list)
    for hit in hits:
        written = words(hit.passage.text)
        pairs = BitMap([pair_ids.setdefault(pair, len(pair_ids)) for pair in word_pairs(written)])
        rivals = by_numbers[frozenset(word for word in written if not word.isalpha())]
        if not (pairs and any(pairs.jaccard_index(other) > _NEAR_DUPLICATE for other in rivals)):
            rivals.append(pairs)
            kept.append(hit)
    return kept


def _excerpt(hit: Hit, fits: Callable[[Hit], bool]) -> Hit | None:
    """As many whole sentences as fit, around the best one."""
    passage = hit.passage
    sentences = sentence_spans(passage.text)
    best = highlights(hit.query, passage).sentence
    centre = sentences.index(best) if best else 0

    def widened(extra: int) -> Hit:
        first = max(0, min(centre - extra // 3, len(sentences) - 1 - extra))
        start, end = sentences[first][0], sentences[first + extra][1]
        span = passage.span[0] + start, passage.span[0] + end
        return replace(
            hit, passage=passage.model_copy(update={"text": passage.text[start:end], "span": span})
        )

    fitting = bisect_right(range(len(sentences)), False, key=lambda extra: not fits(widened(extra)))
    excerpt = widened(fitting - 1) if fitting else None
    # A heading alone answers nothing.
    return None if excerpt is None or _HEADINGS.fullmatch(excerpt.passage.text) else excerpt


def _layout(hits: Sequence[Hit]) -> Iterator[tuple[int, Hit, str | None]]:
    """Documents best first, their passages in reading order, neighbours under one label.

    Each hit comes with its source's number, and with a heading if it opens that source.
    """
    by_document = defaultdict(list)
    for hit in hits:
        by_document[hit.passage.document_id].append(hit)
    source = 0
    for own in by_document.values():
        previous = None
        for hit in sorted(own, key=lambda hit: hit.row):
            passage, heading = hit.passage, None
            if not (previous and _follows(hit, previous)):
                source += 1
                heading = " ".join((passage.context or passage.document_id).split())
                heading += f", page {passage.page}" if passage.page else ""
            yield source, hit, heading
            previous = hit


def _render(hits: Sequence[Hit]) -> tuple[str, list[Citation]]:
    parts, citations = [], []
    for source, hit, heading in _layout(hits):
        if heading is not None:
            parts.append(f"\n\n[S{source}] {_escaped(heading)}")
        parts.append(f"\n{_escaped(hit.passage.text)}")
        citations.append(Citation(label=f"S{source}", passage_id=hit.passage.passage_id))
    return "".join(parts).lstrip(), citations


def _follows(hit: Hit, previous: Hit) -> bool:
    # Only white space lies between whole neighbours; between excerpts, a sentence at least.
    return (
        hit.passage.page == previous.passage.page
        and hit.row == previous.row + 1
        and hit.passage.span[0] - previous.passage.span[1] <= 4
    )


def _escaped(text: str) -> str:
    return _LIKE_A_LABEL.sub(r"(\1)", text)
