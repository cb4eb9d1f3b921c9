"""The terms of a segment's passages: what Tantivy indexes, but cannot count by permitted row."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

from twinrank.engine.columns import bitmap_of

Field = Literal["body", "heading"]
FIELDS: tuple[Field, ...] = ("body", "heading")

_PASSAGES_AT_ONCE = 8192


@dataclass(frozen=True)
class Analysed:
    """A passage's terms. The body begins with the heading."""

    body: list[str]
    heading_length: int

    @property
    def heading(self) -> list[str]:
        return self.body[: self.heading_length]


def term_hash(term: str) -> int:
    return int.from_bytes(hashlib.blake2b(term.encode(), digest_size=8).digest())


@dataclass(frozen=True)
class TermVectors:
    """A forward index. A term's number is the place of its hash in the vocabulary."""

    vocabulary: NDArray[np.uint64]
    """Ascending."""
    tokens: NDArray[np.uint32]
    """The numbers of each passage's terms in reading order, one passage after another."""
    lengths: NDArray[np.int32]
    """A row for each passage, and a column for each of `FIELDS`."""

    @classmethod
    def of(cls, passages: Sequence[Analysed]) -> Self:
        terms = list(chain.from_iterable(passage.body for passage in passages))
        hashes = {term: term_hash(term) for term in set(terms)}
        ordered = sorted(hashes, key=hashes.__getitem__)
        numbers = {term: number for number, term in enumerate(ordered)}
        lengths = [(len(passage.body), passage.heading_length) for passage in passages]
        return cls(
            np.fromiter(map(hashes.__getitem__, ordered), np.uint64),
            np.fromiter(map(numbers.__getitem__, terms), np.uint32),
            np.array(lengths, np.int32).reshape(-1, len(FIELDS)),
        )

    @classmethod
    def joined(cls, parts: Sequence[tuple["TermVectors", NDArray[np.int32]]]) -> Self:
        """The passages at the given positions of each part, and only the terms that they use."""
        blocks = [(part, block) for part, positions in parts for block in _blocks(positions)]
        used = (
            part.vocabulary[np.bincount(part.tokens_of(block)).nonzero()] for part, block in blocks
        )
        vocabulary = _distinct(np.concatenate([np.empty(0, np.uint64), *used]))
        lengths = np.concatenate([part.lengths[positions] for part, positions in parts])
        tokens, filled = np.empty(lengths[:, 0].sum(), np.uint32), 0
        for part, block in blocks:
            renumbered = vocabulary.searchsorted(part.vocabulary)[part.tokens_of(block)]
            tokens[filled : (filled := filled + len(renumbered))] = renumbered
        return cls(vocabulary, tokens, lengths)

    @cached_property
    def _starts(self) -> NDArray[np.int64]:
        return np.concatenate([[0], self.lengths[:, 0].cumsum()])

    def tokens_of(self, positions: NDArray[np.int32]) -> NDArray[np.uint32]:
        spans = map(slice, self._starts[positions].tolist(), self._starts[positions + 1].tolist())
        return np.concatenate([self.tokens[:0], *map(self.tokens.__getitem__, spans)])

    def matches(self, positions: NDArray[np.int32], hashes: NDArray[np.uint64]) -> np.ndarray:
        """For each token of the passages, the place of its term among `hashes`, from 1, or 0."""
        places = np.zeros(len(self.vocabulary), np.min_scalar_type(len(hashes)))
        if len(places):
            numbers = self.vocabulary[:-1].searchsorted(hashes)
            [known] = (self.vocabulary[numbers] == hashes).nonzero()
            places[numbers[known]] = known + 1
        return places.take(self.tokens_of(positions))

    def number_of(self, hashed: np.uint64) -> int | None:
        number = int(self.vocabulary.searchsorted(hashed))
        known = number < len(self.vocabulary) and self.vocabulary[number] == hashed
        return number if known else None


@dataclass(frozen=True)
class Postings:
    """The rows that hold each term of a `TermVectors`, in each field."""

    starts: NDArray[np.int64]
    """Where each list begins: the first term's in each of `FIELDS`, then the second term's."""
    rows: NDArray[np.uint32]

    @classmethod
    def of(cls, terms: TermVectors, rows: NDArray[np.int64]) -> Self:
        """A counting sort, a block at a time, so that it needs little memory beyond its result."""
        counts = np.zeros(len(terms.vocabulary) * len(FIELDS), np.int64)
        blocks = []
        for block in _blocks(np.arange(len(rows), dtype=np.int32)):
            body, heading = terms.lengths[block].T
            entries = (terms.tokens_of(block).astype(np.int64) << 33) | rows[block].repeat(body)
            in_heading = entries[_runs(body.cumsum() - body, heading)] | (1 << 32)
            entries = _distinct(np.concatenate([entries, in_heading]))
            sizes = np.bincount(entries >> 32, minlength=len(counts))
            [lists] = sizes.nonzero()
            blocks.append((lists, counts[lists], sizes[lists], entries.astype(np.uint32)))
            counts += sizes
        starts = np.concatenate([[0], counts.cumsum()])
        holders = np.empty(starts[-1], np.uint32)
        for lists, earlier, sizes, found in blocks:
            holders[_runs(starts[lists] + earlier, sizes)] = found
        return cls(starts, holders)

    def of_term(self, field: Field, number: int) -> NDArray[np.uint32]:
        at = number * len(FIELDS) + FIELDS.index(field)
        return self.rows[self.starts[at] : self.starts[at + 1]]


class Lengths:
    """A bit-sliced index of one field's lengths, which sums them over any rows in microseconds."""

    def __init__(self, rows: NDArray[np.int64], lengths: NDArray[np.int32]) -> None:
        bits = range(int(lengths.max()).bit_length())
        self._slices = [bitmap_of(rows[(lengths >> bit) & 1 == 1]) for bit in bits]

    def total(self, rows: BitMap) -> int:
        sizes = map(rows.intersection_cardinality, self._slices)
        return sum(size << bit for bit, size in enumerate(sizes))


def _blocks(positions: NDArray[np.int32]) -> list[NDArray[np.int32]]:
    starts = range(0, len(positions), _PASSAGES_AT_ONCE)
    return [positions[start : start + _PASSAGES_AT_ONCE] for start in starts]


def _runs(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The indices of several runs, one after another."""
    indices: np.ndarray = (starts - sizes.cumsum() + sizes).repeat(sizes) + np.arange(sizes.sum())
    return indices


def _distinct(values: np.ndarray) -> np.ndarray:
    """As `np.unique`, which hashes, and takes many times as long as this sort."""
    values.sort()
    return np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]])
