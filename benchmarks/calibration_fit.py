"""Time and peak memory on one core, from the last take to a pipeline that runs the calibration.

    python benchmarks/calibration_fit.py [MODEL]

The takes are made of the model's own anchors plus noise, as the cost depends only on their number.
"""

import os
import resource
import sys
import tempfile
import time
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

from liveness.calibration.calibrate import calibrate
from liveness.calibration.contents import Contents
from liveness.calibration.footage import Collector, Footage
from liveness.calibration.store import Store
from liveness.model.base import Binding, Model
from liveness.model.file import load_model, shipped_model_path
from liveness.pipeline import ModelFiles, Pipeline
from liveness.verdict.sighting import FaceSighting, Sighting

FRAMES, FPS = 60, 10


def made_up_takes(model: Model, count: int) -> list[Footage]:
    rng, projection, takes = np.random.default_rng(0), model.confirmer.projection, []
    back = np.linalg.pinv(projection.axes).T / projection.scale
    for number in range(count):
        collector = Collector(str(number), kind := ("live", "screen")[number % 2], strict=False)
        vectors, projected = (
            rng.choice(part.anchors.vectors[part.anchors.kinds == kind], FRAMES)
            + rng.normal(0, 0.01, (FRAMES, part.anchors.vectors.shape[1]))
            for part in (model.classifier, model.confirmer)
        )
        for row, embedding in enumerate(np.float32(projected @ back + projection.mean)):
            now, raw = row / FPS, b"" if row % 3 else embedding.tobytes()
            stored = {"vector": np.float32(vectors[row]).tobytes(), "raw_embedding": raw}
            face = FaceSighting(1, (0, 0, 99, 99), 0.0, assessed=now, depth_seen=now, **stored)
            collector.add(Sighting(now, (face,), 0, 0, now))
        takes.append(collector.footage())
    return takes


def main() -> None:
    path = Path(sys.argv[1]) if sys.argv[1:] else shipped_model_path()
    contents = Contents.of(load_model(path))
    Pipeline(ModelFiles(path))  # the daemon has its network and landmarks loaded already
    for count in (8, 200):
        takes = made_up_takes(contents.base, count)
        with tempfile.TemporaryDirectory() as folder:
            began, store = time.perf_counter(), Store(Path(folder, "door.npz"))
            store.switch(calibrate(contents, takes, Binding("door", 640, 480, 0, "dlib")).candidate)
            Pipeline(ModelFiles(store.path))
            print(
                f"{count} takes of {FRAMES // FPS} s: {time.perf_counter() - began:.1f} s,"
                f" peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB,"
                f" file {store.path.stat().st_size / 1e6:.0f} MB"
            )


if __name__ == "__main__":
    main()
