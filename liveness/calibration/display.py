"""An outcome as tables, and as the HTML report."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from liveness.calibration.calibrate import Outcome
from liveness.calibration.comparison import Side
from liveness.calibration.footage import Footage
from liveness.evaluation.intervals import mean_rate
from liveness.evaluation.scores import Scores
from liveness.evaluation.tables import Table
from liveness.model.drift import SITE_GROUPS_FROM
from liveness.training.takes import LIVE, Take

_CAVEAT = (
    "Each take was scored by a fit that left it out. The bounds were set on those same scores,\n"
    "and takes of one sitting are alike, so expect more errors on other days."
)
_ONLY_STRICTER = (
    "Only prints were recorded, so this calibration only makes the door stricter.\n"
    "Add takes of a phone or tablet to have it let live people in more often, too."
)


def as_text(outcome: Outcome) -> str:
    return "\n\n".join([*map(str, _tables(outcome)), _remarks(outcome)])


def write_html(outcome: Outcome, camera: str, path: Path) -> None:
    from liveness.evaluation.report import write_report  # Matplotlib is slow to load

    takes = [Take(camera, take.kind, take.name, ()) for take in outcome.takes]
    runs = {}
    for name, side in (("before", outcome.before), ("after", outcome.after)):
        take = side.site.samples.groups - SITE_GROUPS_FROM
        frame = np.arange(len(take))
        runs[name] = Scores(takes, take, frame, side.site.scores, side.bounds.threshold)
    remarks = [[f"Refused: {reason}"] for reason in outcome.objections] or [["Accepted."]]
    remarks += [[line] for line in _remarks(outcome).splitlines()]
    tables = [Table("Result", [], remarks), *_tables(outcome)]
    write_report(path, f"Calibration of {camera}", runs, tables)


def listing(takes: Sequence[Footage]) -> Table:
    rows = [[t.id, t.kind, str(len(t.vectors)), t.recorded, t.name] for t in takes]
    return Table("Takes", ["id", "label", "frames", "recorded", "name"], rows)


def _remarks(outcome: Outcome) -> str:
    return f"{_CAVEAT}\n{_ONLY_STRICTER}" if outcome.only_stricter else _CAVEAT


def _tables(outcome: Outcome) -> list[Table]:
    sides = outcome.before, outcome.after
    columns = ["before" if outcome.extends else "before (no calibration)", "after"]

    def side_by_side(title: str, cells: list[dict[str, str]]) -> Table:
        rows = [[name, *(each[name] for each in cells)] for name in cells[0]]
        return Table(title, ["", *columns], rows)

    return [
        side_by_side("Wrong frames in each take", [_by_take(s, outcome.takes) for s in sides]),
        side_by_side("The model's anchors, by left-out camera", [_anchors(s) for s in sides]),
        side_by_side("Frames at the threshold (95% interval)", [_errors(s, False) for s in sides]),
        side_by_side("Frames at the live bound (95% interval)", [_errors(s, True) for s in sides]),
    ]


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


def _anchors(side: Side) -> dict[str, str]:
    shares = side.anchor_shares
    cells = {
        f"{kind} accepted": f"{shares[kind][0]:.1%}" for kind in sorted(shares.keys() - {LIVE})
    }
    return cells | {"live rejected": f"{1 - shares[LIVE][0]:.1%}"}


def _by_take(side: Side, takes: Sequence[Footage]) -> dict[str, str]:
    samples = side.site.samples
    wrong = (side.site.scores >= side.bounds.threshold) != samples.live
    return {
        f"{take.id} {take.kind}: {take.name}": f"{wrong[samples.groups == group].mean():.0%}"
        for group, take in enumerate(takes, SITE_GROUPS_FROM)
    }
