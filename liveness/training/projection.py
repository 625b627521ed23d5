"""Scaling and PCA, from features or embeddings to the few components that an SVM sees."""

import numpy as np

from liveness.errors import LivenessError
from liveness.features.extractor import FeatureConfig
from liveness.images import Array
from liveness.model.rbf import Member
from liveness.model.svm import STORED, Projection

TEXTURE_COMPONENTS, EMBEDDING_COMPONENTS = 96, 256
GAMMA, EMBEDDING_GAMMA = 0.25, 0.35
"""Over the total variance, which the projection scales to 1."""
_WHITENING = 0.25
"""How far the embedding's components are evened out, from 0 to 1."""
_DRAWN = 8000
_SPARE_AXES, _POWER_STEPS = 32, 4


def for_texture(
    features: Array, weights: Array, feature_config: FeatureConfig
) -> tuple[Projection, Member]:
    """Give each descriptor as a whole the spread that its weight says."""
    drawn, sizes = _drawn(features, weights), feature_config.sizes()
    variances = np.add.reduceat(drawn.var(axis=0), np.cumsum([0, *sizes[:-1]]))
    if not variances.all():
        raise LivenessError("the frames are all alike; record takes with a moving face")
    spreads = np.array([descriptor.weight for descriptor in feature_config.descriptors])
    scale = np.repeat(spreads * variances**-0.5, sizes)
    return _fitted(drawn, scale, TEXTURE_COMPONENTS), Member(GAMMA)


def for_embeddings(embeddings: Array, weights: Array) -> tuple[Projection, Member]:
    drawn = _drawn(embeddings, weights)
    scale = 1 / (drawn.std(axis=0) + 1e-6)
    return _fitted(drawn, scale, EMBEDDING_COMPONENTS, _WHITENING), Member(EMBEDDING_GAMMA)


def principal_axes(centred: Array, count: int) -> tuple[Array, Array]:
    """Return the leading axes as rows, and the variance along each, by randomised SVD."""
    count = min(count, *centred.shape)
    shape = centred.shape[1], min(count + _SPARE_AXES, *centred.shape)
    basis = np.random.default_rng(0).standard_normal(shape, np.float32)
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    seen = (centred @ basis).astype(np.float64)
    variances, turn = np.linalg.eigh(seen.T @ seen / len(seen))
    return (basis @ turn).T[::-1][:count], variances[::-1][:count]


def _drawn(rows: Array, weights: Array) -> Array:
    odds = weights.astype(np.float64)
    count = min(_DRAWN, 4 * len(odds))
    return np.asarray(rows[np.random.default_rng(0).choice(len(odds), count, p=odds / odds.sum())])


def _fitted(drawn: Array, scale: Array, components: int, whitening: float = 0.0) -> Projection:
    mean, scale = drawn.mean(axis=0), scale.astype(np.float32)
    axes, variances = principal_axes((drawn - mean) * scale, components)
    gains = np.maximum(variances, 1e-6 * variances[0]) ** (-whitening / 2)
    axes = axes * gains[:, None] / (variances @ gains**2) ** 0.5
    units = np.abs(axes).max(axis=1, keepdims=True) / 127
    axes = np.rint(axes / units) * units  # 255 levels an axis are enough, and pack smaller
    return Projection(mean, scale, axes.astype(STORED).astype(np.float32))
