"""The parts of both papers' methods, each against an outside reference or a worked example."""

import itertools

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import feature
from skimage import metrics as reference
from sklearn.decomposition import PCA
from sklearn.svm import SVC

from liveness.cli.common import methods
from liveness.detection.frame import Frame
from liveness.detection.regions import REGIONS
from liveness.detection.tracker import Tracker
from liveness.evaluation.selection import Selection
from liveness.features.extractor import FeatureExtractor
from liveness.features.image_quality import MEASURES, References
from liveness.model.cascade import lbp_windows, nearest_class
from liveness.papers import mblbp
from liveness.papers.baselines import fit_cascade, hog
from liveness.papers.cascade_protocol import FRAMES, partitions
from liveness.papers.exact_svm import ExactSvm
from liveness.papers.faces import find_faces
from liveness.papers.folds import development_folds, left_out_splits
from liveness.papers.regions68 import region_poses
from liveness.pipeline import make_detector
from liveness.simulation.scene import Act, Scene
from liveness.training.takes import Take

from support.dataset import film


def pictures(count, seed=0):
    noise = np.random.default_rng(seed).integers(0, 256, (count, 60, 60), np.uint8)
    return np.array([cv2.blur(picture, (3, 3)) for picture in noise])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mse", reference.mean_squared_error),
        ("psnr", reference.peak_signal_noise_ratio),
        ("ssim", reference.structural_similarity),
    ],
)
def test_measures_agree_with_scikit_image(name, expected):
    stack = pictures(4)
    face = stack[1] // 2 + stack[2] // 3
    found = MEASURES[name].compare(References(stack), face)
    assert found == pytest.approx([expected(each, face) for each in stack], rel=1e-4, abs=1e-4)


def test_the_other_measures_on_a_worked_example():
    known = References(np.array([[[10, 20], [30, 40]]], np.uint8))
    face = np.array([[12, 20], [25, 47]], np.uint8)
    assert known.md(face) == [7]
    assert known.ad(face) == [(-2 + 0 + 5 - 7) / 4]
    assert known.nae(face)[0] == pytest.approx(14 / 100)
    assert known.nxc(face)[0] == pytest.approx((120 + 400 + 750 + 1880) / 3000)


@pytest.mark.parametrize("name", MEASURES)
def test_a_picture_is_nearest_to_itself(name):
    stack = pictures(5)
    stack[0] = 0
    distances = MEASURES[name].distances(References(stack), stack[3])
    assert np.isfinite(distances).all()
    assert distances.argmin() == 3
    assert distances[3] == pytest.approx(0, abs=1e-4)


def test_hog_agrees_with_scikit_image():
    (face,) = pictures(1)
    expected = feature.hog(cv2.equalizeHist(face), 9, (10, 10), (2, 2))
    assert hog(face) == pytest.approx(expected, abs=1e-5)


def test_overlapped_windows_hold_the_plain_grid_and_those_between():
    (face,) = pictures(1)
    windows = lbp_windows(face).reshape(11, 11, 59)
    assert (windows.sum(axis=2) == 100).all()
    assert (windows[::2, ::2].ravel() == lbp_windows(face, overlap=False)).all()


def test_the_nearest_reference_decides_and_a_tie_is_an_attack():
    distances, live = np.array([[1, 9, 2], [3, 3, 2], [2, 5, 2]]), np.array([True, True, False])
    assert (nearest_class(distances, live) >= 0).tolist() == [True, False, False]


def test_each_stage_of_the_cascade_sees_its_own_evidence():
    smooth = np.array([cv2.blur(picture, (5, 5)) for picture in pictures(12)])
    grainy = pictures(12, seed=1) // 2
    cascade = fit_cascade(np.concatenate([smooth[2:], grainy[2:]]), np.arange(20) < 10, "mse")
    assert (cascade.stages(smooth[0]) > 0).tolist() == [True, True]
    assert (cascade.stages(smooth[0] - 64) > 0).tolist() == [False, True]
    assert (cascade.stages(grainy[0] + 64) > 0).tolist() == [True, False]


