"""What the two approximations for large collections lose, beside the plain searches."""

import math
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import mean
from unittest.mock import patch

import numpy as np
from pyroaring import BitMap

from bench.datasets import query_vectors
from bench.lab import FOUR_SETS, Lab, main, sample, table
from bench.synthetic import stored_passages
from twinrank.domain.conditions import EVERYTHING
from twinrank.engine.local import keyword_search
from twinrank.engine.local.segment import Segment
from twinrank.engine.local.segments import Segments
from twinrank.engine.local.term_vectors import Analysed, TermVectors
from twinrank.engine.protocol import KEYS
from twinrank.search.understand import understand
from twinrank.service import Service
from twinrank.settings import Settings

_CUT_OFFS = 10, 50
_HEADER = [f"recall@{top}" for top in _CUT_OFFS]
_DEPTH = 100


def _queries(lab: Lab) -> list[str]:
    return [each.query for name in FOUR_SETS for each in sample(lab.questions(name), 50)]


def _recalls(found: list[list[float]], exact: list[list[float]]) -> list[float]:
    """Both hold scores, best first, so that a tie counts."""
    return [
        mean(
            sum(score >= best[:top][-1] - 1e-4 for score in scores[:top]) / len(best[:top])
            for scores, best in zip(found, exact, strict=True)
            if best
        )
        for top in _CUT_OFFS
    ]


def sketches(lab: Lab) -> None:
    """The four sets' real vectors, as one segment."""
    pages = (
        p for name in FOUR_SETS for p in stored_passages(lab.work / "twinrank", lab.load(name))
    )
    real = np.array([each["vector"] for page in pages for each in page])
    queries = query_vectors(_queries(lab))
    keys = np.array([(row, row, 0) for row in range(len(real))], KEYS)
    whole = Segment(keys, real, TermVectors.of([Analysed([], 0)] * len(real)))
    every = BitMap(range(len(real)))
    with tempfile.TemporaryDirectory() as folder:
        found, exact = (
            [list(Segments((segment,)).nearest(query, every, _DEPTH).values()) for query in queries]
            for segment in (Segment.seal(Path(folder), [whole], every), whole)
        )
    table(f"FastScan over {len(real):,} real vectors", _HEADER, [_recalls(found, exact)])


def drafts(lab: Lab) -> None:
    """On the large collection that `bench.scale` builds."""
    lab.server.stop()
    with closing(Service(Settings(data_dir=lab.work / "twinrank"))) as service:
        snapshot = service.engine.catch_up(service.collections.record("large"))
        view = snapshot.view(EVERYTHING)
        asked = [understand(query, view, []).keywords for query in _queries(lab)]
        found = [view.search(each, _DEPTH)["score"].tolist() for each in asked]
        with patch.object(keyword_search, "ONE_PASS_POSTINGS", math.inf):
            exact = [view.search(each, _DEPTH)["score"].tolist() for each in asked]
    lab.server.start()
    table("Two-pass BM25 at 1M", _HEADER, [_recalls(found, exact)])


if __name__ == "__main__":
    main(__doc__, [sketches, drafts])
