import os

import cv2
import pytest
from hypothesis import settings

from liveness.model.file import save_model
from liveness.simulation.scene import Act, Scene
from liveness.training.feature_config import FEATURES
from liveness.training.fit import fit_model
from liveness.training.samples import Sampling, collect
from liveness.training.takes import own_recordings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SCENE_LABELS = {"person": "live", "stranger": "live", "print": "print", "phone": "screen"}


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Keep the tests away from the developer's cache, state and fetched networks."""
    home = tmp_path_factory.mktemp("home")
    for name in ("LIVENESS_CACHE", "XDG_DATA_HOME", "XDG_DATA_DIRS", "XDG_STATE_HOME"):
        os.environ[name] = str(home / name.lower())


def write_frames(folder, acts, count, fps=30, seed=0, size=(640, 480)):
    """Film the simulated scene into a folder of JPEG frames."""
    folder.mkdir(parents=True, exist_ok=True)
    scene = Scene([Act(*act) for act in acts], size=size, seed=seed)
    for number in range(count):
        (folder / f"{number}.jpg").write_bytes(
            cv2.imencode(".jpg", scene.frame_at(number / fps))[1]
        )
    return folder


@pytest.fixture(scope="session")
def scene_data(private_folders, tmp_path_factory):
    """Own recordings of three simulated cameras."""
    root = tmp_path_factory.mktemp("recordings")
    for seed, size in enumerate([(640, 480), (640, 480), (320, 240)]):
        for kind, label in SCENE_LABELS.items():
            write_frames(root / f"cam{seed}" / label / kind, [(kind, 9)], 12, 1.37, seed, size)
    return root


@pytest.fixture(scope="session")
def scene_model(scene_data, tmp_path_factory):
    """A model that tells the simulated scene's people from its print and phone."""
    takes = own_recordings(scene_data)
    samples = collect(takes, Sampling(FEATURES, augment=False), jobs=1)
    path = tmp_path_factory.mktemp("model") / "scene.npz"
    save_model(fit_model(takes, samples, FEATURES), path)
    return path
