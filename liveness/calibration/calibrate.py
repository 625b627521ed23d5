"""From a model and takes to a calibrated model, or to the reasons against one."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from liveness.calibration import comparison
from liveness.calibration.bounds import limited, raised
from liveness.calibration.comparison import Refusal, Side
from liveness.calibration.contents import Contents, remembering
from liveness.calibration.footage import Footage
from liveness.calibration.refit import Settings
from liveness.calibration.trial import Trial
from liveness.model.base import Binding, Model
from liveness.model.bounds import Bounds
from liveness.model.drift import SITE_GROUPS_FROM
from liveness.training.takes import LIVE

NIGHT_APCER = 0.03
"""The share of a recorded kind's frames that may reach the live bound at night."""
_STEP, _MOST_STEPS = 0.05, 10
"""In which the live bound rises while too many attempts of an attack open the door."""


@dataclass(frozen=True)
class Request:
    max_apcer: float | None = None
    night: bool = False
    base: Model | None = None
    """An uncalibrated model to move the takes to, from `Contents.moved_to`."""
    settings: Settings = field(default_factory=Settings)


@dataclass(frozen=True)
class Outcome:
    takes: Sequence[Footage]
    before: Side
    after: Side
    extends: bool
    """Whether `before` is an earlier calibration. Otherwise it is the model without any."""
    objections: list[str]
    costs: list[str]
    """What live people lose by `max_apcer`. Somebody has to agree to that before a switch."""
    candidate: Model
    only_stricter: bool
    night: bool
    leaking: Side | None = None
    """The fit before its bounds were raised, if an objection gives figures of that."""

    def model(self) -> Model:
        if self.objections:
            raise Refusal(*self.objections)
        return self.candidate


def merged(earlier: Sequence[Footage], new: Sequence[Footage]) -> list[Footage]:
    """Add takes. One that is given again counts once, under the label that it has now."""
    labels: dict[str, Footage] = {}
    for take in new:
        if (twin := labels.setdefault(take.id, take)).live != take.live:
            raise Refusal(f"{twin.name} and {take.name} are one recording, both live and an attack")
    return list(({take.id: take for take in earlier} | labels).values())


def calibrate(
    contents: Contents, takes: Sequence[Footage], binding: Binding, request: Request | None = None
) -> Outcome:
    """Fit to `takes`, whose vectors must be of this model's projection. May raise a Refusal.

    If they include all of the model's own takes, the result has to match that calibration. If
    not, the calibration is no yardstick any more, and the model without it is.
    """
    request = request or Request()
    comparison.check_count(takes)
    earlier = {(take.id, take.kind) for take in contents.takes}
    extends = bool(earlier) and earlier <= {(take.id, take.kind) for take in takes}
    trial = Trial(request.base or contents.base, takes, binding, request.settings)
    before = _before(trial, contents, extends)
    fresh = np.array([not extends or (take.id, take.kind) not in earlier for take in takes])
    rows = fresh[before.site.samples.groups - SITE_GROUPS_FROM]
    comparison.check_labels(before.site.scores[rows], before.site.samples.live[rows])

    scores, anchors = trial.left_out_scores(), trial.anchors(calibrated=True)

    def side(bounds: Bounds) -> Side:
        return trial.side(trial.with_bounds(bounds), scores, anchors)

    site = trial.frames(trial.base, scores)
    # Format 1 placed texture's bounds by the takes, and they stay while texture alone is refitted.
    usual = before.bounds if trial.base.confirmer is None else trial.bounds_of(trial.base)
    bounds = raised(raised(usual, site, before.site_shares), anchors, before.anchor_shares)
    if request.night:
        after = _holding_attacks(side, limited(bounds, site, NIGHT_APCER), None)
        objections = comparison.night_faults(after)
        objections += comparison.harms(before, after) if extends else []
    else:
        after = _holding_attacks(side, bounds, before)
        objections = comparison.harms(before, after)
    costs, leaking = [], None
    if objections:
        if leaks := comparison.leaks(before, unraised := side(usual)):
            leaking = unraised
            objections[0] = f"with bounds that stop that, {objections[0]}"
            objections.insert(0, f"attacks would pass more often: {', '.join(leaks)}")
    elif (most := request.max_apcer) is not None:
        strict = limited(limited(after.bounds, site, most), anchors, most)
        if strict != after.bounds:
            lenient, after = after, _holding_attacks(side, strict, after)
            yardstick = lenient if request.night and not extends else before
            costs = comparison.costs(yardstick, after)
            if comparison.shuts_out(lenient, after):
                objections = [f"with --max-apcer {most:g}, nobody would get in", *costs]
    model = remembering(trial.fitted(after.bounds), trial.base, takes, scores, request.max_apcer)
    how = trial.only_stricter, request.night, leaking
    return Outcome(takes, before, after, extends, objections, costs, model, *how)


def _before(trial: Trial, contents: Contents, extends: bool) -> Side:
    """The anchors are always compared with the uncalibrated model, so losses cannot add up."""
    anchors = trial.anchors(calibrated=False)
    if extends:
        side = trial.side(contents.model, trial.scores_in_use(contents), anchors)
    else:
        side = trial.side(contents.base, trial.scores_of(contents.base), anchors)
    return replace(side, anchor_shares=anchors.shares(trial.bounds_of(trial.base)))


def _holding_attacks(side: Callable[[Bounds], Side], bounds: Bounds, before: Side | None) -> Side:
    """Raise the live bound until no kind of attack opens the door more often than before."""
    allowed = before.opened if before else Counter()
    for step in range(_MOST_STEPS):
        after = side(Bounds(bounds.threshold, bounds.live_bound + step * _STEP))
        if not (after.opened - allowed).keys() - {LIVE}:
            break
    return after
