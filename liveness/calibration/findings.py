"""A calibration in plain words: what was tried, who gets in, what gets through, what to do next."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np

from liveness.calibration.calibrate import Outcome
from liveness.calibration.comparison import Refusal, Side
from liveness.evaluation.intervals import in_percent
from liveness.evaluation.opening import Opening, Point, counted, share
from liveness.training.takes import LIVE

_NOTICEABLE = 0.03
"""A rise in the share of live frames that miss the live bound."""
_ONLY_STRICTER = (
    "Only prints were recorded, so this calibration only makes the door stricter."
    " Add takes of a phone or tablet to have it let live people in more often, too."
)
_OLD_TAKES = (
    "{} of an earlier release {} only texture, which is compared frame by frame. The network's"
    " classifier is fitted to the newer takes, and needs two of people and two of attacks."
)
_STILL_OPEN = (
    "Some attacks still open the door. Add takes of them, or raise the live bound with"
    " --max-apcer 0.01."
)
_MEND = (
    "Check that each take has the right label and shows one face. Then record at least two takes"
    " of live people and two of attacks, with more people and a phone if you can, and calibrate"
    " again."
)
_NO_WORSE = "The model in use may already suit this camera. If it does not: "
_AGREE = "Give a larger --max-apcer, or --yes to accept the cost."


def accepted(outcome: Outcome, next_steps: Sequence[Point]) -> Opening:
    """Say what the new calibration changes, and above all what it costs."""
    before, after = outcome.before, outcome.after
    points = [*_counts(outcome), *next_steps]
    here = before.site_shares[LIVE][1] - after.site_shares[LIVE][1]
    elsewhere = before.anchor_shares[LIVE][1] - after.anchor_shares[LIVE][1]
    if _is_first_night(outcome) and not outcome.costs:
        return Opening("Accepted: this camera is now judged at night too.", points, "good")
    if outcome.costs or max(here, elsewhere) > _NOTICEABLE:
        if after.opened[LIVE] < before.opened[LIVE]:
            cost = "live people will be kept out more often"
        elif here > _NOTICEABLE:
            cost = "live people may have to wait longer"
        else:
            cost = "people who were not recorded may be kept out more often"
        return Opening(f"Accepted, at a cost: {cost}.", points, "mixed")
    gains = [
        *(["more people get in"] if after.opened[LIVE] > before.opened[LIVE] else []),
        *(
            ["fewer attacks get through"]
            if _attacks(after.opened) < _attacks(before.opened)
            else []
        ),
    ]
    hters = [in_percent(side.hter(side.bounds.threshold)) for side in (before, after)]
    change = f"HTER goes from {hters[0]} to {hters[1]}"
    if not gains and after.hter(after.bounds.threshold) > before.hter(before.bounds.threshold):
        return Opening(
            f"Accepted, though it is slightly worse on frames: {change}.", points, "mixed"
        )
    same = "the door opens just as it did before"
    tone: Literal["mixed", "good"] = "mixed" if _attacks(after.opened) else "good"
    return Opening(f"Accepted: on these takes, {' and '.join(gains) or same}.", points, tone)


def costly(outcome: Outcome) -> Opening:
    """Put the cost of a stricter bound to the installer."""
    points = [_sentence("Cost", outcome.costs), *_counts(outcome, "would ")]
    return Opening("The stricter bound would keep live people out more often.", points, "mixed")


def refused(refusal: Refusal) -> Opening:
    points, advice = [_sentence("Why", refusal.reasons)], _MEND
    if isinstance(refusal, Rejected):
        outcome = refusal.outcome
        points += _counts(outcome, "would ")
        if outcome.costs:
            advice = _AGREE if not outcome.objections else "Give a larger --max-apcer."
        elif not _is_first_night(outcome):
            advice = _NO_WORSE + _MEND[0].lower() + _MEND[1:]
    conclusion = "Refused. Nothing has changed: the camera keeps the model that it had."
    return Opening(conclusion, [*points, Point("Next", advice)], "bad")


class Rejected(Refusal):
    """A refusal that came after the fit, and so has figures to show."""

    def __init__(self, outcome: Outcome) -> None:
        unagreed = "the cost of the stricter bound was not accepted", *outcome.costs
        super().__init__(*(outcome.objections or unagreed))
        self.outcome = outcome


def _sentence(label: str, clauses: Sequence[str]) -> Point:
    text = "; ".join(clauses)
    return Point(label, f"{text[0].upper()}{text[1:]}.")


def _is_first_night(outcome: Outcome) -> bool:
    return outcome.night and not outcome.extends


def _counts(outcome: Outcome, would: str = "") -> list[Point]:
    takes = sorted(outcome.takes, key=lambda take: (not take.live, take.kind))
    kinds = Counter(take.kind for take in takes)
    before, after = outcome.before, outcome.after
    by_attempts = 0 < after.tried[LIVE] < after.tried.total()
    if by_attempts:
        unit, verb, tried, old, new = (
            "attempt",
            "open the door",
            after.tried,
            before.opened,
            after.opened,
        )
        how = "An attempt is 2 s of a take, replayed through the daemon's rules."
    else:
        unit, verb, old, new = "frame", "pass", _reached(before), _reached(after)
        tried = Counter(after.site.samples.kinds.tolist())
        how = "They give too few attempts, so this counts frames that reach the live bound."
    earlier = "the earlier calibration" if outcome.extends else "the model without calibration"
    if _is_first_night(outcome):
        old, earlier = Counter(), "no night calibration, under which nothing opens the door"
    listed = ", ".join(f"{count} {kind}" for kind, count in kinds.items())
    each = ", ".join(f"{k} {new[k]:,} of {tried[k]:,}" for k in kinds if k != LIVE and tried[k])
    points = [
        Point(
            "Tried",
            f"{counted(len(takes), 'take')} ({listed}) with {counted(tried.total(), unit)},"
            f" compared with {earlier}. {how}",
        ),
        Point(
            "Who gets in",
            f"{share(new[LIVE], tried[LIVE], f'live {unit}')} {would}{verb}, against"
            f" {old[LIVE]:,} before.",
        ),
        Point(
            "What gets through",
            f"{share(_attacks(new), _attacks(tried), f'attack {unit}')} {would}{verb}, against"
            f" {_attacks(old):,} before: {each}.",
        ),
    ]
    stored = sum(take.timeline is None for take in takes)
    notes = [
        outcome.only_stricter and _ONLY_STRICTER,
        stored and _OLD_TAKES.format(counted(stored, "take"), "holds" if stored == 1 else "hold"),
        not would and _attacks(after.opened) and _STILL_OPEN,
    ]
    return points + [Point("Note", note) for note in notes if isinstance(note, str)]


def _reached(side: Side) -> Counter[str]:
    """Count each label's frames that reach the live bound."""
    passed = np.asarray(side.site.scores >= side.bounds.live_bound)
    return Counter(side.site.samples.kinds[passed].tolist())


def _attacks(counts: Counter[str]) -> int:
    return counts.total() - counts[LIVE]
