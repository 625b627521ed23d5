"""One self-contained HTML page: tables, DET curves and score histograms. It holds no face."""

import base64
import io
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from statistics import NormalDist

import jinja2
import numpy as np
from matplotlib.figure import Figure

from liveness.evaluation.scores import NO_FACE, Scores
from liveness.evaluation.summary import summarise
from liveness.evaluation.tables import Table, summary_tables
from liveness.files import write_atomically
from liveness.images import Array
from liveness.training import metrics

_DET_TICKS = np.array([0.001, 0.01, 0.05, 0.2, 0.5, 0.8])
_DET_RANGE = (0.0005, 0.9)
_BINS = 60


def write_report(
    path: Path, title: str, runs: Mapping[str, Scores], tables: Sequence[Table] = ()
) -> None:
    """Report named runs, such as `before` and `after`, on one DET plot. `tables` come first."""
    source = (files("liveness.evaluation") / "assets" / "report.html").read_text("utf-8")
    sections = [
        (name, summary_tables(summarise(scores)), _histograms(scores))
        for name, scores in runs.items()
    ]
    page = jinja2.Template(source, autoescape=True).render(
        title=title, tables=tables, det=_det_curves(runs), sections=sections
    )
    write_atomically(path, page.encode(errors="replace"))


def _det_curves(runs: Mapping[str, Scores]) -> str | None:
    figure = Figure((5.5, 5), layout="constrained")
    axes = figure.subplots()
    for name, scores in runs.items():
        live, margin = scores.live, scores.margin
        if live.any() and not live.all() and (margin != NO_FACE).any():
            _, apcer, bpcer = metrics.error_curve(margin, live)
            (line,) = axes.plot(_deviates(apcer), _deviates(bpcer), label=_plain(name))
            point = _deviates(np.array(metrics.error_rates(margin, live, 0.0)))
            axes.plot(*point, "o", color=line.get_color(), clip_on=False)
    if not axes.lines:
        return None
    limits = _deviates(np.array(_DET_RANGE))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(_deviates(_DET_TICKS), [f"{100 * tick:g}%" for tick in _DET_TICKS])
    axes.set(xlabel="attacks accepted", ylabel="live rejected", xlim=limits, ylim=limits)
    axes.grid(alpha=0.3)
    axes.legend(loc="upper right")
    return _as_url(figure)


def _histograms(scores: Scores) -> str | None:
    found = scores.score != NO_FACE
    if not found.any():
        return None
    margin = scores.margin[found]
    kinds = np.array([take.kind for take in scores.takes])[scores.take[found]]
    figure = Figure((7, 3.2), layout="constrained")
    axes = figure.subplots()
    edges = np.histogram_bin_edges(margin, _BINS)
    for kind in np.unique(kinds):
        counts = np.histogram(margin[kinds == kind], edges)[0]
        axes.stairs(counts / counts.sum(), edges, fill=True, alpha=0.55, label=_plain(kind))
    axes.axvline(0, color="black", linestyle="--", label="threshold")
    axes.set(xlabel="score minus threshold", ylabel="share of the label's faces")
    axes.legend()
    return _as_url(figure)


def _deviates(shares: Array) -> Array:
    """Map rates to the normal deviate scale, on which two bell curves give a straight line."""
    return np.array([NormalDist().inv_cdf(share) for share in np.clip(shares, *_DET_RANGE)])


def _plain(name: str) -> str:
    """Keep Matplotlib from reading a name as a formula, or hiding it for a leading underscore."""
    return " " + name.encode(errors="replace").decode().replace("$", r"\$")


def _as_url(figure: Figure) -> str:
    content = io.BytesIO()
    figure.savefig(content, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()
