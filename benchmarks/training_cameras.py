"""Errors on unseen cameras against the number of cameras that a model is trained on.

    python benchmarks/training_cameras.py CATALOGUE

The bench cameras stand in a ring. Each run of neighbours trains a model as `liveness train` does,
and all the other cameras test it, on the frames as recorded that training would use of them.
"""

import sys
from pathlib import Path

import numpy as np
from left_out import BENCH

from liveness.errors import LivenessError
from liveness.model.base import Model
from liveness.papers.own_protocol import whole_scores
from liveness.training import metrics
from liveness.training.datasets import load_takes
from liveness.training.feature_config import FEATURES
from liveness.training.fit import fit_model
from liveness.training.samples import Samples, Sampling, collect
from liveness.training.takes import Take


def errors(model: Model, samples: Samples) -> tuple[float, float]:
    threshold = model.confirmer.bounds.threshold
    return metrics.error_rates(whole_scores(model, samples), samples.live, threshold)


def report(takes: list[Take], samples: Samples) -> None:
    cameras = np.array([take.camera for take in takes])[samples.takes]
    tests = {name: samples.rows((cameras == name) & samples.real) for name in BENCH}
    for count in (1, 2, 4, 8, 12):
        runs = []
        for first in range(len(BENCH)):
            own = (2 * BENCH)[first : first + count]
            try:
                model = fit_model(takes, samples.rows(np.isin(cameras, own)), FEATURES)
            except LivenessError:  # a camera alone may have too few takes
                continue
            runs.append(np.mean([errors(model, tests[n]) for n in BENCH if n not in own], axis=0))
        hters, (attacks, live) = np.mean(runs, axis=1), np.mean(runs, axis=0)
        print(
            f"{count} cameras, {len(runs)} models: HTER {hters.mean():.1%} ({hters.min():.1%} to"
            f" {hters.max():.1%}), attacks accepted {attacks:.1%}, live rejected {live:.1%}",
            flush=True,
        )


if __name__ == "__main__":
    every = [t for t in load_takes(Path(sys.argv[1], "cameras")) if t.camera in BENCH]
    report(every, collect(every, Sampling(FEATURES)))
