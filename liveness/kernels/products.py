"""A matrix times one vector, with the matrix in bytes, because reading it is the cost."""

import math

import numpy as np

from liveness.images import Array
from liveness.kernels._products import multiply

_LONGEST = 32_000
"""Of the vector and of each row, in their units, so that no sum overflows."""


def _in_bytes(matrix: Array) -> tuple[Array, Array]:
    largest, lengths = np.abs(matrix).max(axis=1, initial=1e-20), np.linalg.norm(matrix, axis=1)
    units = np.maximum(largest / 127, lengths / _LONGEST).astype(np.float32)
    return np.rint(matrix / units[:, None]).astype(np.int8, order="C"), units


def rounded(matrix: Array) -> Array:
    """Return the matrix that a `ByteMatrix` makes of this one: the same to about two digits."""
    rows, units = _in_bytes(matrix)
    return np.asarray(rows * units[:, None])


class ByteMatrix:
    """It serves one thread."""

    def __init__(self, matrix: Array) -> None:
        self._matrix, (rows, self._units) = matrix, _in_bytes(matrix)
        rows = np.pad(rows, ((0, -len(rows) % 4), (0, 0)))
        whole, sums = np.empty(matrix.shape[1], np.int16), np.empty(len(rows), np.float32)
        self._buffers, self._sums = (rows.data, whole.data, sums.data), sums[: len(matrix)]

    def __call__(self, vector: Array) -> Array:
        if vector.shape != self._matrix.shape[1:]:
            raise ValueError(f"a vector of {vector.shape} does not fit {self._matrix.shape}")
        (rows, whole, sums), unit = self._buffers, math.sqrt(vector.dot(vector)) / _LONGEST or 1.0
        multiply(rows, vector, 1 / unit, whole, sums)
        return np.asarray(self._sums * self._units * unit)

    def __reduce__(self) -> tuple[type["ByteMatrix"], tuple[Array]]:
        return ByteMatrix, (self._matrix,)
