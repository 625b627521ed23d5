"""The geometry of a report's plots. assets/plot.html draws it as inline SVG."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from liveness.evaluation.scores import NO_FACE, Scores
from liveness.images import Array
from liveness.training import metrics
from liveness.training.takes import LIVE

WIDTH = 280
"""Of the area inside the axes, in units that are about a pixel each on a phone."""
_DET_TICKS = (0.001, 0.01, 0.05, 0.2, 0.5, 0.8)
_DET_RANGE = (0.0005, 0.9)
_HISTOGRAM_HEIGHT = 150
_BINS = 56
_MOST_TICKS = 6


@dataclass(frozen=True)
class Axis:
    label: str
    ticks: Sequence[tuple[float, str]]
    """Positions, from the left or from the top, with their labels."""


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[tuple[float, float]]
    dot: tuple[float, float] | None = None


@dataclass(frozen=True)
class Plot:
    caption: str
    height: int
    x: Axis
    y: Axis
    series: Sequence[Series]
    filled: bool = False
    rule: float | None = None
    """Where a dashed upright line stands."""


def det_curves(runs: Mapping[str, Scores]) -> Plot | None:
    """Return None if no run has both classes and a face."""
    series = []
    for name, scores in runs.items():
        live, margin = scores.live, scores.margin
        if live.any() and not live.all() and (margin != NO_FACE).any():
            _, apcer, bpcer = metrics.error_curve(margin, live)
            x, y = _deviates(np.array(metrics.error_rates(margin, live, 0.0))).tolist()
            points = _points(_deviates(apcer), WIDTH - _deviates(bpcer))
            series.append(Series(name, points, (x, WIDTH - y)))
    if not series:
        return None
    labels = [f"{100 * tick:g}%" for tick in _DET_TICKS]
    ticks = list(zip(_deviates(np.array(_DET_TICKS)).tolist(), labels, strict=True))
    return Plot(
        "DET curve: the two errors at every threshold. Lower left is better;"
        " the dot is the threshold in use.",
        WIDTH,
        Axis("attack frames accepted", ticks),
        Axis("live frames rejected", [(WIDTH - at, label) for at, label in ticks]),
        series,
    )


def histograms(scores: Scores) -> Plot | None:
    """Return None if no frame has a face."""
    found = scores.score != NO_FACE
    if not found.any():
        return None
    margin = scores.margin[found]
    kinds = np.array([take.kind for take in scores.takes])[scores.take[found]]
    edges = np.histogram_bin_edges(np.append(margin, 0.0), _BINS)
    shares = {
        kind: np.histogram(margin[kinds == kind], edges)[0] / np.sum(kinds == kind)
        for kind in sorted(set(kinds.tolist()), key=lambda kind: (kind != LIVE, kind))
    }
    top = max(each.max() for each in shares.values())

    def across(score: Array | float) -> Array:
        return np.asarray(np.interp(score, edges[[0, -1]], (0, WIDTH)))

    def down(share: Array | float) -> Array:
        return np.asarray(_HISTOGRAM_HEIGHT * (1 - share / top))

    steps = across(np.repeat(edges, 2))
    return Plot(
        "Scores of each label. Frames to the right of the dashed threshold are accepted.",
        _HISTOGRAM_HEIGHT,
        Axis("score minus threshold", [(float(across(t)), f"{t:g}") for t in _ticks(edges)]),
        Axis("share of faces", [(float(down(t)), f"{100 * t:g}%") for t in _ticks([0, top])]),
        [
            Series(kind, _points(steps, down(np.pad(np.repeat(each, 2), 1))))
            for kind, each in shares.items()
        ],
        filled=True,
        rule=float(across(0.0)),
    )


def _deviates(shares: Array) -> Array:
    """Place rates on the normal deviate scale, on which two bell curves give a straight line."""
    deviate = NormalDist().inv_cdf
    values = [deviate(share) for share in np.clip(shares, *_DET_RANGE)]
    return np.asarray(np.interp(values, [deviate(end) for end in _DET_RANGE], (0, WIDTH)))


def _points(x: Array, y: Array) -> list[tuple[float, float]]:
    """Round to half a unit and drop repeats, so that a page does not grow with the frames."""
    points = np.round(2 * np.column_stack([x, y])) / 2
    moved = np.append(True, np.diff(points, axis=0).any(axis=1))
    return [(across, down) for across, down in points[moved].tolist()]


def _ticks(span: Sequence[float] | Array) -> list[float]:
    """Return round values from the first of `span` to its last."""
    low, high = span[0], span[-1]
    least = (high - low) / _MOST_TICKS
    power = 10 ** np.floor(np.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    return [float(n * step) for n in range(int(np.ceil(low / step)), int(high // step) + 1)]
