"""Raising both bounds on left-out scores, so that no attack passes more often than before."""

from dataclasses import dataclass

import numpy as np

from liveness.images import Array
from liveness.model.bounds import Bounds
from liveness.model.svm import Anchors
from liveness.training.takes import LIVE

Shares = dict[str, tuple[float, float]]
"""For each label, the shares of its frames that reach the threshold and the live bound."""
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


def limited(bounds: Bounds, scored: Scored, share: float) -> Bounds:
    """Raise the live bound until at most this share of each kind of attack reaches it."""
    kinds = set(scored.samples.kinds) - {LIVE}
    strict = [scored.lowest_bound(kind, share) for kind in kinds]
    return Bounds(bounds.threshold, max(bounds.live_bound, *strict))


def raised(bounds: Bounds, scored: Scored, before: Shares) -> Bounds:
    """Raise the bounds until no kind of attack reaches either more often than `before`."""
    threshold, live_bound = bounds.threshold, bounds.live_bound
    for kind in before.keys() - {LIVE}:
        threshold = max(threshold, scored.lowest_bound(kind, before[kind][0]))
        live_bound = max(live_bound, scored.lowest_bound(kind, before[kind][1]))
    return Bounds(threshold, max(live_bound, threshold + _GAP))
