"""A least-squares RBF SVM on a reduced set of support vectors.

On left-out cameras the squared loss makes fewer errors than the hinge. Limiting the support vectors
makes scoring cheap and fitting linear in the samples, so that every camera, or every take, can be
left out in turn.
"""

import numpy as np

from liveness.images import Array
from liveness.model.rbf import Member, RbfSvm
from liveness.model.svm import Anchors

TEXTURE_SUPPORT, EMBEDDING_SUPPORT = 400, 1000
"""Support vectors. Texture has fewer, since it scores every frame."""
_JITTER = 1e-3
"""Added to the kernel's diagonal, since neighbouring frames make it nearly singular."""
_PIECE = 2000


class Solver:
    """Fits SVMs to any part of one set of samples, sharing the kernel between them."""

    def __init__(
        self, samples: Anchors, member: Member, penalty: float, support_vectors: int
    ) -> None:
        self._samples, self._member = samples, member
        self._signs = np.where(samples.live, 1, -1).astype(np.float32)
        odds = samples.weights.astype(np.float64)
        count = min(support_vectors, int(np.count_nonzero(odds)))
        self._support = np.random.default_rng(0).choice(len(odds), count, False, odds / odds.sum())
        vectors = samples.vectors.astype(np.float32)
        support = member.view(vectors[self._support])
        kernel = RbfSvm(support, np.zeros(count), 0.0, member).kernel(vectors)
        self._stiffness = np.pad(kernel[self._support] + _JITTER * np.eye(count), (0, 1)) / penalty
        # Centred columns keep the normal equations accurate in single precision.
        self._centre = kernel.mean(axis=0)
        self._design = np.ones((len(kernel), count + 1), np.float32)
        np.subtract(kernel, self._centre, out=self._design[:, :-1])
        self._gram, self._target = self._sums(np.ones(len(odds), bool))

    def svm(self, rows: Array) -> RbfSvm:
        """Fit to the samples where the mask `rows` is true."""
        solution, kept = self._solve(rows), rows[self._support]
        support = self._member.view(self._samples.vectors[self._support[kept]])
        intercept = float(solution[-1] - solution[:-1] @ self._centre)
        return RbfSvm(support, solution[:-1][kept], intercept, self._member)

    def left_out_scores(self, folds: Array, rows: Array) -> Array:
        """Score each of `rows` with a fit to the rest of them outside its fold. Others get NaN."""
        scores = np.full(len(folds), np.nan)
        for fold in np.unique(folds[rows]):
            inside = rows & (folds == fold)
            scores[inside] = self._design[inside] @ self._solve(rows & ~inside)
        return scores

    def _solve(self, rows: Array) -> Array:
        gram, target = self._sums(~rows)
        kept = np.append(rows[self._support], True)
        system = (self._gram - gram + self._stiffness)[np.ix_(kept, kept)]
        solution = np.zeros(len(kept), np.float32)
        solution[kept] = np.linalg.solve(system, (self._target - target)[kept])
        solution[-1] += self._member.margin
        return solution

    def _sums(self, rows: Array) -> tuple[Array, Array]:
        """Return these samples' part of the normal equations.

        A take's frames are near copies, and in single precision their equations turn indefinite.
        """
        size = self._design.shape[1]
        gram, target = np.zeros((size, size)), np.zeros(size)
        for piece in np.array_split(np.flatnonzero(rows), np.count_nonzero(rows) // _PIECE + 1):
            roots = np.sqrt(self._samples.weights[piece], dtype=np.float64)
            part = self._design[piece] * roots[:, None]
            gram += part.T @ part
            target += part.T @ (roots * self._signs[piece])
        return gram, target
