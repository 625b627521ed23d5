"""Files that commit 5c0ac4c wrote open whole. write_files.py says how they were made."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from liveness.calibration.contents import Contents
from liveness.config.loading import load_config
from liveness.detection.frame import Frame
from liveness.detection.pose import Pose
from liveness.model.base import Binding
from liveness.model.file import load_model, save_model

from support.daemon import Daemon, camera_table

HERE = Path(__file__).parent


def stored(path):
    with np.load(path) as file:
        arrays = dict(file)
    return json.loads(arrays.pop("header").tobytes()), arrays


def holds(new, old):
    """Whether a header has all that an older one has. It may have gained keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("name", ["model.npz", "calibration.npz"])
def test_a_model_loses_nothing_when_read_and_written(name, tmp_path):
    save_model(load_model(HERE / name), tmp_path / name)
    (old_header, old_arrays), (header, arrays) = stored(HERE / name), stored(tmp_path / name)
    assert old_header.pop("format") == 1
    assert holds(header, old_header)
    for key, array in old_arrays.items():
        np.testing.assert_array_equal(arrays[key], array, key)


@pytest.mark.parametrize("case", json.loads((HERE / "scores.json").read_text()))
def test_a_face_scores_as_it_did(case):
    frame = Frame(cv2.imread(str(HERE / case["picture"])))
    pose = Pose.of_landmarks([complex(*point) for point in case["points"]])
    score, _ = load_model(HERE / case["model"]).classifier.judge(frame, pose)
    assert score == pytest.approx(case["score"], abs=5e-4)


def test_a_calibration_keeps_its_camera_and_its_takes():
    contents = Contents.of(load_model(HERE / "calibration.npz"))
    assert contents.model.binding == Binding("door", 320, 240, 0, "dlib")
    assert sorted(take.kind for take in contents.takes) == ["live"] * 3 + ["print"] * 3
    assert contents.base.bounds == load_model(HERE / "model.npz").bounds


def test_a_config_means_what_it_did():
    config = load_config(HERE / "door.toml")
    camera = config.choose("door")
    assert (config.publish, Path(config.state_dir)) == (f"ipc://{HERE}/verdicts.sock", HERE)
    assert (camera.kind, camera.size, camera.fps) == ("simulated", (320, 240), 10)
    assert Path(camera.model) == HERE / "model.npz"
    assert Path(camera.calibration) == HERE / "calibration.npz"


def test_the_daemon_takes_the_calibration(tmp_path):
    calibration = shutil.copy(HERE / "calibration.npz", tmp_path)
    files = {"model": HERE / "model.npz", "calibration": calibration}
    with Daemon(camera_table("simulated:print=600", size=[320, 240], fps=10, **files)) as daemon:
        daemon.listen().wait_for(state="spoof", calibrated=True)
