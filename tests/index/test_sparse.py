"""The short cuts over a large table give what a pass over all of it gives."""

import numpy as np
import pytest

from memengine.index.sparse import Sparse, top

DICE = np.random.default_rng(0)
SCORES = {
    "distinct": DICE.random(100_000, dtype=np.float32),
    "bytes with ties": DICE.integers(0, 40, 100_000, dtype=np.uint8),
    "few above 0": (DICE.random(100_000) < 0.001).astype(np.float32),
    "the best are all in the sample": np.where(np.arange(100_000) % 13 == 0, 1, 0) + DICE.random(100_000, "f4"),
    "none": np.empty(0, dtype=np.float32),
}


@pytest.mark.parametrize("count", [1, 200, 6_000])
@pytest.mark.parametrize("scores", SCORES.values(), ids=SCORES)
def test_the_top_is_that_of_a_full_sort(scores, count):
    best = np.argsort(scores, kind="stable")[-count:]
    assert top(scores, count).tolist() == sorted(best[scores[best] > 0].tolist())


def test_a_sparse_column_combines_repeats_and_has_its_default_elsewhere():
    assert Sparse.of([7, 2, 7], [1, 5, 3])[np.array([-1, 2, 3, 7, 8])].tolist() == [0, 5, 0, 3, 0]
    assert Sparse.of([7, 2, 7], 1, np.add)[7] == 2 and Sparse.of()[7] == 0
