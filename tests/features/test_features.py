"""The descriptors beyond LBP, and the golden vectors that pin what a stored model means."""

import json
import pickle
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from liveness.detection.frame import Frame
from liveness.detection.pose import TEMPLATE, Pose
from liveness.detection.regions import REGIONS, Region
from liveness.features import colours, shading, structure
from liveness.features.crispness import SIDES, crispness
from liveness.features.extractor import Descriptor, FeatureConfig, FeatureExtractor
from liveness.simulation.scene import Act, Scene

GOLDEN = Path(__file__).with_name("golden_features.json")
PINNED = FeatureConfig(
    {
        "face": Region(3.2, 0.35, 128, 128),
        "around": Region(6.4, 0.5, 96, 96),
        "native": Region(1.0, 0.45, 64, 64, native=True),
    },
    (
        Descriptor("lbp", "face", (1, 2)),
        Descriptor("lbp", "native", colours="ycrcb"),
        Descriptor("lbp", "around", colours="hsv", halvings=1),
        Descriptor("bands", "around", colours="ycrcb"),
        Descriptor("lines", "around"),
        Descriptor("palette", "around", colours="bgr", halvings=2),
        Descriptor("crispness", "native"),
        Descriptor("focus", "face", (3, 4)),
        Descriptor("shading", "native", halvings=3),
    ),
)


def pinned_features():
    """Describe a pattern made with integers alone, so that it is the same everywhere."""
    y, x, channel = np.mgrid[:300, :400, :3]
    grain = (x * x * 7 + y * y * 13 + x * y * (channel + 3)) % 31
    image = grain + x * (channel + 1) // 12 + y // 4 + 40 * ((x > 90 + y // 9) & (y < 250))
    face = Frame(image.astype(np.uint8)), Pose(203.3 + 120.6j, 47 + 5j)
    return [
        FeatureExtractor(FeatureConfig(PINNED.regions, (descriptor,)))(*face)
        for descriptor in PINNED.descriptors
    ]


@pytest.mark.parametrize("index", range(len(PINNED.descriptors)))
def test_golden_vectors(index):
    """Stored models depend on these. They are rounded to three places."""
    golden = np.array(json.loads(GOLDEN.read_text())[index])
    assert pinned_features()[index] == pytest.approx(golden, abs=1e-3)


def test_a_describer_keeps_nothing_of_earlier_faces_even_after_pickling():
    rng, describe = np.random.default_rng(0), FeatureExtractor(PINNED)
    first, second = (Frame(rng.integers(0, top, (300, 400, 3), np.uint8)) for top in (256, 90))
    pose = Pose(200 + 120j, 50)
    kept = describe(first, pose)
    for each in describe, pickle.loads(pickle.dumps(describe)):
        assert np.array_equal(each(second, pose), FeatureExtractor(PINNED)(second, pose))
    assert np.array_equal(kept, FeatureExtractor(PINNED)(first, pose))


@given(st.integers(24, 50), st.integers(24, 50), st.sampled_from([3, 20, 256]))
def test_band_quantiles_match_floating_point(height, width, levels):
    image = np.random.default_rng(height).integers(0, levels, (height, width, 3), np.uint8)
    level = image.astype(np.float32)
    for found in structure.band_quantiles(image):
        blurred = cv2.GaussianBlur(level, (5, 5), 0)
        eighths = np.minimum(8 * np.abs(level - blurred)[::2].reshape(-1, 3), 255.5)
        expected = np.quantile(eighths, structure.SHARES, axis=0, method="inverted_cdf").T
        assert found == pytest.approx(expected, abs=2)
        level = blurred[::2, ::2]


