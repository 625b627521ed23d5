"""Before against after, and the reasons for not switching."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from liveness.calibration.bounds import Scored
from liveness.calibration.contents import Shares
from liveness.calibration.footage import Footage
from liveness.errors import LivenessError
from liveness.evaluation.intervals import in_percent
from liveness.images import Array
from liveness.model.bounds import Bounds
from liveness.training import metrics
from liveness.training.takes import LIVE

FEWEST_TAKES, MOST_TAKES = 2, 200
_SWAPPED_BELOW = 0.35
"""The chance that a live frame outscores an attack; a model that knows nothing gets 0.5."""
_HTER_NOISE = 0.005
_MORE_KEPT_OUT = 0.1
"""How much more of the live frames may be lost where the HTER says nothing about them."""
_FEWEST_LET_IN = 0.2
_BOUNDS = "threshold", "live bound"


class Refusal(LivenessError):
    """The takes give no model that is safe to switch to."""

    def __init__(self, *reasons: str) -> None:
        super().__init__(f"not calibrated: {'; '.join(reasons)}")
        self.reasons = reasons


@dataclass(frozen=True)
class Side:
    """How one model does on frames that it was not fitted to."""

    site: Scored
    bounds: Bounds
    anchor_shares: Shares

    @property
    def site_shares(self) -> Shares:
        return self.site.shares(self.bounds)

    def hter(self, bound: float) -> float:
        return sum(metrics.error_rates(self.site.scores, self.site.samples.live, bound)) / 2


def check_count(takes: Sequence[Footage]) -> None:
    live = sum(take.live for take in takes)
    if min(live, len(takes) - live) < FEWEST_TAKES:
        raise Refusal(
            f"too few takes: {live} live and {len(takes) - live} of attacks are usable, and"
            f" leaving one out needs {FEWEST_TAKES} of each"
        )
    if len(takes) > MOST_TAKES:
        raise Refusal(f"{len(takes)} takes are over the limit of {MOST_TAKES}")


def check_labels(scores: Array, live: Array) -> None:
    """`scores` are from the model in use, which has seen none of these frames."""
    if live.all() or not live.any():
        return
    if (chance := metrics.area_under_curve(scores, live)) < _SWAPPED_BELOW:
        raise Refusal(
            f"the labels look swapped: the attacks score higher than the live faces in"
            f" {1 - chance:.0%} of pairs of frames"
        )


def harms(before: Side, after: Side, tightened: bool) -> list[str]:
    """Say how live people would lose. `tightened` means that a stricter bound was asked for."""
    found = []
    old, new = before.hter(before.bounds.threshold), after.hter(after.bounds.threshold)
    if new > old + _HTER_NOISE:
        found.append(f"the result is worse: HTER goes from {in_percent(old)} to {in_percent(new)}")
    old, new = before.site_shares[LIVE][1], after.site_shares[LIVE][1]
    cost = after.hter(after.bounds.live_bound) - before.hter(before.bounds.live_bound)
    if new < min(old, _FEWEST_LET_IN) or (cost > _MORE_KEPT_OUT / 2 and not tightened):
        found.append(
            "the result is worse: live frames rejected at the live bound go from"
            f" {in_percent(1 - old)} to {in_percent(1 - new)}"
        )
    old, new = 1 - before.anchor_shares[LIVE][0], 1 - after.anchor_shares[LIVE][0]
    if new > old + _MORE_KEPT_OUT:
        found.append(
            "unrecorded people would lose: the anchors' live frames rejected at the threshold go"
            f" from {in_percent(old)} to {in_percent(new)}"
        )
    return found


def leaks(before: Side, after: Side) -> list[str]:
    """Name the kinds of attack that reach either bound more often."""
    return [
        f"{kind} {where} ({in_percent(old[kind][bound])} to {in_percent(new[kind][bound])}"
        f" at the {_BOUNDS[bound]})"
        for where, old, new in (
            ("in the takes", before.site_shares, after.site_shares),
            ("among the anchors", before.anchor_shares, after.anchor_shares),
        )
        for kind in sorted(old.keys() - {LIVE})
        if new[kind][bound := int(np.subtract(new[kind], old[kind]).argmax())]
        > old[kind][bound] + 1e-6
    ]
