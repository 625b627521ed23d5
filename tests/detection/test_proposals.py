"""The cascade that proposes faces, and its fitting."""

import cmath

import cv2
import numpy as np
import pytest

from liveness.detection.detectors import DlibDetector, HogDetector
from liveness.detection.frame import Frame, grey
from liveness.detection.landmarks import align
from liveness.detection.proposals import ProposalCascades
from liveness.detection.search import Scanner
from liveness.simulation.scene import Act, Scene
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


@pytest.mark.parametrize("degrees", [-40, -20, 0, 15, 35])
@pytest.mark.parametrize("eye_distance", [26, 33, 47, 80, 140])
def test_faces_from_an_eighth_of_the_height_are_proposed(detector, portrait, eye_distance, degrees):
    frame, pose = portrait
    axis = cmath.rect(eye_distance, np.radians(degrees))
    step = pose.axis / axis
    moved = Frame(frame.patch(pose.centre - step * (400 + 230j), step, (640, 480)))
    proposed = [each.pose for each in Scanner(detector, fine=False).scan(moved, whole=True)]
    assert any(
        abs(each.centre - (400 + 230j)) < 0.3 * eye_distance and abs(each.axis / axis - 1) < 0.4
        for each in proposed
    )


def test_a_face_that_stands_still_is_not_proposed_again_beside_a_change(detector, portrait):
    frame, pose = portrait
    scanner, changed = Scanner(detector, fine=False), frame.image.copy()
    changed[:30, :30], changed[-30:, -30:] = ~changed[:30, :30], ~changed[-30:, -30:]
    assert any(each.pose.same_place(pose) for each in scanner.scan(frame, whole=False))
    assert not any(each.pose.same_place(pose) for each in scanner.scan(Frame(changed), False))


def test_a_cascade_fitted_to_one_face_finds_it_in_a_later_frame(tmp_path):
    rng, frame, later = np.random.default_rng(0), photo("person"), photo("person", 1.3)
    pose = face_in(frame)
    windows = np.array(face_windows(frame, pose, 1, 600, rng))
    pictures = [Picture(grey(frame.resized(160)), [pose.moved(1 / 3, 0)], complete=True)]
    proposals = ProposalCascades([boost(1, windows, pictures * 3, 6, rng)])
    proposals.save(tmp_path / "proposals.npz")
    best = ProposalCascades.load(tmp_path / "proposals.npz").propose(grey(later.resized(160)))[0]
    assert best.moved(3, 0).agrees(face_in(later))


def test_a_blank_picture_proposes_nothing():
    assert ProposalCascades.shipped().propose(np.full((160, 213), 90, np.uint8)) == []
    assert (
        ProposalCascades.shipped().propose(cv2.resize(np.array([[0, 255]], np.uint8), (213, 160)))
        == []
    )
