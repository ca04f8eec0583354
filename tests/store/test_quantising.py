import numpy as np
import pytest

from memengine.index.reading import unit
from memengine.store import decode, encode


@pytest.mark.parametrize(("width", "outlier"), [(1, 0), (3, 0), (384, 0), (384, 20), (3072, 0)])
def test_a_stored_vector_takes_a_byte_a_dimension_and_keeps_its_cosines(width, outlier):
    drawn = np.random.default_rng(0).normal(size=(200, width))
    drawn[:, 0] += outlier
    vectors = unit(drawn)
    blobs = encode(vectors)
    assert {len(blob) for blob in blobs} == {width + 4}
    np.testing.assert_allclose(np.linalg.norm(decode(blobs), axis=1), 1, atol=1e-5)
    assert np.abs((decode(blobs) - vectors) @ vectors.T).mean() < (0.002 if outlier or width < 100 else 0.0005)


def test_a_vector_of_zeros_stays_one():
    vectors = np.array([[0, 0, 0], [0, -1, 0]], dtype=np.float32)
    np.testing.assert_allclose(decode(encode(vectors)), vectors, atol=1e-6, strict=True)
