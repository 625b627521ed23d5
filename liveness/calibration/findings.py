"""A calibration in plain words: what was tried, who gets in, what gets through, what to do next."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from liveness.calibration.calibrate import Outcome
from liveness.calibration.comparison import Refusal, Side
from liveness.evaluation.intervals import in_percent
from liveness.evaluation.opening import Opening, Point, counted, share
from liveness.training.takes import LIVE

_NOTICEABLE = 0.02
"""A rise in the share of live frames that miss the live bound."""
_ONLY_STRICTER = (
    "Only prints were recorded, so this calibration only makes the door stricter."
    " Add takes of a phone or tablet to have it let live people in more often, too."
)
_MEND = (
    "Check that each take has the right label and shows one face. Then record at least two takes"
    " of live people and two of attacks, with more people and a phone if you can, and calibrate"
    " again."
)


def accepted(outcome: Outcome, next_steps: Sequence[Point]) -> Opening:
    """Say what the new calibration changes, and above all what it costs."""
    before, after = outcome.before, outcome.after
    old, new = _reached(before), _reached(after)
    points = [*_counts(outcome), *next_steps]
    here = before.site_shares[LIVE][1] - after.site_shares[LIVE][1]
    elsewhere = before.anchor_shares[LIVE][1] - after.anchor_shares[LIVE][1]
    if max(here, elsewhere) > _NOTICEABLE:
        who = "live people will" if here > _NOTICEABLE else "people who were not recorded may"
        return Opening(f"Accepted, at a cost: {who} be kept out more often.", points, "mixed")
    hters = [in_percent(side.hter(side.bounds.threshold)) for side in (before, after)]
    if after.hter(after.bounds.threshold) > before.hter(before.bounds.threshold):
        cost = "Accepted, though it is slightly worse on these takes: HTER goes from {} to {}."
        return Opening(cost.format(*hters), points, "mixed")
    gains = [
        *(["more live frames"] if new[LIVE] > old[LIVE] else []),
        *(["fewer attack frames"] if _attacks(new) < _attacks(old) else []),
    ]
    change = f"{' and '.join(gains)} pass" if gains else "it does about as well as before"
    return Opening(f"Accepted: on these takes, {change}.", points, "good")


def refused(refusal: Refusal) -> Opening:
    why = "; ".join(refusal.reasons)
    points = [Point("Why", f"{why[0].upper()}{why[1:]}.")]
    if isinstance(refusal, Rejected):
        points += _counts(refusal.outcome, "would ")
    conclusion = "Refused. Nothing has changed: the camera keeps the model that it had."
    return Opening(conclusion, [*points, Point("Next", _MEND)], "bad")


class Rejected(Refusal):
    """A refusal that came after the fit, and so has figures to show."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(*outcome.objections)
        self.outcome = outcome


def _counts(outcome: Outcome, would: str = "") -> list[Point]:
    takes = sorted(outcome.takes, key=lambda take: (not take.live, take.kind))
    kinds = Counter(take.kind for take in takes)
    frames = Counter(outcome.after.site.samples.kinds.tolist())
    old, new = _reached(outcome.before), _reached(outcome.after)
    listed = ", ".join(f"{count} {kind}" for kind, count in kinds.items())
    earlier = "the earlier calibration" if outcome.extends else "the model without calibration"
    each = ", ".join(f"{kind} {new[kind]:,} of {frames[kind]:,}" for kind in kinds if kind != LIVE)
    others = [in_percent(s.anchor_shares[LIVE][1]) for s in (outcome.before, outcome.after)]
    points = [
        Point(
            "Tried",
            f"{counted(len(takes), 'take')} ({listed}) with {counted(frames.total(), 'frame')},"
            f" compared with {earlier}. A frame passes if it reaches the live bound.",
        ),
        Point(
            "Who gets in",
            f"{share(new[LIVE], frames[LIVE], 'live frame')} {would}pass, against {old[LIVE]:,}"
            f" ({in_percent(old[LIVE] / frames[LIVE])}) before. Of other people's frames, on the"
            f" model's own cameras, {others[1]} {would}pass, against {others[0]}.",
        ),
        Point(
            "What gets through",
            f"{share(_attacks(new), _attacks(frames), 'attack frame')} {would}pass, against"
            f" {_attacks(old):,} before: {each}.",
        ),
    ]
    return [*points, Point("Note", _ONLY_STRICTER)] if outcome.only_stricter else points


def _reached(side: Side) -> Counter[str]:
    """Count each label's frames that reach the live bound."""
    passed = np.asarray(side.site.scores >= side.bounds.live_bound)
    return Counter(side.site.samples.kinds[passed].tolist())


def _attacks(frames: Counter[str]) -> int:
    return frames.total() - frames[LIVE]
