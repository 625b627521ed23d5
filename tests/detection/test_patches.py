"""Cutting patches and comparing thumbnails, against OpenCV and NumPy."""

import cmath

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liveness.detection.frame import Frame
from liveness.detection.pose import Pose
from liveness.detection.templates import KeyFrame, appearance
from liveness.kernels._templates import Template, sharpness

seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)
CORNERS = st.builds(complex, st.floats(-300, 400), st.floats(-300, 400))
STEPS = st.builds(cmath.rect, st.floats(0.2, 9), st.floats(-3.2, 3.2))


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(20, 256, (height, width, 3), np.uint8)


def clouds(height=240, width=320):
    smooth = cv2.GaussianBlur(noise(height, width).astype(np.float32), (0, 0), 4)
    return cv2.normalize(smooth, None, 20, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def plain_patch(image, corner, step, size):
    while abs(step) > 1.5 and min(image.shape[:2]) >= 2:
        image = image[: len(image) & ~1, : image.shape[1] & ~1]
        image = cv2.resize(image, None, None, 0.5, 0.5, cv2.INTER_AREA)
        corner, step = (corner - (0.5 + 0.5j)) / 2, step / 2
    matrix = np.array([[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix, size, None, flags, cv2.BORDER_REFLECT_101)


@seeded
@given(st.integers(1, 200), st.integers(1, 300), st.lists(st.tuples(CORNERS, STEPS), max_size=4))
def test_patches_match_opencv_whatever_was_cut_before(height, width, places):
    """Sixteenths of a pixel misplace a sample by 1/32 each way, across up to 235 levels."""
    image = noise(height, width)
    frame = Frame(image)
    for corner, step in places:
        found = frame.patch(corner, step, (150, 9))
        assert cv2.absdiff(found, plain_patch(image, corner, step, (150, 9))).max() <= 16
        assert np.array_equal(found, Frame(image).patch(corner, step, (150, 9)))
        grey = frame.patch(corner, step, (150, 9), grey=True)
        assert cv2.absdiff(grey, cv2.cvtColor(found, cv2.COLOR_BGR2GRAY)).max() <= 1


def test_whole_pixels_are_copied_and_halves_are_exact():
    image = noise(101, 303)
    assert np.array_equal(Frame(image).patch(7 + 5j, 1, (200, 60)), image[5:65, 7:207])
    half = cv2.resize(image[:100, :302], None, None, 0.5, 0.5, cv2.INTER_AREA)
    assert np.array_equal(Frame(image).resized(50), half)


@pytest.mark.parametrize(("height", "width"), [(960, 960), (1083, 1921), (1920, 1082)])
def test_a_large_frame_is_quartered_from_four_staggered_pixels(height, width):
    image = noise(height, width)
    whole = image[: height & ~3, : width & ~3].astype(int)
    total = sum(whole[y::4, x::4] for y, x in ((0, 0), (0, 2), (2, 1), (2, 3)))
    frame = Frame(image)
    assert np.array_equal(frame.patch(401.5 + 81j, 4, (9, 9)), (total[20:29, 100:109] + 2) >> 2)
    assert np.array_equal(frame.pyramid.halved(4, 1), (total + 2) >> 2)


@seeded
@given(CORNERS, STEPS, st.integers(1, 300), st.integers(1, 300))
def test_a_poses_box_lies_in_the_frame_and_holds_a_centre_that_does(origin, step, width, height):
    pose = Pose(origin, 10 * step)
    x, y, w, h = pose.box(width, height)
    assert 0 <= x < x + w <= width and 0 <= y < y + h <= height
    if 0 <= pose.centre.real <= width and 0 <= pose.centre.imag <= height:
        assert x <= pose.centre.real <= x + w and y <= pose.centre.imag <= y + h


@pytest.mark.parametrize("view", [np.s_[::-1], np.s_[:, ::-1], np.s_[..., ::-1], np.s_[9:70:2, 8:]])
def test_any_view_of_an_array_is_a_frame(view):
    image, place = noise(90, 120)[view], (3 + 4j, 2.2 + 0.3j, (30, 30))
    assert np.array_equal(Frame(image).patch(*place), Frame(image.copy()).patch(*place))


@pytest.mark.parametrize("shape", [(8, 8), (8, 8, 4), (0, 8, 3)])
def test_only_bgr_pixels_are_a_frame(shape):
    with pytest.raises(ValueError, match="BGR"):
        Frame(np.zeros(shape, np.uint8))


@pytest.mark.parametrize("place", [(np.nan, 1), (0, np.inf), (1e12, 1), (0, complex(1, np.nan))])
def test_a_place_that_is_no_number_is_refused(place):
    with pytest.raises(ValueError, match="nowhere near"):
        Frame(noise(20, 20)).patch(*place, (8, 8))


@seeded
@given(CORNERS, STEPS, CORNERS)
def test_a_thumbnails_figures_match_numpy(corner, step, elsewhere):
    frame = Frame(noise(200, 200))
    looks = [Template(frame.pyramid, place, step) for place in (corner, elsewhere)]
    greys = [frame.patch(at, step, (32, 32), True).astype("f4") for at in (corner, elsewhere)]
    a, b = (cv2.blur(grey, (3, 3)) - cv2.blur(grey, (9, 9)) for grey in greys)
    expected = np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)
    assert looks[0].likeness(looks[1]) == pytest.approx(expected, abs=1e-3)
    assert looks[0].brightness(140) == pytest.approx((greys[0].mean(), (greys[0] >= 140).mean()))
    colours = frame.patch(corner, step, (32, 32))
    clipped = cv2.dilate(colours.max(axis=2), np.ones((3, 3), np.uint8)) >= 240
    if (~clipped).sum() > 3:
        spread = np.linalg.eigvalsh(np.cov(colours[~clipped].T, bias=True))[1]
        assert looks[0].colourfulness() == pytest.approx(abs(spread) ** 0.5, abs=1e-3)
    eyes = frame.patch(corner, step, (56, 20), grey=True)
    fine = cv2.norm(cv2.Laplacian(eyes, cv2.CV_16S)[1:-1, 1:-1])
    expected = fine / (cv2.norm(eyes, cv2.blur(eyes, (9, 9))) + 1)
    assert sharpness(frame.pyramid, corner, step) == pytest.approx(expected, rel=0.01)
    cells = [frame.patch(at, step, (32, 32)).reshape(8, 4, 8, 4, 3) for at in (corner, elsewhere)]
    a, b = (np.log(each.mean(axis=(1, 3)) + 15) for each in cells)
    assert looks[0].colour_distance(looks[1]) == pytest.approx(np.abs(a - b).mean(), abs=1e-5)


@pytest.mark.parametrize(
    ("way", "scale", "shift"),
    [("follow", 1, 3 - 2j), ("follow", cmath.rect(1.04, 0.05), 2j), ("seek", 1.02, -41 + 30j)],
)
def test_a_moved_and_darkened_picture_is_followed(way, scale, shift):
    image, pose = clouds(), Pose(160 + 100j, 40)
    shift += pose.centre * (1 - scale)
    scale = complex(scale)
    matrix = [[scale.real, -scale.imag, shift.real], [scale.imag, scale.real, shift.imag]]
    moved = cv2.warpAffine(image, np.array(matrix), (320, 240), None, 1, cv2.BORDER_REFLECT)
    key = KeyFrame(Frame(image), pose, appearance(Frame(image), pose))
    found = getattr(key, way)(Frame(cv2.convertScaleAbs(moved, None, 0.8, 10)), pose)
    expected = pose.moved(scale, shift)
    assert (found.origin, found.axis) == pytest.approx((expected.origin, expected.axis), abs=0.6)
