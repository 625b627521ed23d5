"""Time and peak memory of a calibration's fit on one core, with all its left-out checks.

    python benchmarks/calibration_fit.py [MODEL]

The takes are made of the model's own anchors plus noise, as the cost depends only on their number.
"""

import os
import resource
import sys
import time
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

from liveness.calibration.calibrate import calibrate
from liveness.calibration.contents import Contents
from liveness.calibration.footage import Footage
from liveness.model.base import Binding
from liveness.model.file import load_model, shipped_model_path
from liveness.model.svm import STORED

FRAMES_PER_TAKE = 125


def made_up_takes(contents: Contents, frames: int) -> list[Footage]:
    rng, base, takes = np.random.default_rng(0), contents.base, []
    for number in range(frames // FRAMES_PER_TAKE):
        kind = ("live", "screen")[number % 2]
        vectors = rng.choice(base.vectors[base.kinds == kind], FRAMES_PER_TAKE)
        vectors = (vectors + rng.normal(0, 0.02, vectors.shape)).astype(STORED)
        takes.append(Footage(str(number), kind, "", vectors, np.zeros(len(vectors), np.float32)))
    return takes


def main() -> None:
    contents = Contents.of(load_model(Path(sys.argv[1]) if sys.argv[1:] else shipped_model_path()))
    for frames in (2_000, 20_000):
        takes = made_up_takes(contents, frames)
        began, busy = time.perf_counter(), time.process_time()
        calibrate(contents, takes, Binding("door", 640, 480, 0, "dlib"))
        print(
            f"{frames} frames and {len(contents.base.vectors)} anchors:"
            f" {time.perf_counter() - began:.1f} s ({time.process_time() - busy:.1f} s of CPU),"
            f" peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB"
        )


if __name__ == "__main__":
    main()
