"""Training and testing the MB-LBP method: one configuration, the whole table, or a model."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import joblib
import msgspec
import numpy as np

from liveness.evaluation.opening import Opening, Point, counted
from liveness.evaluation.scores import Scores
from liveness.evaluation.tables import Table, percent
from liveness.evaluation.videos import video_threshold
from liveness.images import Array
from liveness.model.base import Model
from liveness.model.rbf import Ensemble
from liveness.model.svm import STORED, Anchors, SvmClassifier
from liveness.papers.exact_svm import MOST_FRAMES, PENALTY, ExactSvm
from liveness.papers.experiment import Experiment, Result, hter
from liveness.papers.faces import Faces
from liveness.papers.folds import development_folds
from liveness.papers.mblbp import (
    BLOCKS,
    PAPER_REGIONS,
    PARTS,
    Configuration,
    finest_counts,
)
from liveness.training import metrics
from liveness.training.datasets.base import Split
from liveness.training.fit import bounds_from
from liveness.training.folds import evenly
from liveness.training.jobs import code_stamp, file_stamp, progress, remembered

_MOST_ANCHORS = 2000
_CHUNK = 4096
_SOURCES = (
    "detection/*.py",
    "features/*.py",
    "model/*.py",
    "papers/*.py",
    "evaluation/videos.py",
    "training/[fm]*.py",
)
_VARIANTS = list(itertools.product((True, False), (False, True)))
"""Whether the patterns are uniform, and whether there is PCA."""


@dataclass(frozen=True)
class _Run:
    """One configuration on one split."""

    scores: Array
    threshold: float
    video_threshold: float
    development_eer: float


def evaluate(experiment: Experiment, configuration: Configuration, landmarks: int = 5) -> Result:
    return next(_results(experiment, [configuration], landmarks, configuration.parts))


def sweep(experiment: Experiment, landmarks: int = 5) -> tuple[list[dict[str, Any]], list[Table]]:
    """Run every configuration, in the scenario that is named or else in all of them."""
    dataset, rows, tables = experiment.dataset, [], []
    everything = dataset and not experiment.scenario
    for scenario in dataset.scenarios if dataset and everything else [experiment.scenario]:
        part, cells = replace(experiment, scenario=scenario), []
        for region in progress(PAPER_REGIONS, part.name):
            configurations = [Configuration(region, n, *v) for n in BLOCKS for v in _VARIANTS]
            for result in _results(part, configurations, landmarks, PARTS):
                error = hter(result.scores.margin, result.scores.live)
                eer = metrics.equal_error_rate(result.scores.margin, result.scores.live)
                rows.append({"scenario": scenario, **result.details, "hter": error, "eer": eer})
                if result.videos:
                    rows[-1]["videos"] = msgspec.to_builtins(result.videos)
                cells.append(percent(error))
        tables.append(_sweep_table(part.name, cells))
    return rows, tables


def sweep_findings(rows: Sequence[dict[str, Any]]) -> Opening:
    """Say what the rows of `sweep` show, in its first scenario."""
    scenarios = list(dict.fromkeys(row["scenario"] for row in rows))
    errors = {
        Configuration(row["region"], row["blocks"], row["uniform"], row["pca"]): row["hter"]
        for row in rows
        if row["scenario"] == scenarios[0]
    }
    best, where = min(errors, key=errors.__getitem__), scenarios[0] and f" in {scenarios[0]}"
    tried = f"{counted(len(errors), 'configuration')} in {counted(len(scenarios), 'scenario')}."
    advice = (
        "The best of many is flattered by being picked on the test set. Run it without --sweep,"
        " and on other recordings, to see who gets in and what gets through."
    )
    return Opening(
        f"The paper's configuration has a test HTER of {percent(errors[Configuration()])}"
        f"{where or ''}. The lowest is {percent(errors[best])}, with {best}.",
        [Point("Tried", tried), Point("Next", advice)],
    )


def train(faces: Faces, configuration: Configuration, together: Sequence[Sequence[str]]) -> Model:
    """Fit to all the faces, with bounds from development folds by person."""
    rows = evenly(np.flatnonzero(faces.found), MOST_FRAMES)
    folds = development_folds(faces.takes, faces.take[rows], "person", together)
    features = configuration.features(finest_counts(faces, configuration.parts)[rows])
    live = faces.live[rows]
    svm = ExactSvm(features, live, configuration.pca)
    scores = svm.left_out_scores(folds)
    kept = slice(None, None, len(rows) // _MOST_ANCHORS + 1)
    kinds = np.array([take.kind for take in faces.takes])[faces.take[rows][kept]]
    weights = (0.5 / np.bincount(live[kept]))[live[kept].astype(int)].astype(np.float32)
    vectors = svm.vectors[kept].astype(STORED)
    anchors = Anchors(vectors, kinds, folds[kept], weights, np.zeros_like(weights))
    penalty = PENALTY * len(rows)
    return Model(
        SvmClassifier(
            configuration.feature_config, svm.projection, Ensemble([svm.svm]), penalty, anchors
        ),
        bounds_from(scores, live, np.ones(len(live))),
        notes={
            "method": f"mblbp: {configuration}",
            "left_out": "fold",
            "frames": len(rows),
            "eer": metrics.equal_error_rate(scores, live),
        },
    )


def _results(
    experiment: Experiment,
    configurations: Sequence[Configuration],
    landmarks: int,
    cached_parts: Sequence[str],
) -> Iterator[Result]:
    """Run configurations of one region. Features are loaded only for a run that is not cached."""
    splits, faces = experiment.splits, experiment.faces
    counts = cache(partial(finest_counts, faces, configurations[0].parts, landmarks, cached_parts))
    data = [take.stamp() for take in faces.takes], faces.frame, file_stamp(experiment.detector)
    sources = code_stamp(*_SOURCES)
    inputs = joblib.hash((data, sources, landmarks, experiment.folds, experiment.together))
    for configuration in progress(configurations, "fitting"):
        parts, runs = [], []
        for split in splits:
            masks = [faces.among(part) for part in (split.train, split.dev, split.test)]
            work = partial(_run, experiment, split, configuration, counts)
            run = remembered((inputs, configuration, masks), work)
            parts.append(faces.scored(masks[-1], run.scores, run.threshold, run.video_threshold))
            runs.append(run)
        yield _result(experiment, configuration, parts, runs)


def _run(
    experiment: Experiment, split: Split, configuration: Configuration, load: Callable[[], Array]
) -> _Run:
    faces, counts = experiment.faces, load()
    rows = evenly(
        np.flatnonzero(experiment.with_faces(split.train, "the training set")), MOST_FRAMES
    )
    svm = ExactSvm(configuration.features(counts[rows]), faces.live[rows], configuration.pca)

    def score(mask: Array) -> Array:
        chunks = np.array_split(np.flatnonzero(mask), mask.sum() // _CHUNK + 1)
        return np.concatenate([svm(configuration.features(counts[chunk])) for chunk in chunks])

    if split.dev:
        held = experiment.with_faces(split.dev, "the development set")
        scores = score(held)
    else:
        by, together = experiment.folds, experiment.together
        folds = development_folds(faces.takes, faces.take[rows], by, together)
        scores, held = svm.left_out_scores(folds), rows
    live = faces.live[held]
    threshold, eer = metrics.eer_threshold(scores, live), metrics.equal_error_rate(scores, live)
    for_videos = video_threshold(faces.take[held], scores, live)
    return _Run(score(faces.among(split.test)), threshold, for_videos, eer)


def _result(
    experiment: Experiment, configuration: Configuration, parts: list[Scores], runs: list[_Run]
) -> Result:
    joined = Scores.joined(parts)
    eer = float(np.mean([run.development_eer for run in runs]))
    threshold = float(np.mean([run.threshold for run in runs]))
    at_zero = hter(joined.score, joined.live)
    table = Table(
        "Threshold",
        ["development EER", "at score", "test HTER at score 0"],
        [[percent(eer), f"{threshold:+.3f}", percent(at_zero)]],
    )
    details = {"development_eer": eer, "threshold": threshold, "hter_at_zero": at_zero}
    title = f"MB-LBP on {experiment.name}: {configuration}"
    return experiment.pooled(title, parts, {**vars(configuration), **details}, [table])


def _sweep_table(name: str, cells: list[str]) -> Table:
    columns = [("uniform" if uniform else "all") + " + PCA" * pca for uniform, pca in _VARIANTS]
    rows = np.reshape(cells, (-1, len(_VARIANTS))).tolist()
    labels = itertools.product(PAPER_REGIONS, BLOCKS)
    return Table(
        f"Test HTER of MB-LBP on {name}",
        ["region", "blocks", *columns],
        [[region, f"{n}x{n}", *row] for (region, n), row in zip(labels, rows, strict=True)],
    )
