"""Error rates in the terms of ISO/IEC 30107-3. A score at or above the threshold is accepted."""

import numpy as np

from liveness.images import Array


def error_curve(
    scores: Array, live: Array, weights: Array | None = None
) -> tuple[Array, Array, Array]:
    """Return ascending thresholds, and the shares of attacks accepted and live rejected at each.

    The thresholds lie midway between neighbouring scores, with one more beyond each end. A score
    of minus infinity, for a frame with no face, is rejected at all of them.
    """
    weights = np.ones(len(scores)) if weights is None else weights
    found = np.isfinite(scores)
    values, rank = np.unique(scores[found].astype(np.float64), return_inverse=True)
    padded = np.concatenate([values[:1] - 1e-3, values, values[-1:] + 1e-3])

    def accepted(chosen: Array) -> Array:
        mass = np.bincount(rank, (weights * chosen)[found], len(values) + 1)
        return np.asarray(np.cumsum(mass[::-1])[::-1] / weights[chosen].sum())

    return (padded[1:] + padded[:-1]) / 2, accepted(~live), 1 - accepted(live)


def eer_threshold(scores: Array, live: Array, weights: Array | None = None) -> float:
    """Return the threshold at which both error rates are closest to equal."""
    thresholds, apcer, bpcer = error_curve(scores, live, weights)
    return float(thresholds[np.argmin(np.abs(apcer - bpcer))])


def apcer_threshold(scores: Array, live: Array, most: float, weights: Array | None = None) -> float:
    """Return the lowest threshold that accepts at most the share `most` of the attacks."""
    thresholds, apcer, _ = error_curve(scores, live, weights)
    return float(thresholds[np.argmax(apcer <= most)])


def error_rates(scores: Array, live: Array, threshold: float | Array) -> tuple[float, float]:
    """Return the share of attacks accepted and of live samples rejected. HTER is their mean."""
    accepted = scores >= threshold
    return float(accepted[~live].mean()), float((~accepted[live]).mean())


def equal_error_rate(scores: Array, live: Array) -> float:
    """Return the mean of both error rates where they are closest to equal."""
    return sum(error_rates(scores, live, eer_threshold(scores, live))) / 2


def area_under_curve(scores: Array, live: Array) -> float:
    """Return the chance that a live sample outscores an attack. A tie counts half."""
    attacks = np.sort(scores[~live])
    below, not_above = (np.searchsorted(attacks, scores[live], side) for side in ("left", "right"))
    return float((below + not_above).mean() / (2 * len(attacks)))
