"""The cascade's kernels against NumPy. Needs no dlib, so that it also runs under emulation."""

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from liveness.detection.proposals import Cascade
from liveness.detection.pyramid import MARGIN, PLANES, SIDE, CodePyramid, code_planes
from liveness.kernels.codes import lbp_codes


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
    pyramid = CodePyramid(rng.integers(0, 256, (height, width), np.uint8))
    spots = rng.integers(PLANES * SIDE**2, size=8 * stages)
    tables = rng.integers(-128, 128, (8 * stages, 256), np.int8)
    floors = rng.integers(-100, 0, stages, np.intc)
    places, scores = Cascade(1, spots, tables, floors).sift(pyramid)
    points = tables[np.arange(len(spots)), pyramid.windows(pyramid.places)[:, spots]].astype(int)
    passes = (points.cumsum(axis=1)[:, 7::8] >= floors).all(axis=1)
    assert np.array_equal(places, pyramid.places[passes])
    assert np.array_equal(scores, points.sum(axis=1)[passes])
