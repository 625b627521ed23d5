"""Fitting the product's model: two SVMs, how they combine, and bounds from left-out cameras."""

from collections.abc import Callable, Sequence

import numpy as np

from liveness.features.embedding import EMBEDDING_SIZE, OF_THE_FACE
from liveness.features.extractor import FeatureConfig
from liveness.images import Array
from liveness.model.base import Fusion, Model
from liveness.model.bounds import Bounds
from liveness.model.confirmer import Confirmer, combined
from liveness.model.rbf import Ensemble, Member
from liveness.model.svm import STORED, Anchors, Projection, SvmClassifier
from liveness.training import metrics
from liveness.training.augmentation.views import NO_FACE, SHARES, SIMULATED
from liveness.training.folds import group_takes
from liveness.training.projection import for_embeddings, for_texture
from liveness.training.samples import Samples
from liveness.training.solver import EMBEDDING_SUPPORT, TEXTURE_SUPPORT, Solver
from liveness.training.takes import Take

PENALTY = 10_000.0
LIVE_APCER = 0.03
"""The share of left-out attack frames that may reach the live bound, unless another is given."""
_CAUTION, _CONFIRMED_GAP, _CONFIRMED_LIVE_APCER = 0.1, 0.1, 0.02
"""For the combined score. Its threshold lies above the EER point, since attacks on an unseen camera
are of more kinds than the recorded ones, and a wrong `live` costs more than a second try."""
MIN_GAP = 0.05
MOST_ANCHORS = 7000
_NEARLY_BEST = 1.15
_MOST_FOLDS = 32
_FULL_CAMERA = 50
"""A camera with fewer frames of a class weighs less than the others."""
_TEXTURE_WEIGHTS = np.linspace(0.6, 1.0, 5)
"""Texture always counts for something, since it alone sees every frame."""
_OPINION_WEIGHTS = np.linspace(0.01, 0.25, 25)
_FACES_DISMISSED = 0.001, 0.02
"""The shares of faces whose `faceness` is under 0, and under 1."""
_FACE_RIDGE, _FEWEST_WITHOUT_FACE = 0.05, 50


def fit_model(
    takes: Sequence[Take],
    samples: Samples,
    feature_config: FeatureConfig,
    together: Sequence[Sequence[str]] = (),
) -> Model:
    """Fit a model, with a fusion if the samples carry second opinions."""
    face_axis = _fit_face_axis(samples)
    samples = samples.rows(samples.views != NO_FACE)
    seen = np.unique(samples.takes)
    numbers, unit = group_takes([takes[index] for index in seen], together)
    groups = numbers[np.searchsorted(seen, samples.takes)]
    cameras = np.unique([take.camera for take in takes], return_inverse=True)[1][samples.takes]
    weights, live = sample_weights(samples, cameras), samples.live
    # Errors are weighed on frames as recorded, and on the same frames through other cameras.
    real, recorded = weights * samples.real, weights * ~np.isin(samples.views, list(SIMULATED))

    def fit_svm(
        rows: Array, weights: Array, projection: Projection, member: Member, support: int
    ) -> tuple[tuple[Projection, Ensemble, float, Anchors], Array]:
        """Also return each sample's score from an SVM that never saw its group."""
        vectors = np.concatenate([projection(part) for part in np.array_split(rows, 16)])
        anchors = Anchors(vectors.astype(STORED), samples.kinds, groups, weights, samples.opinions)
        solver, every = Solver(anchors, member, PENALTY, support), np.ones(len(rows), bool)
        parts = projection, Ensemble([solver.svm(every)]), PENALTY, _thin(anchors)
        return parts, solver.left_out_scores(groups % _MOST_FOLDS, every)

    large = weights * ~samples.small if (~samples.small).sum() > samples.small.sum() else weights
    projected = for_texture(samples.features, large, feature_config)
    texture_svm, texture = fit_svm(samples.features, large, *projected, TEXTURE_SUPPORT)
    projected = for_embeddings(samples.embeddings, weights)
    network_svm, network = fit_svm(samples.embeddings, weights, *projected, EMBEDDING_SUPPORT)

    texture_bounds = bounds_from(texture, live, real)
    margin = np.where(samples.small, 0, texture - texture_bounds.threshold)
    weight = _least_weight(lambda w: combined(network, margin, w), _TEXTURE_WEIGHTS, live, recorded)
    whole = combined(network, margin, weight)
    threshold = metrics.eer_threshold(whole, live, weights) + _CAUTION
    strict = bounds_from(whole, live, real, _CONFIRMED_LIVE_APCER).live_bound
    bounds = Bounds(threshold, max(strict, threshold + _CONFIRMED_GAP))
    notes = {
        "left_out": unit,
        "groups": len(set(groups)),
        "frames": int(samples.real.sum()),
        **{
            name: _eer(scores, live, real)
            for name, scores in (("eer", whole), ("eer_texture", texture), ("eer_network", network))
        },
    }
    return Model(
        SvmClassifier(feature_config, *texture_svm),
        texture_bounds,
        _fit_fusion(texture, samples.opinions, live, real),
        notes=notes,
        confirmer=Confirmer(*network_svm, face_axis, weight, bounds),
    )


