"""Each fusion, recomputed in plain Python from what the two retrievers return alone."""

import statistics

import pytest

QUERY = "change the card that my subscription is billed to"
DEPTH = 15


def search(demo, depth=DEPTH, mode="hybrid", **fusion):
    overrides = {"retrieval": {"depth": depth}, "fusion": fusion}
    fields = {
        "mode": mode,
        "rerank": False,
        "explain": True,
        "limit": depth,
        "overrides": overrides,
    }
    hits = demo.search(QUERY, **fields)["results"]
    return {
        hit["passage_id"]: hit["explain"]["fused" if mode == "hybrid" else mode] for hit in hits
    }


@pytest.fixture(scope="module")
def sides(demo):
    return {side: search(demo, mode=side) for side in ("sparse", "dense")}


def scaled(hits, passage, unit=lambda scores: max(scores) - min(scores)):
    return (hits[passage] - min(hits.values())) / unit(hits.values()) if passage in hits else 0


def reciprocal(hits, passage, k):
    return 1 / (k + 1 + list(hits).index(passage)) if passage in hits else 0


def check(fused, sides, score):
    expected = {passage: score(passage) for hits in sides.values() for passage in hits}
    assert fused == pytest.approx({passage: expected[passage] for passage in fused}, abs=1e-4)
    assert list(fused.values()) == pytest.approx(sorted(expected.values())[::-1][:DEPTH], abs=1e-4)


def test_rrf_takes_k_and_weights(demo, sides):
    sparse, dense = sides.values()
    fused = search(demo, k=5, sparse_weight=0.5, dense_weight=3)
    check(fused, sides, lambda p: 0.5 * reciprocal(sparse, p, 5) + 3 * reciprocal(dense, p, 5))


def test_weighted_takes_alpha_and_a_normalisation(demo, sides):
    sparse, dense = sides.values()
    fused = search(demo, method="weighted", alpha=0.3, normalisation="minmax")
    check(fused, sides, lambda p: 0.7 * scaled(sparse, p) + 0.3 * scaled(dense, p))

    def deviations(scores):
        return 5 * statistics.pstdev(scores)

    fused = search(demo, method="weighted", alpha=0.3, normalisation="zscore")
    check(
        fused,
        sides,
        lambda p: 0.7 * scaled(sparse, p, deviations) + 0.3 * scaled(dense, p, deviations),
    )


@pytest.mark.parametrize(("first", "second"), [("sparse", "dense"), ("dense", "sparse")])
def test_a_cascade_orders_one_sides_pool_by_the_other(demo, sides, first, second):
    everything = search(demo, depth=100, mode=second)
    expected = sorted(sides[first], key=lambda passage: -everything.get(passage, 0))
    assert list(search(demo, method="cascade", first=first)) == expected


def test_learned_is_its_readable_weights(demo, sides):
    sparse, dense = sides.values()
    weights = {
        "sparse_score": 0.1,
        "dense_score": 0.2,
        "sparse_rank": 0,
        "dense_rank": 0.3,
        "found_by_both": 0.4,
    }
    check(
        search(demo, method="learned", learned=weights),
        sides,
        lambda p: (
            0.1 * scaled(sparse, p)
            + 0.2 * scaled(dense, p)
            + 3 * reciprocal(dense, p, 10)
            + 0.4 * (p in sparse and p in dense)
        ),
    )
