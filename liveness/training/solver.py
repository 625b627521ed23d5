"""An RBF SVM on a reduced set of support vectors.

The loss is the squared hinge, minimised in the primal by Newton's method (Keerthi, Chapelle and
DeCoste, 2006). Limiting the support vectors makes scoring cheap and fitting linear in the samples,
so that every camera, or every take, can be left out in turn.
"""

import numpy as np

from liveness.images import Array
from liveness.model.svm import Anchors, Machine

_NEWTON_STEPS = 12
_SETTLED = 0.002
"""Stop when no more than this share of the samples crosses the margin in a step."""


class Solver:
    """Fits machines to any part of one set of samples, sharing the kernel between them."""

    def __init__(
        self, samples: Anchors, gamma: float, penalty: float, support_vectors: int
    ) -> None:
        self._samples, self._gamma, self._penalty = samples, gamma, penalty
        self._signs = np.where(samples.live, 1, -1).astype(np.float32)
        odds = samples.weights.astype(np.float64)
        count = min(support_vectors, np.count_nonzero(odds))
        self._support = np.random.default_rng(0).choice(len(odds), count, False, odds / odds.sum())
        vectors = samples.vectors.astype(np.float32)
        kernel = Machine(vectors[self._support], np.zeros(count), 0.0, gamma).kernel(vectors)
        self._stiffness = np.pad(
            kernel[self._support].astype(np.float64) + 1e-4 * np.eye(count), (0, 1)
        )
        # Centred columns keep the normal equations accurate in single precision.
        self._centre = kernel.mean(axis=0)
        self._design = np.ones((len(kernel), count + 1), np.float32)
        np.subtract(kernel, self._centre, out=self._design[:, :-1])
        # Each fit starts from the last one's samples inside the margin, and only updates the sums.
        self._active = np.zeros(len(odds), bool)
        self._gram, self._target = np.zeros_like(self._stiffness), np.zeros(count + 1)
        self._start = np.ones(len(odds), bool)
        self._start = self._signs * (self._design @ self._solve(self._start)) < 1

    def machine(self, rows: Array) -> Machine:
        """Fit to the samples where the mask `rows` is true."""
        solution, kept = self._solve(rows), rows[self._support]
        support = self._samples.vectors[self._support[kept]]
        intercept = float(solution[-1] - solution[:-1] @ self._centre)
        return Machine(support, solution[:-1][kept], intercept, self._gamma)

    def left_out_scores(self, folds: Array, rows: Array) -> Array:
        """Score each of `rows` with a fit to the rest of them outside its fold. Others get NaN."""
        scores = np.full(len(folds), np.nan)
        for fold in np.unique(folds[rows]):
            inside = rows & (folds == fold)
            scores[inside] = self._design[inside] @ self._solve(rows & ~inside)
        return scores

    def _solve(self, rows: Array) -> Array:
        kept = np.append(rows[self._support], True)
        solution = np.zeros(len(kept), np.float32)
        active = rows & self._start
        for _ in range(_NEWTON_STEPS):
            self._activate(active)
            system = (self._gram + self._stiffness / self._penalty)[np.ix_(kept, kept)]
            solution[kept] = np.linalg.solve(system, self._target[kept])
            active = rows & (self._signs * (self._design @ solution) < 1)
            if np.mean(active != self._active) <= _SETTLED or not active.any():
                break
        return solution

    def _activate(self, active: Array) -> None:
        for sign, changed in ((1, active & ~self._active), (-1, self._active & ~active)):
            roots = np.sqrt(self._samples.weights[changed], dtype=np.float32)
            part = self._design[changed] * roots[:, None]
            self._gram += sign * (part.T @ part)
            self._target += sign * (part.T @ (roots * self._signs[changed]))
        self._active = active
