"""Tables of error rates, for a terminal or a report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from liveness.evaluation.intervals import Rate
from liveness.evaluation.summary import Group, Summary
from liveness.evaluation.videos import VideoErrors

_Columns = dict[str, Callable[[Group], Rate | None]]
_FRAMES: _Columns = {
    "HTER": lambda group: group.frames.hter,
    "attacks accepted": lambda group: group.frames.attacks_accepted,
    "live rejected": lambda group: group.frames.live_rejected,
    "no face": lambda group: group.no_face,
}
_ATTEMPTS: _Columns = {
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
    if summary.videos:
        del figures["worst APCER"], figures["BPCER"], figures["ACER"]
    if len(summary.cameras) > 1:
        figures["mean HTER of cameras"] = percent(summary.mean_camera_hter)
    return Table("All frames", list(figures), [list(figures.values())])


def attempt_tables(summary: Summary) -> list[Table]:
    return _tables("Attempts", summary, _ATTEMPTS, _with_counts)


def frame_tables(summary: Summary) -> list[Table]:
    videos = [_videos(summary.videos)] if summary.videos else []
    return [*videos, headline(summary), *_tables("Frames", summary, _FRAMES, str)]


def _videos(videos: VideoErrors) -> Table:
    def cell(shares: list[float]) -> str:
        deviation = f" ± {100 * np.std(shares, ddof=1):.2f}" if len(shares) > 1 else ""
        return percent(float(np.mean(shares))) + deviation

    splits = videos.splits
    species = sorted({name for split in splits for name in split.species})
    figures = {
        **{f"{n} APCER": [s.species[n] for s in splits if n in s.species] for n in species},
        "worst APCER": [split.apcer for split in splits],
        "BPCER": [split.bpcer for split in splits],
        "ACER": [split.acer for split in splits],
    }
    title = f"All {sum(split.videos for split in splits):,} videos, each by its mean score"
    return Table(title, list(figures), [[cell(shares) for shares in figures.values()]])


def _with_counts(rate: Rate) -> str:
    return f"{rate.wrong:,} of {rate.count:,}, {rate}"


def _tables(
    unit: str, summary: Summary, columns: _Columns, shown: Callable[[Rate], str]
) -> list[Table]:
    """Lay out a summary, leaving out the rows, columns and tables that would be empty."""
    cameras = [summary.overall, *summary.cameras] if len(summary.cameras) > 1 else summary.cameras
    groupings = {"camera": cameras, "attack kind": summary.kinds, "person": summary.people}
    tables = []
    for name, groups in groupings.items():
        used = {title: pick for title, pick in columns.items() if any(map(pick, groups))}
        rates = [(group.name, [pick(group) for pick in used.values()]) for group in groups]
        rows = [[n, *(shown(r) if r else "-" for r in each)] for n, each in rates if any(each)]
        if rows:
            tables.append(Table(f"{unit} by {name} (95% interval)", ["", *used], rows))
    return tables
