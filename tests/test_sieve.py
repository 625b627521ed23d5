"""The cascade that proposes faces, and its fitting."""

import cmath

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liveness.capture.scene import Act, Scene
from liveness.faces.detectors import DlibDetector, HogDetector
from liveness.faces.frame import Frame, grey
from liveness.faces.landmarks import align
from liveness.faces.search import Scanner
from liveness.faces.sheet import MARGIN, PLANES, SIDE, Sheet, code_planes
from liveness.faces.sieve import Cascade, Sieve
from liveness.kernels.codes import lbp_codes
from liveness.training.boosting import Picture, boost, face_windows


def photo(kind, seconds=0.0):
    return Frame(Scene([Act(kind, 2)]).frame_at(seconds))


def face_in(frame):
    return align(frame, align(frame, HogDetector(tiles=4).find(frame.image)[0].pose))


@pytest.fixture(scope="module")
def detector():
    return DlibDetector()


@pytest.fixture(scope="module", params=["person", "stranger"])
def portrait(request):
    frame = photo(request.param)
    return frame, face_in(frame)


@given(st.integers(9, 70), st.integers(9, 70))
def test_each_plane_codes_the_means_of_its_blocks(height, width):
    image = np.random.default_rng(height * width).integers(0, 256, (height, width), np.uint8)
    for block, plane in enumerate(code_planes(image), 1):
        means = np.floor(cv2.blur(image.astype(float), (block, block)) + 0.501).astype(np.uint8)
        trim = slice(MARGIN - block, block - MARGIN)
        assert np.array_equal(plane, lbp_codes(means[trim, trim], block))


@given(st.integers(1, 70), st.integers(1, 70), st.integers(0, 3))
def test_the_kernel_keeps_the_windows_that_stay_above_every_floor(height, width, stages):
    rng = np.random.default_rng(height * width)
    sheet = Sheet(rng.integers(0, 256, (height, width), np.uint8))
    spots = rng.integers(PLANES * SIDE**2, size=8 * stages)
    tables = rng.integers(-128, 128, (8 * stages, 256), np.int8)
    floors = rng.integers(-100, 0, stages, np.intc)
    places, scores = Cascade(1, spots, tables, floors).sift(sheet)
    points = tables[np.arange(len(spots)), sheet.windows(sheet.places)[:, spots]].astype(int)
    passes = (points.cumsum(axis=1)[:, 7::8] >= floors).all(axis=1)
    assert np.array_equal(places, sheet.places[passes])
    assert np.array_equal(scores, points.sum(axis=1)[passes])


@pytest.mark.parametrize("degrees", [-40, -20, 0, 15, 35])
@pytest.mark.parametrize("eye_distance", [26, 33, 47, 80, 140])
def test_faces_from_an_eighth_of_the_height_are_proposed(detector, portrait, eye_distance, degrees):
    frame, pose = portrait
    axis = cmath.rect(eye_distance, np.radians(degrees))
    step = pose.axis / axis
    moved = Frame(frame.patch(pose.centre - step * (400 + 230j), step, (640, 480)))
    proposed = [each.pose for each in Scanner(detector).scan(moved, whole=True)]
    assert any(
        abs(each.centre - (400 + 230j)) < 0.3 * eye_distance and abs(each.axis / axis - 1) < 0.4
        for each in proposed
    )


def test_a_face_that_stands_still_is_not_proposed_again_beside_a_change(detector, portrait):
    frame, pose = portrait
    scanner, changed = Scanner(detector), frame.image.copy()
    changed[:30, :30], changed[-30:, -30:] = ~changed[:30, :30], ~changed[-30:, -30:]
    assert any(each.pose.same_place(pose) for each in scanner.scan(frame, whole=False))
    assert not any(each.pose.same_place(pose) for each in scanner.scan(Frame(changed), False))


def test_a_cascade_fitted_to_one_face_finds_it_in_a_later_frame(tmp_path):
    rng, frame, later = np.random.default_rng(0), photo("person"), photo("person", 1.3)
    pose = face_in(frame)
    windows = np.array(face_windows(frame, pose, 1, 600, rng))
    pictures = [Picture(grey(frame.resized(160)), [pose.moved(1 / 3, 0)], complete=True)]
    sieve = Sieve([boost(1, windows, pictures * 3, 6, rng)])
    sieve.save(tmp_path / "sieve.npz")
    best = Sieve.load(tmp_path / "sieve.npz").propose(grey(later.resized(160)))[0]
    assert best.moved(3, 0).agrees(face_in(later))


def test_a_blank_picture_proposes_nothing():
    assert Sieve.shipped().propose(np.full((160, 213), 90, np.uint8)) == []
    assert Sieve.shipped().propose(cv2.resize(np.array([[0, 255]], np.uint8), (213, 160))) == []
