"""Fetching, preparing and mending the real network, and what it computes."""

import os
import socket
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from scipy.special import erf, softmax

from liveness.detection.pose import Pose
from liveness.features.embedding import Window
from liveness.model import network_store as store
from liveness.model.embedder import load_embedder
from liveness.networks import VNNI

from support.daemon import LIVENESS, Daemon, camera_table, free_port
from support.footage import film


@pytest.fixture(scope="module")
def weights():
    return Path(hf_hub_download(store.REPOSITORY, store.WEIGHTS, revision=store.REVISION))


@pytest.fixture
def offline(tmp_path):
    """Variables for a machine that has no network stored, and whose hub does not answer."""
    return {
        **dict.fromkeys(("XDG_DATA_HOME", "XDG_DATA_DIRS"), str(tmp_path / "data")),
        "HF_HOME": str(tmp_path / "hub"),
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_ENDPOINT": f"http://127.0.0.1:{free_port()}",
        "HF_HUB_OFFLINE": "1",
    }


@pytest.fixture
def picture(tmp_path):
    cv2.imwrite(str(tmp_path / "door.png"), film(("person", 0.04))[0])
    return tmp_path / "door.png"


def liveness(variables, *arguments):
    command = [*LIVENESS, *arguments]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def in_float(w, pixels):
    """DINOv2 as its paper and configuration give it, in plain NumPy."""

    def layer(x, name):
        return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)
        return x * w[f"{name}.weight"] + w[f"{name}.bias"]

    rows, columns = (side // 14 for side in pixels.shape[:2])
    rgb = np.float32((pixels[..., ::-1] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225])
    patches = rgb.reshape(rows, 14, columns, 14, 3).transpose(0, 2, 4, 1, 3).reshape(-1, 588)
    name, positions = (
        "embeddings.patch_embeddings.projection",
        w["embeddings.position_embeddings"][0],
    )
    planes = positions[1:].T.reshape(384, 37, 37).copy()
    grid = [cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_CUBIC) for plane in planes]
    x = patches @ w[f"{name}.weight"].reshape(384, -1).T + w[f"{name}.bias"]
    x = np.r_[w["embeddings.cls_token"][0] + positions[0], x + np.reshape(grid, (384, -1)).T]
    for block in (f"encoder.layer.{number}" for number in range(12)):
        normed = norm(x, f"{block}.norm1")
        q, k, v = (
            layer(normed, f"{block}.attention.attention.{part}").reshape(-1, 6, 64).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        mixed = (softmax(q @ k.swapaxes(1, 2) / 8, axis=-1) @ v).swapaxes(0, 1).reshape(-1, 384)
        x = x + layer(mixed, f"{block}.attention.output.dense") * w[f"{block}.layer_scale1.lambda1"]
        hidden = layer(norm(x, f"{block}.norm2"), f"{block}.mlp.fc1")
        hidden *= (1 + erf(hidden / 2**0.5)) / 2
        x = x + layer(hidden, f"{block}.mlp.fc2") * w[f"{block}.layer_scale2.lambda1"]
    return norm(x, "layernorm")


@pytest.mark.parametrize("width", [640, 270])
def test_the_prepared_network_follows_the_published_one(weights, width):
    image = film(("person", 0.04))[0][:, 320 - width // 2 :][:, :width]
    window = Window.around(image, Pose(width / 2 + 212j, 66))
    exact = window.pooled(in_float(load_file(weights), window.pixels))
    assert np.linalg.norm(load_embedder()(window) - exact) < 0.15 * np.linalg.norm(exact)


def test_the_first_command_fetches_from_the_hub_and_later_ones_touch_no_network(tmp_path, picture):
    new = dict.fromkeys(("XDG_DATA_HOME", "XDG_DATA_DIRS"), str(tmp_path / "données 1"))
    first = liveness(new | {"HF_HUB_CACHE": str(tmp_path / "hub")}, "score", picture)
    assert first.returncode == 0 and "Fetching DINOv2" in first.stderr
    with socket.create_server(("127.0.0.1", 0)) as hub:
        address = "http://{}:{}".format(*hub.getsockname())
        second = liveness(new | {"HF_ENDPOINT": address}, "score", picture)
        hub.setblocking(False)
        with pytest.raises(BlockingIOError):
            hub.accept()
    assert (second.returncode, second.stdout) == (0, first.stdout)


def test_without_the_hub_a_command_names_the_cure_and_judges_nothing(offline, picture):
    done = liveness(offline, "score", picture)
    assert (done.returncode, done.stdout) == (1, "")
    assert "liveness models fetch" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(("content", "cause"), [(None, "no model.safetensors"), (b"x", "SHA-256")])
def test_a_folder_with_other_weights_is_refused(offline, tmp_path, content, cause):
    if content:
        (tmp_path / store.WEIGHTS).write_bytes(content)
    done = liveness(offline, "models", "fetch", "--from", tmp_path)
    assert done.returncode == 1 and cause in done.stderr
    assert not list(tmp_path.rglob(store.FILE_NAME))


@pytest.mark.parametrize("damaged", [False, True])
def test_a_daemon_without_it_is_undecided_until_a_fetch_mends_it(
    offline, weights, scene_model, damaged
):
    fetch = offline, "models", "fetch", "--from", weights.parent
    if damaged:
        assert liveness(*fetch).returncode == 0
        with (Path(offline["XDG_DATA_HOME"]) / "liveness" / store.FILE_NAME).open("r+b") as file:
            file.seek(5_000_000)
            file.write(b"worn")
    camera = camera_table("simulated:person=9", model=scene_model, loop=True)
    with Daemon(camera, env=offline) as daemon:
        listener = daemon.listen()
        listener.wait_for(state="undecided", reason="network_missing")
        daemon.wait_for_log("liveness models fetch")
        assert not listener.matching(state="live")
        assert liveness(*fetch).returncode == 0
        listener.wait_for(state="live")


def test_opencv_numbers_the_cpu_features_as_assumed():
    assert {number: cv2.getHardwareFeatureName(number) for number in VNNI} == VNNI
