import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge

from liveness.capture.recording import read_image
from liveness.detection.frame import Frame
from liveness.detection.landmarks import align
from liveness.detection.regions import REGIONS
from liveness.model.file import load_model
from liveness.model.rbf import Member
from liveness.model.svm import Anchors
from liveness.training import metrics
from liveness.training.augmentation.rooms import another_room
from liveness.training.augmentation.views import SHARES, variations
from liveness.training.fit import bounds_from, sample_weights
from liveness.training.projection import principal_axes
from liveness.training.samples import Samples, largest_faces
from liveness.training.solver import Solver
from liveness.training.takes import own_recordings

from conftest import write_frames


def train(*arguments):
    command = [sys.executable, "-m", "liveness", "train", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def blobs(count=300):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(count, 3)).astype(np.float32)
    kinds = np.where(np.linalg.norm(vectors, axis=1) < 1.5, "live", "print")
    return Anchors(vectors, kinds, np.arange(count) % 3, np.full(count, 1 / count), np.zeros(count))


def test_the_solver_agrees_with_kernel_ridge_regression():
    samples = blobs()
    svm = Solver(samples, Member(0.5), 300, 300).svm(np.ones(300, bool))
    targets = np.where(samples.live, 1, -1) - svm.intercept
    ridge = KernelRidge(alpha=1, kernel="rbf", gamma=0.5).fit(samples.vectors, targets)
    expected = ridge.predict(samples.vectors) + svm.intercept
    assert svm(samples.vectors) == pytest.approx(expected, abs=0.02)


def test_a_margin_lifts_the_svm_and_its_left_out_scores_alike():
    samples, rows = blobs(), np.ones(300, bool)
    plain, lifted = (Solver(samples, Member(0.5, margin=m), 300, 80) for m in (0, 0.3))
    gain = lifted.svm(rows)(samples.vectors) - plain.svm(rows)(samples.vectors)
    assert gain == pytest.approx(0.3, abs=1e-4)
    gain = lifted.left_out_scores(samples.groups, rows) - plain.left_out_scores(
        samples.groups, rows
    )
    assert gain == pytest.approx(0.3, abs=1e-4)


def test_a_folds_own_labels_do_not_reach_its_left_out_scores():
    samples, rows = blobs(), np.ones(300, bool)
    inside = samples.groups == 0
    swapped = Anchors(**vars(samples) | {"kinds": np.where(samples.live ^ inside, "live", "print")})
    honest, fooled = (
        Solver(s, Member(0.5), 300, 80).left_out_scores(s.groups, rows) for s in (samples, swapped)
    )
    assert honest[inside] == pytest.approx(fooled[inside], abs=1e-3)
    assert np.abs(honest - fooled)[~inside].mean() > 0.2


def test_the_threshold_is_the_eer_point_and_the_live_bound_is_stricter():
    live = np.arange(4000) % 2 == 0
    scores = np.random.default_rng(0).normal(np.where(live, 3, 1), 1)
    bounds = bounds_from(scores, live, np.ones(4000), max_apcer=0.02)
    assert bounds.threshold == pytest.approx(2, abs=0.06)
    assert metrics.error_rates(scores, live, bounds.live_bound)[0] == pytest.approx(0.02, abs=1e-3)


def test_a_camera_with_more_frames_weighs_no_more():
    cameras = np.repeat([0, 0, 1, 1], [200, 200, 900, 300])
    kinds = np.repeat(["live", "print"] * 2, [200, 200, 900, 300])
    samples = Samples(None, None, None, kinds, np.full(1600, "real"), None, None)
    weights = sample_weights(samples, cameras)
    assert np.add.reduceat(weights, [0, 200, 400, 1300]) == pytest.approx([0.25] * 4, abs=1e-4)


def test_variations_keep_the_landmarks_on_the_face(scene_data):
    take = own_recordings(scene_data)[0]
    source = read_image(take.files[0]), largest_faces(take, [0], None)[0]
    rng = np.random.default_rng(0)
    views = [view for _ in range(30) for view in variations(*source, True, rng)]
    assert {name for name, *_ in views} == set(SHARES) - {"real"}
    errors = [
        abs(align(Frame(image), pose).origin - pose.origin) / pose.size for _, image, pose in views
    ]
    assert np.quantile(errors, 0.9) < 0.25


def test_the_principal_axes_agree_with_scikit_learn():
    rows = np.random.default_rng(0).normal(size=(400, 120)) * 0.9 ** np.arange(120)
    rows = (rows - rows.mean(axis=0)).astype(np.float32)
    (axes, variances), pca = principal_axes(rows, 10), PCA(10, svd_solver="full").fit(rows)
    assert np.abs(axes @ pca.components_.T) == pytest.approx(np.eye(10), abs=0.01)
    assert variances == pytest.approx(pca.explained_variance_, rel=0.01)


def test_another_room_changes_the_background_and_not_the_face(scene_data):
    take = own_recordings(scene_data)[0]
    image, pose = read_image(take.files[0]), largest_faces(take, [0], None)[0]
    rng, face = np.random.default_rng(0), REGIONS["cropped_face"]
    rooms = [another_room(image, pose, rng) for _ in range(8)]
    for room in rooms:
        change = cv2.absdiff(face.cut(Frame(room), pose), face.cut(Frame(image), pose))
        assert np.percentile(change, 90) == 0
    assert np.median([cv2.absdiff(room, image).mean() for room in rooms]) > 5


def test_train_writes_a_model_and_gives_the_same_one_from_its_cache(scene_data, tmp_path):
    for name in ("first.npz", "second.npz"):
        done = train(scene_data, "--frames", "4", "--out", tmp_path / name)
        assert done.returncode == 0, done.stderr
        assert "each camera left out" in done.stdout
    first, second = (load_model(tmp_path / name) for name in ("first.npz", "second.npz"))
    assert first.bounds == second.bounds
    assert set(first.classifier.anchors.kinds) == {"live", "print", "screen", "simulated print"}
    assert first.notes["eer"] < 0.1
    assert first.confirmer.bounds == second.confirmer.bounds


def test_train_names_what_is_wrong_with_the_data(scene_data, tmp_path):
    shutil.copytree(scene_data / "cam0" / "live", tmp_path / "live only" / "door" / "live")
    for label in ("live", "print"):
        for take in "ab":
            write_frames(tmp_path / "nobody" / "door" / label / take, [("empty", 1)], 2)
    for folder, cause in [
        ("live only", "attack takes"),
        ("nobody", "no face"),
        ("gone", "no such"),
    ]:
        done = train(tmp_path / folder, "--out", tmp_path / "model.npz")
        assert done.returncode == 1 and "Traceback" not in done.stderr
        assert cause in done.stderr.splitlines()[-1]
    assert not (tmp_path / "model.npz").exists()