def sample_weights(samples: Samples, cameras: Array) -> Array:
    """Weigh cameras equally, and both classes equally in all. The weights sum to 1."""
    from_live = samples.live | np.isin(samples.views, list(SIMULATED))
    weights = np.zeros(len(cameras), np.float32)
    for camera in np.unique(cameras):
        for side in (from_live, ~from_live):
            rows = side & (cameras == camera)
            fullness = min(1, np.count_nonzero(rows & samples.real) / _FULL_CAMERA) ** 0.7
            for view, share in SHARES.items():
                chosen = rows & (samples.views == view)
                weights[chosen] = share * fullness / max(chosen.sum(), 1)
    for side in (samples.live, ~samples.live):
        weights[side] /= 2 * weights[side].sum()
    return weights


def bounds_from(
    scores: Array, live: Array, weights: Array, max_apcer: float = LIVE_APCER
) -> Bounds:
    """Set the threshold at the EER point of left-out scores, and the live bound above it."""
    counted = weights > 0
    scores, live, weights = scores[counted], live[counted], weights[counted]
    threshold = metrics.eer_threshold(scores, live, weights)
    strict = metrics.apcer_threshold(scores, live, max_apcer, weights)
    return Bounds(threshold, max(strict, threshold + MIN_GAP))


def _eer(scores: Array, live: Array, weights: Array) -> float:
    _, apcer, bpcer = metrics.error_curve(scores, live, weights)
    return float(np.maximum(apcer, bpcer).min())


def _least_weight(
    scores_at: Callable[[float], Array], choices: Array, live: Array, weights: Array
) -> float:
    """Choose by one minus the AUC, which moves more smoothly than the EER.

    The weaker part is sure of itself where it is wrong, so it gets the least weight that will do.
    """
    curves = (metrics.error_curve(scores_at(choice), live, weights) for choice in choices)
    disorder = np.array([np.trapezoid(apcer, bpcer) for _, apcer, bpcer in curves])
    return float(choices[np.argmax(disorder <= _NEARLY_BEST * disorder.min() + 1e-9)])


def _fit_fusion(texture: Array, opinions: Array, live: Array, weights: Array) -> Fusion | None:
    if not opinions.any():
        return None
    weight = _least_weight(lambda w: texture + w * opinions, _OPINION_WEIGHTS, live, weights)
    return Fusion(weight, bounds_from(texture + weight * opinions, live, weights))


def _fit_face_axis(samples: Samples) -> Array:
    """Tell faces from other things by ridge regression, with the doubt on the side of a face."""
    axis, is_face = np.zeros(EMBEDDING_SIZE + 1, np.float32), samples.views != NO_FACE
    if np.count_nonzero(~is_face) < _FEWEST_WITHOUT_FACE:
        axis[-1] = 1
        return axis
    rows = samples.embeddings[:, OF_THE_FACE]
    faces, others = rows[is_face], rows[~is_face]
    scatter = np.cov(faces.T) + np.cov(others.T)
    scatter += _FACE_RIDGE * np.trace(scatter) / len(scatter) * np.eye(len(scatter))
    direction = np.linalg.solve(scatter, faces.mean(axis=0) - others.mean(axis=0))
    zero, one = np.quantile(faces @ direction, _FACES_DISMISSED)
    zero = min(zero, (faces.mean(axis=0) + others.mean(axis=0)) @ direction / 2)
    axis[OF_THE_FACE], axis[-1] = direction / (one - zero), -zero / (one - zero)
    return axis


def _thin(anchors: Anchors) -> Anchors:
    """Keep an even part of the samples, with the weight of the whole."""
    counted = np.flatnonzero(anchors.weights)
    kept = anchors.rows(np.sort(np.random.default_rng(0).permutation(counted)[:MOST_ANCHORS]))
    return Anchors(
        kept.vectors, kept.kinds, kept.groups, kept.weights / kept.weights.sum(), kept.opinions
    )
