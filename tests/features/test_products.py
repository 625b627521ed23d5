"""The matrix of bytes against NumPy."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liveness.kernels.products import ByteMatrix, rounded


@given(st.integers(1, 9), st.integers(1, 3000), st.sampled_from([0, 1e-6, 1, 1e6]), st.booleans())
def test_a_byte_matrix_multiplies_as_its_rounded_self(rows, width, size, alike):
    """Numbers that are all alike make the largest sums."""
    numbers = np.random.default_rng(width).normal(alike, not alike, (rows + 1, width))
    matrix, vector = numbers[1:].astype(np.float32), (size * numbers[0]).astype(np.float32)
    near = rounded(matrix)
    assert np.abs(near - matrix).max() <= np.abs(matrix).max() / 250
    slack = float(2e-3 * np.linalg.norm(vector) * np.linalg.norm(matrix, axis=1).max())
    for each in matrix, near.astype(np.float16).astype(np.float32):
        found = pickle.loads(pickle.dumps(ByteMatrix(each)))(vector)
        assert found == pytest.approx(near @ vector, abs=slack)
    with pytest.raises(ValueError):
        ByteMatrix(matrix)(np.r_[vector, vector])
