"""Tables of error rates, for a terminal or a report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from liveness.evaluation.intervals import Rate
from liveness.evaluation.summary import Group, Summary

_FRAMES: dict[str, Callable[[Group], Rate | None]] = {
    "HTER": lambda group: group.frames.hter,
    "attacks accepted": lambda group: group.frames.attacks_accepted,
    "live rejected": lambda group: group.frames.live_rejected,
    "no face": lambda group: group.no_face,
}
_ATTEMPTS: dict[str, Callable[[Group], Rate | None]] = {
    "attacks let in": lambda group: group.attempts.attacks_accepted,
    "live kept out": lambda group: group.attempts.live_rejected,
}


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        lines = [self.columns, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        padded = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return "\n".join([self.title, *padded])


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def headline(summary: Summary) -> Table:
    figures = {
        "HTER": percent(summary.hter),
        "worst APCER": percent(summary.apcer),
        "BPCER": percent(summary.bpcer),
        "ACER": percent(summary.acer),
        "EER": percent(summary.eer),
        "AUC": "-" if summary.auc is None else f"{summary.auc:.4f}",
        "accuracy": percent(summary.accuracy),
        "no face": percent(summary.no_face),
    }
    if len(summary.cameras) > 1:
        figures["mean HTER of cameras"] = percent(summary.mean_camera_hter)
    return Table("All frames", list(figures), [list(figures.values())])


def summary_tables(summary: Summary) -> list[Table]:
    """Lay out a summary, leaving out the rows, columns and tables that would be empty."""
    cameras = [summary.overall, *summary.cameras] if len(summary.cameras) > 1 else summary.cameras
    groupings = {
        "camera": cameras,
        "attack kind, worst first": summary.kinds,
        "person": summary.people,
    }
    tables = [
        _table(f"{unit} by {name} (95% interval)", groups, columns)
        for name, groups in groupings.items()
        for unit, columns in (("Frames", _FRAMES), ("Attempts", _ATTEMPTS))
    ]
    return [headline(summary), *(table for table in tables if table.rows)]


def _table(
    title: str, groups: Sequence[Group], columns: dict[str, Callable[[Group], Rate | None]]
) -> Table:
    used = {name: pick for name, pick in columns.items() if any(map(pick, groups))}
    rows = [
        [group.name, *(str(pick(group) or "-") for pick in used.values())]
        for group in groups
        if any(pick(group) for pick in used.values())
    ]
    return Table(title, ["", *used], rows)
