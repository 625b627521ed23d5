"""95% intervals for error rates, from resampling whole takes.

Frames of one take are near copies, so the take is the unit. Each draw gives every take a random
weight (Rubin's Bayesian bootstrap). Half a take of nothing but errors and half a take of none
join each draw, as in Jeffreys' interval: otherwise three faultless takes would prove a rate of 0.
"""

import msgspec
import numpy as np

from liveness.images import Array

_DRAWS = 2000
_TAILS = (0.025, 0.975)


class Rate(msgspec.Struct, frozen=True):
    value: float
    low: float
    high: float
    count: int
    """The frames or attempts that it is a share of."""
    takes: int
    wrong: int

    def __str__(self) -> str:
        return f"{in_percent(self.value)} ({100 * self.low:.1f}-{100 * self.high:.1f})"


def in_percent(share: float) -> str:
    """Show a share alike however it was summed, even midway between two tenths of a per cent."""
    return f"{abs(round(float(share), 9)):.1%}"


def rate(wrong: Array, take: Array) -> Rate | None:
    """Return the share of rows that are `wrong`, given each row's take; None if there are none."""
    return mean_rate((wrong, take))


def mean_rate(*classes: tuple[Array, Array]) -> Rate | None:
    """Return the mean of several such shares, as HTER is of two. Each is resampled alone."""
    if not all(len(wrong) for wrong, _ in classes):
        return None
    rng = np.random.default_rng(0)
    value = float(np.mean([wrong.mean() for wrong, _ in classes]))
    draws = np.mean([_resampled(wrong, take, rng) for wrong, take in classes], axis=0)
    low, high = np.quantile(draws, _TAILS).tolist()
    count, takes = (sum(len(f(take)) for _, take in classes) for f in (np.ravel, np.unique))
    errors = sum(int(wrong.sum()) for wrong, _ in classes)
    return Rate(value, min(low, value), max(high, value), count, takes, errors)


def _resampled(wrong: Array, take: Array, rng: np.random.Generator) -> Array:
    _, index, sizes = np.unique(take, return_inverse=True, return_counts=True)
    usual = sizes.mean()
    errors = np.append(np.bincount(index, wrong), (usual, 0))
    weights = rng.gamma(np.append(np.ones(len(sizes)), (0.5, 0.5)), size=(_DRAWS, len(errors)))
    return np.asarray(weights @ errors / (weights @ np.append(sizes, (usual, usual))))
