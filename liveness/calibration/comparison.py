"""Before against after, and the reasons for not switching."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from liveness.calibration.bounds import Scored, Shares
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
"""How much more of the live frames may miss a bound, though no attempt is lost by it."""
_NOTICEABLE = 0.02
"""The loss of live frames from which a stricter bound has to be confirmed."""
_FEWEST_AT_NIGHT = 0.5
_BOUNDS = "threshold", "live bound"


class Refusal(LivenessError):
    """The takes give no model that is safe to switch to."""

    def __init__(self, *reasons: str) -> None:
        super().__init__(f"not calibrated: {'; '.join(reasons)}")
        self.reasons = reasons


@dataclass(frozen=True)
class Side:
    """How one model does on takes that it was not fitted to."""

    site: Scored
    bounds: Bounds
    anchor_shares: Shares
    attempts: Sequence[tuple[str, list[bool]]]
    """For each take, its label and whether each of its attempts opens the door."""

    @property
    def tried(self) -> Counter[str]:
        return Counter(kind for kind, opened in self.attempts for _ in opened)

    @property
    def opened(self) -> Counter[str]:
        return Counter(kind for kind, opened in self.attempts for each in opened if each)

    @property
    def site_shares(self) -> Shares:
        return self.site.shares(self.bounds)

    def hter(self, bound: float) -> float:
        return sum(metrics.error_rates(self.site.scores, self.site.samples.live, bound)) / 2


def are_enough(takes: Sequence[Footage]) -> bool:
    live = sum(take.live for take in takes)
    return min(live, len(takes) - live) >= FEWEST_TAKES


def check_count(takes: Sequence[Footage]) -> None:
    live = sum(take.live for take in takes)
    if not are_enough(takes):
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


def harms(before: Side, after: Side) -> list[str]:
    """Say how the door would be worse."""
    found = [
        f"more {kind} attempts would open the door: {_attempts(before, after, kind)}"
        for kind in sorted((after.opened - before.opened).keys() - {LIVE})
    ]
    found += _losses(before, after, _MORE_KEPT_OUT)
    old, new = before.hter(before.bounds.threshold), after.hter(after.bounds.threshold)
    if new > old + _HTER_NOISE:
        found.append(f"the result is worse: HTER goes from {in_percent(old)} to {in_percent(new)}")
    return found


def costs(before: Side, after: Side) -> list[str]:
    """Say what live people lose by a stricter bound that was asked for."""
    return _losses(before, after, _NOTICEABLE)


def shuts_out(before: Side, after: Side) -> bool:
    """Whether nobody would get in any more."""
    return bool(before.opened[LIVE] and not after.opened[LIVE]) or not after.site_shares[LIVE][1]


def night_faults(side: Side) -> list[str]:
    """Hold a night calibration to fixed limits, since without one nothing opens the door."""
    tried, opened = side.tried, side.opened
    if not 0 < tried[LIVE] < tried.total():
        return ["the takes are too short: people and attacks each need an attempt of 1 s or more"]
    found = [
        f"{kind} attempts would open the door at night: {opened[kind]} of {tried[kind]}"
        for kind in sorted(opened.keys() - {LIVE})
    ]
    if opened[LIVE] < _FEWEST_AT_NIGHT * tried[LIVE]:
        found.append(f"too few people would get in at night: {opened[LIVE]} of {tried[LIVE]}")
    return found


def _losses(before: Side, after: Side, allowed: float) -> list[str]:
    found = []
    if after.opened[LIVE] < before.opened[LIVE]:
        found.append(f"fewer live attempts would open the door: {_attempts(before, after, LIVE)}")
    for whose, old, new in (
        ("the takes'", before.site_shares, after.site_shares),
        ("unrecorded people would lose: the anchors'", before.anchor_shares, after.anchor_shares),
    ):
        if new[LIVE][1] < old[LIVE][1] - allowed:
            found.append(
                f"{whose} live frames rejected at the live bound go from"
                f" {in_percent(1 - old[LIVE][1])} to {in_percent(1 - new[LIVE][1])}"
            )
    return found


def _attempts(before: Side, after: Side, kind: str) -> str:
    return f"{after.opened[kind]} of {after.tried[kind]}, against {before.opened[kind]}"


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
