"""PCA to a share of the variance and the textbook RBF SVM, as the MB-LBP paper has them."""

import numpy as np

from liveness.errors import LivenessError
from liveness.images import Array
from liveness.model.rbf import Member, RbfSvm
from liveness.model.svm import STORED, Projection
from liveness.papers.extra import papers_extra
from liveness.papers.folds import require_both_classes

with papers_extra():
    import scipy.linalg
    from sklearn.svm import SVC

VARIANCE = 0.95
PENALTY = 1.0
GAMMA = 1.0
"""Over the total variance. The paper names neither, so both are scikit-learn's usual choices."""
MOST_FRAMES = 12_000
"""The kernel matrix grows with the square of the training frames."""
_CHUNK = 2048


class ExactSvm:
    """Fits SVMs to any part of one training set, sharing its projection and kernel."""

    def __init__(self, features: Array, live: Array, pca: bool) -> None:
        self.projection, self._live = _fit_projection(features, pca), live
        self.vectors = self.projection(features).astype(STORED).astype(np.float32)
        self._kernel = RbfSvm(self.vectors, np.zeros(0), 0.0, Member(GAMMA)).kernel(self.vectors)
        self.svm = self._fit(np.arange(len(live)))[0]

    def __call__(self, features: Array) -> Array:
        parts = np.array_split(features, len(features) // _CHUNK + 1)
        return np.concatenate([self.svm(self.projection(part)) for part in parts])

    def left_out_scores(self, folds: Array) -> Array:
        """Score each training frame with an SVM fitted to the other folds."""
        scores = np.zeros(len(folds))
        for fold in np.unique(folds):
            inside = folds == fold
            svm, support = self._fit(np.flatnonzero(~inside))
            kernel = self._kernel[np.ix_(inside, support)]
            scores[inside] = kernel @ svm.weights + svm.intercept
        return scores

    def _fit(self, rows: Array) -> tuple[RbfSvm, Array]:
        require_both_classes(self._live[rows], "a training set")
        svm = SVC(C=PENALTY, kernel="precomputed", class_weight="balanced")
        svm.fit(self._kernel[np.ix_(rows, rows)], self._live[rows])
        support = rows[svm.support_]
        weights, intercept = svm.dual_coef_[0], float(svm.intercept_[0])
        return RbfSvm(self.vectors[support], weights, intercept, Member(GAMMA)), support


def _fit_projection(features: Array, pca: bool) -> Projection:
    mean, variance = features.mean(axis=0), features.var(axis=0).sum()
    if variance < 1e-3:
        raise LivenessError("the frames are all alike; record takes with a moving face")
    axes = _principal_axes(features - mean) if pca else np.zeros((0, len(mean)))
    scale = np.full(len(mean), variance**-0.5, np.float32)
    return Projection(mean, scale, axes.astype(STORED).astype(np.float32))


def _principal_axes(centred: Array) -> Array:
    """Decompose the smaller of the two scatter matrices, several times faster than a full SVD."""
    wide = centred.shape[1] > len(centred)
    scatter = centred @ centred.T if wide else centred.T @ centred
    values, vectors = scipy.linalg.eigh(scatter, overwrite_a=True, driver="evd")
    values, vectors = values[::-1], vectors.T[::-1]
    count = np.searchsorted(np.cumsum(values), VARIANCE * values.sum()) + 1
    axes = np.ascontiguousarray(vectors[:count])
    return np.asarray(axes @ centred / np.sqrt(values[:count, None]) if wide else axes)