def test_the_thirty_runs_have_the_papers_sizes_and_share_nothing():
    def people(rows):
        return set(np.ravel(rows) // (2 * FRAMES))

    splits = list(partitions(50))
    assert sum(len(runs["shared"]) for _, runs in splits) == 30
    assert len({frozenset(people(setters)) for setters, _ in splits}) == 3
    for setters, runs in splits:
        assert len(people(setters)) == 15
        assert len({frozenset(known) for known, _ in runs["shared"]}) == 10
        for known, tested in runs["shared"]:
            assert set(np.unique(known // FRAMES, return_counts=True)[1]) == {5}
            assert people(known) == people(tested) == set(range(50)) - people(setters)
            assert not set(known) & set(tested)
        for known, tested in runs["apart"]:
            assert len(people(known)) + len(people(tested)) == len(people([*known, *tested])) == 35


@pytest.fixture(scope="module")
def face():
    frame = Frame(film("person", 1, 1)[0])
    return frame, Tracker(make_detector(None)).update(frame, 0.0)[0].pose


def test_every_configuration_has_the_features_that_the_daemon_computes(face):
    for region, blocks, uniform in itertools.product(
        mblbp.PAPER_REGIONS, mblbp.BLOCKS, (True, False)
    ):
        chosen = mblbp.Configuration(region, blocks, uniform)
        finest = mblbp.FinestCounter(
            FeatureExtractor(mblbp.Configuration(region).feature_config), 5
        )(*face)
        expected = FeatureExtractor(chosen.feature_config)(*face)
        assert len(expected) == len(chosen.parts) * blocks**2 * (59 if uniform else 256)
        assert (chosen.features(finest[None])[0] == expected).all()


def test_68_points_put_each_region_near_where_5_do(face):
    frame, pose = face
    for name, own in region_poses(frame, pose).items():
        centre = REGIONS[name].down * 1j
        assert 0 < abs(own.at(centre) - pose.at(centre)) < 0.3 * pose.size
        assert 0.7 < own.size / pose.size < 1.4


def test_the_command_offers_what_the_methods_have():
    assert (mblbp.PAPER_REGIONS, tuple(MEASURES)) == (methods._REGIONS, methods._MEASURES)


@pytest.mark.parametrize("shape", [(60, 20), (40, 90)])
def test_pca_and_svm_agree_with_scikit_learn(shape):
    live = np.arange(shape[0]) % 2 == 0
    noise = np.random.default_rng(0).normal(size=shape) * np.linspace(0.2, 3, shape[1])
    features = (noise + live[:, None]).astype(np.float32)
    svm, pca = ExactSvm(features, live, pca=True), PCA(0.95).fit(features)
    assert len(svm.projection.axes) == pca.n_components_
    vectors, theirs = pca.transform(features), SVC(gamma=1 / features.var(axis=0).sum())
    expected = theirs.fit(vectors, live).decision_function(pca.transform(features + 0.5))
    assert svm(features + 0.5) == pytest.approx(expected, abs=0.01)
    held = np.arange(shape[0]) < 10
    expected = theirs.fit(vectors[~held], live[~held]).decision_function(vectors[held])
    assert svm.left_out_scores(held)[held] == pytest.approx(expected, abs=0.01)


@given(st.integers(3, 12), st.integers(1, 3))
def test_folds_by_person_keep_people_whole_and_folds_by_frame_do_not(people, repeats):
    labels = itertools.product(range(people), ("live", "print"), range(repeats))
    takes = [Take("door", kind, str(n), (), f"p{person}") for person, kind, n in labels]
    take = np.repeat(range(len(takes)), 10)
    person = take // (2 * repeats)
    assert len(set(zip(person, development_folds(takes, take, "person"), strict=True))) == people
    assert len(set(zip(person, development_folds(takes, take, "frame"), strict=True))) > 2 * people


def test_own_recordings_are_tested_on_cameras_that_training_lacks():
    takes = [Take(camera, kind, "a", ()) for camera in "abcdefg" for kind in ("live", "print")]
    splits = left_out_splits(takes, [["a", "c"]])
    assert sum(len(split.test) for split in splits) == len(takes)
    for split in splits:
        tested = {take.camera for take in split.test}
        assert not tested & {take.camera for take in split.train}
        assert ("a" in tested) == ("c" in tested)


def test_a_face_that_jumps_within_a_take_is_placed_in_every_frame(tmp_path):
    image, shifts = Scene([Act("person", 1)]).frame_at(0), [0, 0, 128, 128, 0]
    files = tuple(tmp_path / f"{number}.png" for number in range(len(shifts)))
    for path, shift in zip(files, shifts, strict=True):
        cv2.imwrite(path, np.roll(image, shift, axis=1))
    [poses] = find_faces([Take("door", "live", "a", files)], Selection(), jobs=1).poses
    moved = [pose.origin - poses[0].origin for pose in poses.values()]
    assert moved == pytest.approx(shifts, abs=5)
