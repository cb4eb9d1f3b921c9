"""Our ranking measures, beside trec_eval's."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from twinrank.quality.measures import NAMES, measure

ir_measures = pytest.importorskip("ir_measures", reason="it has no wheel for this platform")

DOCUMENTS = st.sampled_from("abcdefghijklmnop")


@given(st.dictionaries(DOCUMENTS, st.integers(0, 3), min_size=1), st.lists(DOCUMENTS, unique=True))
def test_the_measures_are_trec_evals(grades, run):
    theirs = list(map(ir_measures.parse_measure, ["nDCG@10", "SetR", "P@5", "RR@10"]))
    scores = {document: -float(place) for place, document in enumerate(run)}
    expected = ir_measures.calc_aggregate(theirs, {"q": grades}, {"q": scores} if run else {})
    ours = [measure(name, [grades], [run])[0] for name in NAMES]
    assert ours == pytest.approx([expected[each] for each in theirs])