@given(st.integers(3, 40), st.integers(3, 40), st.sampled_from([1, 3, 20, 256]))
def test_crispness_matches_scipy(height, width, levels):
    image = np.random.default_rng(height).integers(0, levels, (height, width), np.uint8)
    inner, wide = np.s_[1:-1:2, 1:-1], image.astype(int)
    bend = np.abs(ndimage.laplace(wide))[inner]
    ranges = [ndimage.morphological_gradient(wide, side, mode="nearest")[inner] for side in SIDES]
    pairs = [*((bend, whole) for whole in ranges), ranges[1:]]
    for found, (part, whole) in zip(crispness(image), pairs, strict=True):
        votes = np.bincount(np.minimum(8 * part // (whole + 1), 7).ravel(), whole.ravel() ** 2, 8)
        assert found == pytest.approx(np.sqrt(votes / (votes.sum() + 1)), abs=1e-5)


def test_crispness_does_not_overflow_on_the_largest_and_harshest_picture():
    chequers = (np.indices((256, 256)).sum(axis=0) % 2 * 255).astype(np.uint8)
    assert crispness(chequers) == pytest.approx(np.eye(8)[[7] * 4], abs=1e-4)


def test_crispness_follows_blur_and_not_contrast():
    sharp = cv2.cvtColor(Scene([Act("person", 1)]).frame_at(0), cv2.COLOR_BGR2GRAY)[
        200:264, 288:352
    ]
    faint, soft = (
        np.linalg.norm(crispness(image) - crispness(sharp))
        for image in (sharp // 2, cv2.GaussianBlur(sharp, (0, 0), 1.5))
    )
    assert soft > 2 * faint


@given(st.integers(1, 4), st.integers(1, 4), st.integers(1, 9), st.sampled_from([1, 20, 256]))
def test_focus_matches_scipy(rows, columns, side, levels):
    shape = rows * side + 6, columns * side + 6
    image = np.random.default_rng(side).integers(0, levels, shape, np.uint8)
    fine, coarse = (
        np.abs(image - ndimage.uniform_filter(image.astype(float), size))[3:-3, 3:-3]
        .reshape(rows, side, columns, side)
        .mean(axis=(1, 3))
        for size in (3, 7)
    )
    cells = np.array([0.3 * np.log(fine + 0.3), np.log((fine + 0.15) / (coarse + 0.3))])
    pairs = np.sort([cells, cells[..., ::-1]], axis=0)
    expected = np.where(np.arange(columns) < columns / 2, *pairs)
    assert shading.focus(image, (rows, columns)) == pytest.approx(expected, abs=1e-4)


def test_shading_follows_the_light_but_not_its_side_or_level():
    image = np.random.default_rng(0).integers(0, 200, (8, 8), np.uint8)
    assert shading.shading(image[:, ::-1] + 50) == pytest.approx(shading.shading(image), abs=1e-5)
    assert shading.shading(np.array([[0, 64], [96, 96]], np.uint8)).tolist() == [[-1, 1], [1, 0]]


@pytest.mark.parametrize("lean", [-20, 0, 11])
def test_a_straight_edge_is_found_in_its_column(lean):
    image = np.full((96, 96), 60, np.uint8)
    cv2.fillConvexPoly(
        image, np.array([[30 - lean // 2, 0], [95, 0], [95, 95], [30 + lean // 2, 95]]), 200
    )
    whole = structure.upright_lines(image)[1]
    assert abs(int(whole.argmax()) - 29) <= 1
    assert whole.max() > 0.5 and whole[50:].max() < 0.1


def test_a_frame_around_the_centre_scores_on_all_sides_and_a_disc_on_none():
    boxed, round_ = np.full((2, 96, 96), 60, np.uint8)
    cv2.rectangle(boxed, (15, 12), (80, 85), 200, -1)
    cv2.circle(round_, (48, 48), 22, 200, -1)
    weakest_side = -8
    assert structure.lines(boxed)[weakest_side] > 2 * structure.lines(round_)[weakest_side]


@given(st.integers(16, 70), st.integers(16, 70))
def test_lines_stay_in_range_on_any_shape(height, width):
    image = np.random.default_rng(width).integers(0, 256, (height, width), np.uint8)
    found = structure.upright_lines(image)
    assert found.shape == (2, width) and found.min() >= 0 and found.max() <= 2


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (structure.band_quantiles, (23, 40, 3)),
        (structure.band_quantiles, (40, 40)),
        (structure.upright_lines, (15, 40)),
        (structure.upright_lines, (40, 40, 3)),
        (crispness, (2, 40)),
        (crispness, (257, 40)),
        (partial(shading.focus, grid=(4, 4)), (9, 40)),
        (partial(shading.focus, grid=(4, 4)), (40, 40, 3)),
        (shading.shading, (8, 7)),
        (shading.shading, (8, 8, 3)),
        (crispness, (40, 40, 3)),
        (colours.palette, (25, 24, 3)),
    ],
)
def test_the_wrappers_guard_the_kernels(function, shape):
    with pytest.raises(ValueError):
        function(np.zeros(shape, np.uint8))


POINTS = st.complex_numbers(max_magnitude=500)


@given(POINTS, st.complex_numbers(min_magnitude=5, max_magnitude=300))
def test_a_pose_is_recovered_from_its_landmarks(origin, axis):
    pose = Pose.of_landmarks([origin + axis * point for point in TEMPLATE])
    assert (pose.origin, pose.axis) == pytest.approx((origin, axis), abs=1e-6)


@pytest.mark.parametrize("axis", [20, 60 + 25j, 150 - 40j])
@pytest.mark.parametrize("name", REGIONS)
def test_a_region_is_centred_where_it_says_at_any_size_and_tilt(name, axis):
    pose, region = Pose(600 + 500j, axis), REGIONS[name]
    y, x = np.mgrid[:1200, :1200]
    spot = np.exp(-((abs(x + 1j * y - pose.at(region.down * 1j)) / (0.15 * abs(axis))) ** 2))
    patch = region.cut(Frame(cv2.merge([(255 * spot).astype(np.uint8)] * 3)), pose)
    moments = cv2.moments(patch[..., 0])
    centre = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
    assert centre == pytest.approx(((region.width - 1) / 2, (region.height - 1) / 2), abs=0.15)
