"""Setting both bounds on left-out scores, and never so low that an attack passes more often."""

from dataclasses import dataclass

import numpy as np

from liveness.calibration.contents import Shares
from liveness.images import Array
from liveness.model.bounds import Bounds
from liveness.model.svm import Anchors
from liveness.training import metrics
from liveness.training.takes import LIVE

RECORDED_APCER = 0.03
"""The share of a recorded kind's left-out frames that may reach the live bound."""
_GAP = 0.05
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Scored:
    """Samples, each with a score from a fit that did not see it."""

    samples: Anchors
    scores: Array

    def shares(self, bounds: Bounds) -> Shares:
        return {
            kind: (self._share(kind, bounds.threshold), self._share(kind, bounds.live_bound))
            for kind in np.unique(self.samples.kinds).tolist()
        }

    def lowest_bound(self, kind: str, share: float) -> float:
        """Return the lowest bound that at most this share of a kind reaches."""
        if share >= 1 - _ROUNDING:
            return -np.inf
        rows = self.samples.kinds == kind
        order = np.argsort(-self.scores[rows])
        reached = np.cumsum(self._weights(rows)[order])
        first_kept_out = self.scores[rows][order][np.argmax(reached > share + _ROUNDING)]
        return float(first_kept_out + 1e-6)

    def _share(self, kind: str, bound: float) -> float:
        rows = self.samples.kinds == kind
        return float(self._weights(rows) @ (self.scores[rows] >= bound))

    def _weights(self, rows: Array) -> Array:
        weights = self.samples.weights[rows].astype(np.float64)
        return np.asarray(weights / weights.sum())


def natural_bounds(site: Scored, anchors: Scored, max_apcer: float | None) -> Bounds:
    """Return the HTER point, and the bound that holds attacks to their allowed share.

    A few takes of one sitting are often far apart and say little about where the line belongs, so
    the anchors of left-out cameras weigh as much as they do.
    """
    parts = site, anchors
    threshold = metrics.eer_threshold(
        np.concatenate([part.scores for part in parts]),
        np.concatenate([part.samples.live for part in parts]),
        np.concatenate([_balanced(part.samples) for part in parts]),
    )
    limits = [(site, RECORDED_APCER)]
    if max_apcer is not None:
        limits += [(site, max_apcer), (anchors, max_apcer)]
    strict = [
        part.lowest_bound(kind, share)
        for part, share in limits
        for kind in set(part.samples.kinds) - {LIVE}
    ]
    return Bounds(threshold, max(threshold + _GAP, *strict))


def raised(bounds: Bounds, scored: Scored, before: Shares) -> Bounds:
    """Raise the bounds until no kind of attack reaches either more often than `before`."""
    threshold, live_bound = bounds.threshold, bounds.live_bound
    for kind in before.keys() - {LIVE}:
        threshold = max(threshold, scored.lowest_bound(kind, before[kind][0]))
        live_bound = max(live_bound, scored.lowest_bound(kind, before[kind][1]))
    return Bounds(threshold, max(live_bound, threshold + _GAP))


def _balanced(samples: Anchors) -> Array:
    weights, live = samples.weights.astype(np.float64), samples.live
    return np.asarray(weights / np.where(live, weights[live].sum(), weights[~live].sum()))
