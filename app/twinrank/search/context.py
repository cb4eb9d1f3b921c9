"""Fits the hits to a token budget, as labelled sources that are ready for a prompt."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import regex

from twinrank.domain.search import Citation, Context
from twinrank.search.highlights import highlights
from twinrank.search.selection import Hit
from twinrank.text.analysis import words
from twinrank.text.likeness import likeness, word_pairs
from twinrank.text.sentences import sentence_spans

Count = Callable[[str], int]

# Anything that a reader could take for a label: any bracket, any one letter, any digits.
_LIKE_A_LABEL = regex.compile(
    r"(?:(?![({])\p{Ps}){1,8}[\s\p{Cf}]{0,8}(\p{L}[\s\p{Cf}\p{M}]*\p{N}[\p{N}\p{Cf}]*)\s*\p{Pe}?"
)
_NEAR_DUPLICATE = 0.85
_SAME_DOCUMENT = 0.5
_SHORTEST_EXCERPT = 24


def fit(hits: Sequence[Hit], limit: int, budget: int, count: Count) -> tuple[list[Hit], Context]:
    """Whole passages that earn their tokens, then an excerpt of the best one left out."""
    waiting = _distinct(hits)
    worth = {
        hit.row: 1 / (rank + 1) / count(hit.passage.text + "\n") ** 0.5
        for rank, hit in enumerate(waiting, 1)
    }
    place = {hit.row: rank for rank, hit in enumerate(waiting)}
    chosen: list[Hit] = []
    left_out: list[Hit] = []

    def with_(hit: Hit) -> list[Hit]:
        return sorted([*chosen, hit], key=lambda each: place[each.row])

    def fits(hit: Hit) -> bool:
        return count(_render(with_(hit))[0]) <= budget

    while waiting and len(chosen) < limit:
        taken = Counter(hit.passage.document_id for hit in chosen)
        # The best hit goes first, whatever it costs.
        hit = (
            waiting[0]
            if not chosen
            else max(
                waiting, key=lambda h: worth[h.row] * _SAME_DOCUMENT ** taken[h.passage.document_id]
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
        if excerpt and count(excerpt.passage.text) >= _SHORTEST_EXCERPT:
            chosen = with_(excerpt)
    text, citations = _render(chosen)
    return chosen, Context(text=text, tokens=count(text), citations=citations)


def _distinct(hits: Sequence[Hit]) -> list[Hit]:
    """Without near-duplicates of better hits. Passages that differ in a number are not."""
    kept: list[tuple[Hit, set[tuple[str, str]], set[str]]] = []
    for hit in hits:
        written = words(hit.passage.text)
        pairs = word_pairs(written)
        numbers = {word for word in written if not word.isalpha()}
        if not any(
            numbers == theirs and likeness(pairs, other) > _NEAR_DUPLICATE
            for _, other, theirs in kept
        ):
            kept.append((hit, pairs, numbers))
    return [hit for hit, _, _ in kept]


def _excerpt(hit: Hit, fits: Callable[[Hit], bool]) -> Hit | None:
    """As many whole sentences as fit, around the best one."""
    passage = hit.passage
    sentences = sentence_spans(passage.text)
    best = highlights(hit.inquiry.question, passage).sentence
    centre = sentences.index(best) if best else 0

    def widened(extra: int) -> Hit:
        first = max(0, min(centre - extra // 3, len(sentences) - 1 - extra))
        start, end = sentences[first][0], sentences[first + extra][1]
        span = passage.span[0] + start, passage.span[0] + end
        return replace(
            hit, passage=passage.model_copy(update={"text": passage.text[start:end], "span": span})
        )

    fitting = bisect_right(range(len(sentences)), False, key=lambda extra: not fits(widened(extra)))
    return widened(fitting - 1) if fitting else None


def _render(hits: Sequence[Hit]) -> tuple[str, list[Citation]]:
    """Documents best first, their passages in reading order, neighbours under one label."""
    documents = list(dict.fromkeys(hit.passage.document_id for hit in hits))
    sources: list[str] = []
    citations = []
    previous = None
    for hit in sorted(hits, key=lambda hit: (documents.index(hit.passage.document_id), hit.row)):
        passage = hit.passage
        if previous and _follows(hit, previous):
            sources[-1] += f"\n{_inert(passage.text)}"
        else:
            heading = " ".join((passage.context or passage.document_id).split())
            heading += f", page {passage.page}" if passage.page else ""
            sources.append(f"[S{len(sources) + 1}] {_inert(heading)}\n{_inert(passage.text)}")
        citations.append(Citation(label=f"S{len(sources)}", passage_id=passage.passage_id))
        previous = hit
    return "\n\n".join(sources), citations


def _follows(hit: Hit, previous: Hit) -> bool:
    same_page = all(
        getattr(hit.passage, f) == getattr(previous.passage, f) for f in ("document_id", "page")
    )
    # Only white space lies between whole neighbours; between excerpts, a sentence at least.
    return (
        same_page
        and hit.row == previous.row + 1
        and hit.passage.span[0] - previous.passage.span[1] <= 4
    )


def _inert(text: str) -> str:
    return _LIKE_A_LABEL.sub(r"(\1)", text)
