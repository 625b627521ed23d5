"""Choosing, on a training set alone, the descriptors that carry over between sessions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from liveness.images import Array
from liveness.model.rbf import Member
from liveness.model.svm import Anchors
from liveness.papers.folds import require_both_classes
from liveness.training.feature_config import CORE
from liveness.training.fit import PENALTY
from liveness.training.projection import GAMMA
from liveness.training.samples import Samples, Sampling
from liveness.training.solver import TEXTURE_SUPPORT, Solver
from liveness.training.takes import Take


@dataclass(frozen=True)
class _Trial:
    descriptors: tuple[int, ...]
    augment: bool
    separation: float


def has_sessions(takes: Sequence[Take]) -> bool:
    """Whether there are several sessions, each with live takes and attacks."""
    sessions = {take.session for take in takes}
    return len(sessions) > 1 and len({(t.session, t.live) for t in takes}) == 2 * len(sessions)


def choose_descriptors(takes: Sequence[Take], samples: Samples, sampling: Sampling) -> Sampling:
    """Add descriptors to the core while that separates the classes better on left-out sessions.

    Their varied copies are scored too, since two sessions show little of how a third may differ.
    That is done with and without augmentation, and the better of both is returned. The face-only
    classifier keeps its descriptors.
    """
    feature_config = sampling.feature_config
    families = np.split(samples.features, np.cumsum(feature_config.sizes())[:-1], axis=1)
    scaled = [
        descriptor.weight * family / max(family.var(axis=0).sum(), 1e-6) ** 0.5
        for descriptor, family in zip(feature_config.descriptors, families, strict=True)
    ]
    sessions = np.array([take.session for take in takes])[samples.takes]

    tested = samples.views != "printed"

    def trial(descriptors: tuple[int, ...], augment: bool) -> _Trial:
        features = np.hstack([scaled[index] for index in descriptors])
        scores = np.zeros(len(sessions))
        for session in np.unique(sessions):
            known, held = (sessions != session) & (samples.real | augment), sessions == session
            scores[held & tested] = _fit_and_score(features, samples, known, held & tested)
        return _Trial(descriptors, augment, separation(scores[tested], samples.live[tested]))

    def grown(start: _Trial) -> _Trial:
        unused = [
            n
            for n, descriptor in enumerate(feature_config.descriptors)
            if descriptor.weight and n not in start.descriptors
        ]
        trials = [
            start,
            *(trial((*start.descriptors, descriptor), start.augment) for descriptor in unused),
        ]
        best = max(trials, key=lambda each: each.separation)
        return start if best is start else grown(best)

    core = tuple(
        index for index, descriptor in enumerate(feature_config.descriptors) if descriptor in CORE
    )
    ends = [grown(trial(core, augment)) for augment in (False, True)]
    best = max(ends, key=lambda each: each.separation)
    descriptors = [
        descriptor if index in best.descriptors else msgspec.structs.replace(descriptor, weight=0)
        for index, descriptor in enumerate(feature_config.descriptors)
        if index in best.descriptors or descriptor.face_weight
    ]
    chosen = msgspec.structs.replace(feature_config, descriptors=tuple(descriptors))
    return replace(sampling, feature_config=chosen, augment=best.augment)


def _fit_and_score(features: Array, samples: Samples, known: Array, held: Array) -> Array:
    """Fit the product's SVM to the `known` rows, with classes weighing alike, and score `held`."""
    live = samples.live[known]
    require_both_classes(live, "a session")
    spread = max(features[known].var(axis=0).sum(), 1e-6) ** 0.5
    vectors = ((features - features[known].mean(axis=0)) / spread).astype(np.float32)
    weights = 0.5 / np.where(live, live.sum(), (~live).sum())
    kinds, groups, opinions = samples.kinds[known], samples.takes[known], samples.opinions[known]
    anchors = Anchors(vectors[known], kinds, groups, weights, opinions)
    solver = Solver(anchors, Member(GAMMA), PENALTY, TEXTURE_SUPPORT)
    return solver.svm(np.ones_like(live))(vectors[held])


def separation(scores: Array, live: Array) -> float:
    """Return d', the gap between the classes' means in deviations. It still ranks at no error."""
    deviation = np.sqrt((scores[live].var() + scores[~live].var()) / 2)
    return float((scores[live].mean() - scores[~live].mean()) / (deviation + 1e-9))
