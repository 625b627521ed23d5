"""Tracking, gates and the verdict rules on pictures of the simulated scene."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from liveness.capture.recording import RecordedFrame
from liveness.checker import replay, see_alone
from liveness.detection import landmarks
from liveness.detection.detectors import FAIR, DlibDetector
from liveness.detection.frame import Frame
from liveness.detection.tracker import MAX_FACES
from liveness.pipeline import ModelFiles, Pipeline

from support.footage import decisions, film, states


@pytest.fixture(scope="module")
def pipeline(scene_model):
    return Pipeline(ModelFiles(scene_model))


@pytest.fixture(scope="module")
def person():
    return film(("person", 2))


@pytest.fixture(scope="module")
def head(pipeline, person):
    """The person's face with a margin, as a picture to paste."""
    x, y, w, h = see_alone(pipeline, person[0]).faces[0].box
    return person[0][y - h // 4 : y + h + h // 4, x - w // 4 : x + w + w // 4]


def test_a_moving_face_keeps_its_track_and_turns_live(pipeline, person):
    found = decisions(pipeline, person)
    assert len({decision.faces[0].track for decision in found}) == 1
    assert [decision.state for decision in found[15:]] == ["live"] * 45


def test_a_face_that_takes_anothers_place_never_waits_for_a_scan(pipeline, person):
    stranger = film(("stranger", 0.6))
    for swap in range(12, 28):  # one of these falls on a scan
        found = decisions(pipeline, person[:swap] + stranger)
        assert found[-1].faces[0].track != found[0].faces[0].track
        assert "scanning" not in {decision.reason for decision in found}


def test_the_box_follows_a_face_across_the_frame(pipeline, person):
    found = decisions(pipeline, [np.roll(person[0], 5 * n - 100, axis=1) for n in range(40)])
    lefts = np.array([decision.faces[0].box[0] for decision in found])
    assert np.ptp(lefts - 5 * np.arange(40)) <= 8


def test_landmarks_that_slide_off_the_face_do_not_take_the_box_along(pipeline, person, monkeypatch):
    """As on a hazy screen, where what lies beside the face can score as live."""
    true = see_alone(pipeline, person[0]).faces[0]
    slid = [complex(x - 0.3 * true.box[2], y) for x, y in true.points]
    monkeypatch.setattr(landmarks, "landmarks", lambda *_: slid)
    assert see_alone(pipeline, person[0]).faces[0].box == pytest.approx(true.box, abs=20)


@pytest.mark.parametrize("fps", [5, 10, 30])
def test_what_barely_passed_for_a_face_once_never_turns_live(pipeline, fps, monkeypatch):
    images, look = film(("person", 1), fps=fps), DlibDetector.detect_close_up

    def frames():
        for number, image in enumerate(images):
            yield RecordedFrame(image, number, number / fps)
            monkeypatch.setattr(DlibDetector, "detect_close_up", lambda *_: [])

    monkeypatch.setattr(
        DlibDetector, "detect_close_up", lambda *a: [replace(f, confidence=FAIR) for f in look(*a)]
    )
    found = [decision for *_, decision in replay(pipeline, frames())]
    assert found[0].reason == "collecting"
    assert "live" not in [decision.state for decision in found]


def test_a_face_that_jumps_is_not_live_in_that_frame_and_keeps_its_track(pipeline, person):
    found = decisions(pipeline, person[:20] + [np.roll(i, 128, axis=1) for i in person[20:]])
    assert [(d.state, d.reason) for d in found[19:21]] == [
        ("live", "passed"),
        ("undecided", "moving"),
    ]
    assert found[21].faces[0].box[0] - found[19].faces[0].box[0] == pytest.approx(128, abs=12)
    assert found[30].state == "live" and found[30].faces[0].track == found[19].faces[0].track


def test_using_the_time_between_frames_changes_no_result(scene_model):
    images = film(("person", 1), ("stranger_with_print", 1))
    eager, lazy = Pipeline(ModelFiles(scene_model)), Pipeline(ModelFiles(scene_model))
    for number, image in enumerate(images):
        assert eager.see(image, number / 30) == lazy.see(image, number / 30)
        eager.catch_up()


@pytest.mark.parametrize("fps", [5, 8])
@pytest.mark.parametrize("kind", ["stranger", "print", "phone"])
def test_at_a_slow_camera_too_another_face_is_another_track(pipeline, kind, fps):
    found = decisions(pipeline, film(("person", 1), (kind, 1), fps=fps), fps)
    assert found[fps - 1].state == "live" != found[fps].state
    assert found[fps - 1].faces[0].track not in {f.track for d in found[fps:] for f in d.faces}


@pytest.mark.parametrize("kind", ["print", "phone", "stranger_with_print", "empty"])
def test_attacks_and_an_empty_room_are_never_live(pipeline, kind):
    assert "live" not in states(pipeline, film((kind, 2)))


def test_another_face_in_the_same_place_starts_from_nothing(pipeline, person):
    found = decisions(pipeline, person + film(("stranger", 1)))
    assert found[59].state == "live"
    assert all(decision.state != "live" for decision in found[60:66])
    assert found[-1].faces[0].track != found[59].faces[0].track


def test_no_frame_of_a_print_that_slides_over_a_live_face_is_live(pipeline):
    found = states(pipeline, film(("person", 1), ("slide", 2), ("print", 1)))
    assert found[29] == "live"
    assert "live" not in found[60:]


def test_a_small_face_that_appears_in_a_still_corner_is_found_within_half_a_second(
    pipeline, person, head
):
    small = cv2.resize(head, (100, 100), interpolation=cv2.INTER_AREA)  # a 66 px face
    images = [image.copy() for image in person]
    for image in images[20:]:
        image[10:110, 530:630] = small
    found = decisions(pipeline, images)
    assert found[19].state == "live"
    assert all(len(decision.faces) == 2 for decision in found[35:])


def test_more_faces_than_the_limit_is_undecided(pipeline, head):
    crowd = np.tile(cv2.resize(head, (160, 160)), (3, 4, 1))
    last = decisions(pipeline, [crowd] * 3)[-1]
    assert (last.state, last.reason, len(last.faces)) == ("undecided", "other_face", MAX_FACES)


@pytest.mark.parametrize(
    ("reason", "spoil"),
    [
        ("too_dark", lambda image: image // 5),
        ("too_bright", lambda image: cv2.convertScaleAbs(image, alpha=3.5)),
        ("blurred", lambda image: cv2.GaussianBlur(image, (0, 0), 8)),
        ("too_small", lambda image: cv2.resize(image, (200, 150), interpolation=cv2.INTER_AREA)),
        ("monochrome", lambda image: cv2.merge([image[..., 1]] * 3)),
        ("monochrome", lambda image: (image[..., 1:2] * np.array([1, 0.8, 0.95])).astype("u1")),
        ("monochrome", lambda image: (image[..., 1:2] * [2, 1.5, 2.6]).clip(0, 255).astype("u1")),
        ("too_close", lambda image: image[110:375, 190:455]),
    ],
)
def test_gates_name_what_is_wrong(pipeline, person, reason, spoil):
    assert see_alone(pipeline, spoil(person[0])).faces[0].gate == reason


@pytest.mark.parametrize(
    "spoil",
    [
        lambda image: image // 5 + 150,
        lambda image: cv2.warpAffine(image, cv2.getRotationMatrix2D((320, 240), 40, 1), (640, 480)),
        lambda image: cv2.warpAffine(
            image, cv2.getRotationMatrix2D((320, 240), -40, 1), (640, 480)
        ),
    ],
)
def test_hazy_and_tilted_faces_are_found(pipeline, person, spoil):
    assert len(see_alone(pipeline, spoil(person[0])).faces) == 1


@pytest.mark.parametrize(
    ("reason", "spoil"),
    [
        ("no_face", lambda image: image),
        ("too_dark", lambda image: image // 16),
        ("monochrome", lambda image: cv2.merge([image[..., 1]] * 3)),
    ],
)
def test_an_empty_picture_says_when_the_light_is_at_fault(pipeline, reason, spoil):
    (found,) = decisions(pipeline, [spoil(film(("empty", 0.04))[0])])
    assert (found.state, found.reason) == ("no_face", reason)


def test_a_new_resolution_starts_afresh(pipeline, person):
    found = decisions(pipeline, person[:30] + [cv2.resize(i, (800, 600)) for i in person[30:]])
    assert (found[29].state, found[30].state) == ("live", "undecided")


def test_letterbox_bars_do_not_change_what_is_seen_around_a_face(person):
    boxed = Frame(cv2.copyMakeBorder(person[0], 80, 80, 0, 0, cv2.BORDER_CONSTANT))
    assert boxed.patch(0j, 2, (64, 64)).min() > 10


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 2), (31, 17), (3000, 40)])
def test_odd_frames_hold_no_face(pipeline, shape):
    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    assert states(pipeline, [image, ~image], fps=1) == ["no_face"] * 2
