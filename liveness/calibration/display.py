"""A calibration's report, for the terminal and as HTML: its opening, then tables and plots."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from liveness.calibration.calibrate import Outcome
from liveness.calibration.comparison import Side
from liveness.calibration.footage import Footage
from liveness.evaluation.intervals import in_percent, mean_rate
from liveness.evaluation.opening import Opening
from liveness.evaluation.plots import det_curves, histograms
from liveness.evaluation.report import Section, write_report
from liveness.evaluation.scores import Scores
from liveness.evaluation.tables import Table
from liveness.model.drift import SITE_GROUPS_FROM
from liveness.training.takes import LIVE, Take

_TERMS = (
    "A frame under the threshold counts as an attack. The door opens only for frames that reach"
    " the live bound, which is higher. HTER is the mean of attacks accepted and live rejected."
    " The anchors are samples of the other cameras and people that the model was trained on."
)
_CAVEAT = (
    "Each take was scored by a fit that left it out. The bounds were checked on those same"
    " scores, and takes of one sitting are alike, so expect more errors on other days."
)


def as_text(opening: Opening, outcome: Outcome) -> str:
    return "\n\n".join(map(str, [opening, *_tables(outcome), _CAVEAT]))


def write_html(path: Path, camera: str, opening: Opening, outcome: Outcome | None) -> None:
    """There is no `outcome` if the takes were refused before any fit."""
    sections = []
    if outcome:
        sides = {"before": outcome.before, "after": outcome.after}
        runs = {name: _scores(side, outcome.takes, camera) for name, side in sides.items()}
        sections = [
            Section("Figures", [_TERMS, *_tables(outcome), _CAVEAT, det_curves(runs)]),
            *(Section(f"Scores {name}", [histograms(scores)]) for name, scores in runs.items()),
        ]
    write_report(path, f"Calibration of {camera}", opening, sections)


def listing(title: str, takes: Sequence[Footage]) -> Table:
    rows = [[t.id, t.kind, str(len(t.vectors)), t.recorded, t.name] for t in takes]
    return Table(title, ["id", "label", "frames", "recorded", "name"], rows)


def _scores(side: Side, footage: Sequence[Footage], camera: str) -> Scores:
    takes = [Take(camera, take.kind, take.name, ()) for take in footage]
    take = side.site.samples.groups - SITE_GROUPS_FROM
    return Scores(takes, take, np.arange(len(take)), side.site.scores, side.bounds.threshold)


def _tables(outcome: Outcome) -> list[Table]:
    """Every figure that a refusal gives is in one of these."""
    first = "the day's model, uncalibrated" if outcome.night else "before (no calibration)"
    sides = {"before" if outcome.extends else first: outcome.before}
    if outcome.leaking:
        sides |= {"after": outcome.leaking, "after, with bounds that stop that": outcome.after}
    else:
        sides |= {"after": outcome.after}

    def table(title: str, cells_of: Callable[[Side], dict[str, str]]) -> Table:
        cells = [cells_of(side) for side in sides.values()]
        rows = [[name, *(each[name] for each in cells)] for name in cells[0]]
        return Table(title, ["", *sides], rows)

    return [
        *([table("Attempts that open the door", _attempts)] if outcome.after.tried else []),
        table("Frames at the live bound (95% interval)", lambda side: _errors(side, True)),
        table("Frames at the threshold (95% interval)", lambda side: _errors(side, False)),
        table("The anchors at the live bound", lambda side: _anchors(side, True)),
        table("The anchors at the threshold", lambda side: _anchors(side, False)),
        table("Wrong frames in each take, at the threshold", lambda s: _by_take(s, outcome.takes)),
    ]


def _attempts(side: Side) -> dict[str, str]:
    return {kind: f"{side.opened[kind]} of {count}" for kind, count in sorted(side.tried.items())}


def _errors(side: Side, strict: bool) -> dict[str, str]:
    samples = side.site.samples
    bound = side.bounds.live_bound if strict else side.bounds.threshold
    wrong = (side.site.scores >= bound) != samples.live
    attacks = sorted(set(samples.kinds.tolist()) - {LIVE})
    classes = {f"{kind} accepted": [samples.kinds == kind] for kind in attacks}
    classes["live rejected"] = [samples.live]
    if not strict:
        classes["HTER"] = [samples.live, ~samples.live]
    cells = {
        name: str(mean_rate(*((wrong[rows], samples.groups[rows]) for rows in parts)))
        for name, parts in classes.items()
    }
    return cells | {"bound": f"{bound:.3f}"}


def _anchors(side: Side, strict: bool) -> dict[str, str]:
    shares = {kind: pair[strict] for kind, pair in side.anchor_shares.items()}
    cells = {
        f"{kind} accepted": in_percent(shares[kind]) for kind in sorted(shares.keys() - {LIVE})
    }
    return cells | {"live rejected": in_percent(1 - shares[LIVE])}


def _by_take(side: Side, takes: Sequence[Footage]) -> dict[str, str]:
    samples = side.site.samples
    wrong = (side.site.scores >= side.bounds.threshold) != samples.live
    return {
        f"{take.id} {take.kind}: {take.name}": f"{wrong[samples.groups == group].mean():.0%}"
        for group, take in enumerate(takes, SITE_GROUPS_FROM)
    }
