"""Fitting the product's model: weights, PCA, the SVM, and bounds from left-out cameras."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import PCA

from liveness.errors import LivenessError
from liveness.features.extractor import FeatureConfig
from liveness.images import Array
from liveness.kernels.products import rounded
from liveness.model.base import Bounds, Fusion, Model
from liveness.model.rbf import Ensemble, Member
from liveness.model.svm import STORED, Anchors, Projection, SvmClassifier
from liveness.training import metrics
from liveness.training.folds import group_takes
from liveness.training.samples import SHARES, Samples
from liveness.training.solver import SUPPORT_VECTORS, Solver
from liveness.training.takes import Take

COMPONENTS = 112, 96
MARGINS = 0.0, 0.5
"""Both are for the main SVM and for the face-only one."""
PENALTY = 10_000.0
GAMMA = 0.25
"""Over the total variance, which the projection scales to 1."""
LIVE_APCER = 0.03
"""The share of left-out attack frames that may reach the live bound, unless another is given."""
ALONE_LIVE_APCER, FUSED_LIVE_APCER = 0.065, 0.03
"""Those shares for a camera that was never seen, chosen by replaying attempts."""
MIN_GAP = 0.05
MOST_ANCHORS = 12_000
_NEARLY_BEST = 1.15
_MOST_FOLDS = 32
_PCA_SAMPLES = 6000
_FULL_CAMERA = 120
"""A camera with fewer frames of a class weighs less than the others."""


def fit_model(
    takes: Sequence[Take],
    samples: Samples,
    feature_config: FeatureConfig,
    together: Sequence[Sequence[str]] = (),
) -> Model:
    """Fit a model, with a fusion if the samples carry second opinions."""
    seen = np.unique(samples.takes)
    numbers, unit = group_takes([takes[index] for index in seen], together)
    groups = numbers[np.searchsorted(seen, samples.takes)]
    cameras = np.unique([take.camera for take in takes], return_inverse=True)[1][samples.takes]
    weights = sample_weights(samples, cameras)
    projection, members = fit_projection(samples.features, weights, feature_config)
    vectors = np.concatenate([projection(part) for part in np.array_split(samples.features, 16)])
    everything = Anchors(vectors.astype(STORED), samples.kinds, groups, weights, samples.opinions)
    ensemble, scores = _fit_ensemble(everything, members)
    real = samples.real
    left_out = _LeftOut(scores[real], samples.opinions[real], samples.live[real], weights[real])
    bounds, fusion = left_out.bounds(0.0), left_out.fusion()
    classifier = SvmClassifier(feature_config, projection, ensemble, PENALTY, _thin(everything))
    notes = {
        "left_out": unit,
        "groups": len(set(groups)),
        "frames": int(real.sum()),
        "eer": left_out.eer(0.0),
    }
    if fusion:
        notes["eer_with_second_opinion"] = left_out.eer(fusion.weight)
    return Model(classifier, bounds, fusion, notes=notes)


def _fit_ensemble(samples: Anchors, members: Sequence[Member]) -> tuple[Ensemble, Array]:
    """Also return each sample's score from an ensemble that never saw its group."""
    rows, svms, scores = np.ones(len(samples.groups), bool), [], []
    for member, support_vectors in zip(members, SUPPORT_VECTORS, strict=False):
        solver = Solver(samples, member, PENALTY, support_vectors)
        svms.append(solver.svm(rows))
        scores.append(solver.left_out_scores(samples.groups % _MOST_FOLDS, rows))
    return Ensemble(svms), np.min(scores, axis=0)


def sample_weights(samples: Samples, cameras: Array) -> Array:
    """Weigh cameras equally, and both classes equally in all. The weights sum to 1."""
    from_live = samples.live | (samples.views == "printed")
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


def fit_projection(
    features: Array, weights: Array, feature_config: FeatureConfig
) -> tuple[Projection, list[Member]]:
    """For each SVM, scale the descriptors by their weights and keep the components."""
    family_sizes = feature_config.sizes()
    odds = weights.astype(np.float64)
    count = min(_PCA_SAMPLES, 4 * len(odds))
    drawn = features[np.random.default_rng(0).choice(len(odds), count, p=odds / odds.sum())]
    mean = drawn.mean(axis=0)
    variances = np.add.reduceat(drawn.var(axis=0), np.cumsum([0, *family_sizes[:-1]]))
    if not variances.all():
        raise LivenessError("the frames are all alike; record takes with a moving face")
    scale = np.repeat(variances**-0.5, family_sizes).astype(np.float32)
    spreads = np.array(
        [(descriptor.weight, descriptor.face_weight) for descriptor in feature_config.descriptors],
        np.float32,
    ).T
    axes, members = np.empty((0, len(mean)), np.float32), []
    for own, most, margin in zip(spreads, COMPONENTS, MARGINS, strict=True):
        if own.any():
            spread = np.repeat(own, family_sizes)
            pca = PCA(min(most, *features.shape), svd_solver="randomized", random_state=0)
            pca.fit((drawn - mean) * scale * spread)
            members.append(Member(GAMMA, len(axes), len(axes) + pca.n_components_, margin))
            axes = np.r_[axes, pca.components_ * spread / pca.explained_variance_.sum() ** 0.5]
    return Projection(mean, scale, rounded(axes).astype(STORED).astype(np.float32)), members


def bounds_from(
    scores: Array, live: Array, weights: Array, max_apcer: float = LIVE_APCER
) -> Bounds:
    """Set the threshold at the EER point of left-out scores, and the live bound above it."""
    threshold = metrics.eer_threshold(scores, live, weights)
    strict = metrics.apcer_threshold(scores, live, max_apcer, weights)
    return Bounds(threshold, max(strict, threshold + MIN_GAP))


@dataclass(frozen=True)
class _LeftOut:
    """Scores of real frames from SVMs that never saw their group."""

    scores: Array
    opinions: Array
    live: Array
    weights: Array

    def bounds(self, opinion_weight: float) -> Bounds:
        most = FUSED_LIVE_APCER if opinion_weight else ALONE_LIVE_APCER
        scores = self.scores + opinion_weight * self.opinions
        return bounds_from(scores, self.live, self.weights, most)

    def eer(self, opinion_weight: float) -> float:
        scores = self.scores + opinion_weight * self.opinions
        _, apcer, bpcer = metrics.error_curve(scores, self.live, self.weights)
        return float(np.maximum(apcer, bpcer).min())

    def _disorder(self, opinion_weight: float) -> float:
        """One minus the AUC, which moves more smoothly with the weight than the EER."""
        scores = self.scores + opinion_weight * self.opinions
        _, apcer, bpcer = metrics.error_curve(scores, self.live, self.weights)
        return float(np.trapezoid(apcer, bpcer))

    def fusion(self) -> Fusion | None:
        if not self.opinions.any():
            return None
        # The network is sure of itself where it is wrong, so it gets the least weight that will do.
        weights = np.linspace(0.01, 0.25, 25)
        disorder = np.array([self._disorder(weight) for weight in weights])
        weight = float(weights[np.argmax(disorder <= _NEARLY_BEST * disorder.min())])
        return Fusion(weight, self.bounds(weight))


def _thin(anchors: Anchors) -> Anchors:
    """Keep an even part of the samples, with the weight of the whole."""
    rows = np.sort(np.random.default_rng(0).permutation(len(anchors.weights))[:MOST_ANCHORS])
    kept = anchors.rows(rows)
    return Anchors(
        kept.vectors, kept.kinds, kept.groups, kept.weights / kept.weights.sum(), kept.opinions
    )
