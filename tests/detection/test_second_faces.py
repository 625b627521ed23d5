"""Faces beside the one that is judged: small ones, doubtful ones, and things that are none."""

import cv2
import numpy as np
import pytest

from liveness.checker import see_alone
from liveness.detection.detectors import FAIR, Detection, DlibDetector
from liveness.detection.frame import Frame
from liveness.detection.pose import Pose
from liveness.detection.tracker import Tracker
from liveness.features.embedding import Window
from liveness.model.embedder import load_embedder
from liveness.model.file import shipped_confirmer
from liveness.pipeline import ModelFiles, Pipeline

from support.footage import decisions, film

FACE = 152
"""Pixels across the scene's faces at 640x480."""


def with_photo(images, face_pixels, left=10):
    """Hang the scene's print in the top left corner."""
    zoom = face_pixels / FACE
    photo = film(("print", 0.04))[0][10:450, 140:500]
    photo = cv2.resize(photo, None, None, zoom, zoom, cv2.INTER_AREA)
    for image in images:
        image[10 : 10 + len(photo), left : left + photo.shape[1]] = photo
    return images


@pytest.mark.parametrize(
    ("size", "face_pixels"), [((640, 480), 48), ((1920, 1080), 50), ((1920, 1080), 100)]
)
def test_a_small_photo_beside_a_live_face_shuts_the_door(scene_model, size, face_pixels):
    pipeline, images = Pipeline(ModelFiles(scene_model)), film(("person", 1.2), fps=15, size=size)
    assert decisions(pipeline, images, 15)[-1].state == "live"
    found = decisions(pipeline, with_photo(images, face_pixels), 15)
    assert "live" not in {decision.state for decision in found}
    assert found[-1].reason == "other_face"


def test_a_photo_outside_the_region_shuts_the_door_unless_its_place_is_ignored(scene_model):
    images, region = with_photo(film(("person", 1.2)), 60), (170, 0, 470, 480)
    for ignore, reason in ((), "other_face"), ([(0, 0, 160, 200)], "passed"):
        pipeline = Pipeline(ModelFiles(scene_model), region=region, ignore=ignore)
        last = decisions(pipeline, images)[-1]
        assert (last.reason, len(last.faces)) == (reason, 1)
    assert last.faces[0].box[0] == pytest.approx(320 - FACE / 2 - region[0], abs=25)


@pytest.mark.parametrize("size", [(3840, 2160), (1536, 2048)])
def test_a_face_of_188_pixels_is_judged_in_a_large_picture(size):
    small = film(("person", 0.04), size=(792, 594))[0]
    image = cv2.copyMakeBorder(small, size[1] - 594, 0, 400, size[0] - 1192, cv2.BORDER_REPLICATE)
    (face,) = see_alone(Pipeline(), image).faces
    assert face.gate is None and face.box[2] == pytest.approx(188, abs=20)


def test_a_doubtful_face_is_kept_beside_a_sure_one():
    class Unsure(DlibDetector):
        """It is never sure of the second face, which is the brighter."""

        def detect_close_up(self, image):
            found = super().detect_close_up(image)
            return [Detection(f.pose, FAIR) for f in found] if image.mean() > 120 else found

    tracker = Tracker(Unsure())
    for number, image in enumerate(film(("stranger_with_print", 0.7))):
        tracks = tracker.update(Frame(image), number / 30)
    assert sorted(track.sure for track in tracks) == [False, True]


def test_the_network_tells_a_face_from_a_sleeve_and_from_a_face_upside_down():
    def faceness(image, pose):
        return shipped_confirmer().faceness(load_embedder()(Window.around(image, pose)))

    (person,), (held,) = film(("person", 0.04)), film(("print", 0.04))
    assert faceness(person, Pose(320 + 212j, 66)) > 1 < faceness(held, Pose(320 + 220j, 66))
    assert faceness(person, Pose(450 + 420j, 25)) < 0
    assert faceness(held, Pose(500 + 440j, 22)) < 1
    assert faceness(np.ascontiguousarray(person[::-1, ::-1]), Pose(320 + 210j, 60)) < 0.5


def test_a_camera_that_is_upside_down_lets_nobody_in():
    images = [cv2.flip(image, -1) for image in film(("person", 1), ("stranger", 1))]
    assert "live" not in {decision.state for decision in decisions(Pipeline(), images)}
