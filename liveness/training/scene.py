"""A model for the simulated camera, whose people are drawn from photographs."""

from pathlib import Path

import cv2

from liveness.model.base import Model
from liveness.simulation.scene import Act, Scene
from liveness.training.feature_config import FEATURES
from liveness.training.fit import fit_model
from liveness.training.samples import Sampling, collect
from liveness.training.takes import own_recordings

LABELS = {"person": "live", "stranger": "live", "print": "print", "phone": "screen"}
_SIZES = (640, 480), (640, 480), (320, 240)
_INTERVAL = 0.73


def film(root: Path, frames: int) -> None:
    """Write a take of each act for each of three cameras, laid out as `liveness train` reads."""
    for seed, size in enumerate(_SIZES):
        for kind, label in LABELS.items():
            folder = root / f"cam{seed}" / label / kind
            folder.mkdir(parents=True)
            scene = Scene([Act(kind, frames * _INTERVAL)], size, seed)
            for number in range(frames):
                image = scene.frame_at(number * _INTERVAL)
                assert image is not None
                (folder / f"{number}.jpg").write_bytes(cv2.imencode(".jpg", image)[1].tobytes())


def fit_scene(root: Path, second_opinion: Path | None = None) -> Model:
    """Fit a model to what `film` wrote, as `liveness train --no-augment` does."""
    takes = own_recordings(root)
    sampling = Sampling(FEATURES, augment=False, second_opinion=second_opinion)
    return fit_model(takes, collect(takes, sampling, jobs=1), FEATURES)
