"""RBF decision functions, alone and as an ensemble in which the lowest score counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Annotated

import msgspec
import numpy as np

from liveness.images import Array
from liveness.model.bounds import Finite

_Index = Annotated[int, msgspec.Meta(ge=0)]


class Member(msgspec.Struct, frozen=True):
    """An SVM's kernel, and the components of a vector that it sees."""

    gamma: Annotated[float, msgspec.Meta(gt=0, le=1e9)]
    start: _Index = 0
    stop: _Index | None = None
    margin: Finite = 0.0
    """What fitting adds to the intercept, so that a weaker SVM decides only when it is sure."""

    def view(self, vectors: Array) -> Array:
        return vectors[..., self.start : self.stop]


class RbfSvm:
    """The sum of weight * exp(-gamma * distance^2) over the support vectors, plus an intercept."""

    def __init__(self, support: Array, weights: Array, intercept: float, member: Member) -> None:
        self.support, self.weights = support.astype(np.float32), weights.astype(np.float32)
        self.intercept, self.member = intercept, member
        self._half_lengths = np.vecdot(self.support, self.support) / 2

    def __call__(self, vectors: Array) -> Array:
        """Score one vector, or a row of scores for rows of vectors."""
        return np.asarray(self.kernel(vectors) @ self.weights + self.intercept)

    def kernel(self, vectors: Array) -> Array:
        seen = self.member.view(vectors)
        exponent: Array = seen @ self.support.T
        exponent -= self._half_lengths
        exponent -= np.vecdot(seen, seen)[..., None] / 2
        exponent *= 2 * self.member.gamma
        np.exp(exponent, out=exponent)
        return exponent


@dataclass(frozen=True)
class Ensemble:
    """A face is only as live as the least convinced SVM says. The first is the main one."""

    svms: Sequence[RbfSvm]

    def __call__(self, vectors: Array) -> Array:
        return reduce(np.minimum, [svm(vectors) for svm in self.svms])
