"""Hands texts to the reranker, in amounts that its tokenizer can take."""

from collections.abc import Iterable, Iterator

import numpy as np

from twinrank.load import allowance
from twinrank.models.base import PAIR_TOKENS, Reranker
from twinrank.search.candidates import Scores

# More than the model reads. A token takes a byte at least, whatever the script.
_QUERY_BYTES, _TEXT_BYTES = 1024, 4096
# A tokenizer keeps all that it cuts off: each piece of the query with each piece of the text, at
# some 100 KB a pair of pieces. Small batches also let other searches be served in between.
_PIECE_BYTES = PAIR_TOKENS // 2
_PIECES_AT_ONCE, _PAIRS_AT_ONCE = 256, 32


def logits_of(query: str, texts: Iterable[str], reranker: Reranker) -> Scores:
    logits: list[float] = []
    for batch in _batches(_clipped(query, _QUERY_BYTES), texts):
        allowance().check()
        logits.extend(reranker.score(batch))
    return np.array(logits, np.float64)


def _batches(query: str, texts: Iterable[str]) -> Iterator[list[tuple[str, str]]]:
    batch: list[tuple[str, str]] = []
    pieces = 0
    for whole in texts:
        batch.append((query, text := _clipped(whole, _TEXT_BYTES)))
        pieces += _pieces(query) * _pieces(text)
        if pieces >= _PIECES_AT_ONCE or len(batch) == _PAIRS_AT_ONCE:
            yield batch
            batch, pieces = [], 0
    if batch:
        yield batch


def _clipped(text: str, size: int) -> str:
    return text[:size].encode(errors="replace")[:size].decode(errors="ignore")


def _pieces(text: str) -> int:
    return 1 + len(text.encode()) // _PIECE_BYTES
