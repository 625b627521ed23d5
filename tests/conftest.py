import os

import cv2
import pytest
from hypothesis import settings

from liveness.model import network_store
from liveness.model.file import save_model
from liveness.simulation.scene import Act, Scene
from liveness.training.scene import film, fit_scene

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Keep the tests away from the developer's cache, state and optional networks.

    The confirming network is the real one, fetched if the developer does not have it yet.
    """
    home = tmp_path_factory.mktemp("home")
    os.environ.update(network_store.alone_in(home / "data"))
    for name in ("LIVENESS_CACHE", "XDG_STATE_HOME"):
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
    film(root, 6)
    return root


@pytest.fixture(scope="session")
def scene_model(scene_data, tmp_path_factory):
    """A model that tells the simulated scene's people from its print and phone."""
    path = tmp_path_factory.mktemp("model") / "scene.npz"
    save_model(fit_scene(scene_data), path)
    return path
