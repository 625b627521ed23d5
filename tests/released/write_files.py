"""How the files here were written. It runs only under commit 5c0ac4c, in an empty folder.

They stand for what users have on disk, so never write them again with a later version.
"""

import json
import subprocess
import sys
from pathlib import Path

import cv2
from liveness.capture.scene import Act, Scene
from liveness.training.recipes import RECIPE

from liveness.model.file import save_model
from liveness.pipeline import ModelFiles, Pipeline
from liveness.training import fit
from liveness.training.samples import Sampling, collect
from liveness.training.takes import own_recordings

LIVENESS = [sys.executable, "-m", "liveness"]
CONFIG = """version = 1
publish = "ipc://verdicts.sock"
state_dir = "."

[[camera]]
name = "door"
source = "simulated:person=3,empty=2,print=3,empty=2"
size = [320, 240]
fps = 10
model = "model.npz"
calibration = "calibration.npz"
"""


def film(folder, kind, seed, count=12):
    Path(folder).mkdir(parents=True)
    scene = Scene([Act(kind, 30)], size=(320, 240), seed=seed)
    for number in range(count):
        cv2.imwrite(f"{folder}/{number}.jpg", scene.frame_at(number / 1.37))
    return folder


for seed in range(3):
    for kind, label in {"person": "live", "print": "print", "phone": "screen"}.items():
        film(f"data/cam{seed}/{label}/{kind}", kind, seed)
fit.COMPONENTS = 6, 4  # only to keep the files small
takes = own_recordings(Path("data"))
samples = collect(takes, Sampling(RECIPE, augment=False), jobs=1)
save_model(fit.fit_model(takes, samples, RECIPE), Path("model.npz"))

Path("door.toml").write_text(CONFIG)
live = [film(f"live/{seed}", "person", seed, 30) for seed in (4, 5, 6)]
attacks = [film(f"print/{seed}", "print", seed, 30) for seed in (4, 5, 6)]
options = ["--config", "door.toml", "--fps", "2", "--live", *live, "--attack", *attacks]
subprocess.run([*LIVENESS, "calibrate", *options], check=True)
subprocess.run([*LIVENESS, "run", "--config", "door.toml"], check=True)

scores = []
for kind in ("person", "print"):
    cv2.imwrite(f"{kind}.jpg", Scene([Act(kind, 9)], size=(320, 240), seed=7).frame_at(1))
    for model in ("model.npz", "calibration.npz"):
        (face,) = Pipeline(ModelFiles(Path(model))).see(cv2.imread(f"{kind}.jpg"), 0).faces
        scores.append(
            {"model": model, "picture": f"{kind}.jpg", "points": face.points, "score": face.score}
        )
Path("scores.json").write_text("[\n" + ",\n".join(map(json.dumps, scores)) + "\n]\n")
