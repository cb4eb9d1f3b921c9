"""The FastScan pass, beside a plain exact search."""

import numpy as np
import pytest
from pyroaring import BitMap

from twinrank.engine.local import segments
from twinrank.engine.local.quantization import QuantizedVectors
from twinrank.engine.local.segment import QUANTIZED_ROWS, Segment
from twinrank.engine.local.segments import Segments
from twinrank.engine.local.term_vectors import Analysed, TermVectors
from twinrank.engine.protocol import KEYS

ROWS = 8 * QUANTIZED_ROWS


@pytest.fixture(scope="module", params=[384, 33], ids=["four values a code", "one"])
def segment(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dense")
    rng = np.random.default_rng(0)
    # As with text, the vectors gather around topics.
    topics, noise = (rng.standard_normal((n, request.param), np.float32) for n in (40, ROWS))
    vectors = topics[rng.integers(len(topics), size=ROWS)] + noise
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    # Rows with gaps, so that a row is not mistaken for a position.
    keys = np.array([(100 + 3 * n, n, n) for n in range(ROWS)], KEYS)
    terms = TermVectors.of([Analysed([], 0)] * ROWS)
    sealed = Segment.seal(folder, [Segment(keys, vectors, terms)], BitMap(keys["row"]))
    return Segment.open(folder, sealed.name)


def nearest(segment, query, permitted, limit):
    found = Segments((segment,)).nearest(query, permitted, limit)
    return np.array(list(found)), list(found.values())


@pytest.mark.parametrize("share", [1, 0.5, 0.15, 0.01, 0.001])
def test_it_finds_the_nearest_permitted_rows_with_exact_cosines(segment, share, monkeypatch):
    monkeypatch.setattr(segments, "EXACT_ROWS", 0)
    rng, recalls = np.random.default_rng(1), []
    for query in segment.vectors[rng.integers(ROWS, size=20)]:
        passing = rng.random(ROWS) < share
        cosines = segment.vectors[passing] @ query
        exact = dict(zip(segment.keys["row"][passing].tolist(), cosines, strict=True))
        best = sorted(exact, key=exact.get, reverse=True)[:50]

        rows, found = nearest(segment, query, BitMap(exact), 50)
        assert len(rows) == len(best)
        assert found == pytest.approx([exact[row] for row in rows], abs=1e-5)
        recalls.append(len(set(best) & set(rows.tolist())) / len(best))
    assert np.mean(recalls) >= 0.99


def test_a_broad_filter_that_leaves_out_the_querys_topic_still_fills_the_list(segment):
    query = segment.vectors[0]
    cosines = segment.vectors @ query
    farther = cosines < np.median(cosines)
    rows, found = nearest(segment, query, BitMap(segment.keys["row"][farther]), 10)
    assert farther[segment.positions(rows)].all()
    assert found == pytest.approx(np.sort(cosines[farther])[::-1][:10], abs=1e-3)


def test_a_small_scope_is_exact_however_poor_the_sketch(segment, monkeypatch):
    monkeypatch.setattr(QuantizedVectors, "shortlist", lambda *_: np.empty(0, np.int32))
    query, some = segment.vectors[0], slice(segments.EXACT_ROWS)
    _, found = nearest(segment, query, BitMap(segment.keys["row"][some]), 50)
    assert found == pytest.approx(np.sort(segment.vectors[some] @ query)[::-1][:50], abs=1e-5)
