"""The kernels against plain references. Needs only NumPy, so that it also runs under emulation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liveness.features.histograms import (
    ALL_PATTERNS,
    UNIFORM_PATTERNS,
    block_histograms,
    multi_block_lbp,
)
from liveness.kernels.codes import lbp_codes

CLOCKWISE = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]
seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def plain_codes(image, radius):
    height, width = image.shape
    codes = np.zeros((height - 2 * radius, width - 2 * radius), np.uint8)
    for y, x in np.ndindex(codes.shape):
        bits = [
            image[y + radius + dy * radius, x + radius + dx * radius]
            >= image[y + radius, x + radius]
            for dy, dx in CLOCKWISE
        ]
        codes[y, x] = int("".join(str(int(bit)) for bit in bits), 2)
    return codes


def is_uniform(code):
    bits = f"{code:08b}"
    return sum(a != b for a, b in zip(bits, bits[1:] + bits[0], strict=True)) <= 2


UNIFORM = [code for code in range(256) if is_uniform(code)]


def plain_histograms(codes, grid, uniform, overlap):
    step = 0.5 if overlap else 1
    height, width = codes.shape
    found = []
    for row in np.arange(0, grid[0] - 0.9, step):
        for column in np.arange(0, grid[1] - 0.9, step):
            block = codes[
                int(row * height / grid[0]) : int((row + 1) * height / grid[0]),
                int(column * width / grid[1]) : int((column + 1) * width / grid[1]),
            ]
            bins = [0] * (59 if uniform else 256)
            for code in block.ravel().tolist():
                bins[(UNIFORM.index(code) if code in UNIFORM else 58) if uniform else code] += 1
            found.append(bins)
    return found


def noise(shape, levels=256, seed=0):
    picks = np.random.default_rng(seed).integers(0, levels, shape)
    return (picks * (255 // (levels - 1))).astype(np.uint8)


def test_bit_order_and_ties():
    image = np.array([[9, 0, 0], [0, 5, 5], [0, 0, 0]], np.uint8)
    assert lbp_codes(image).tolist() == [[0b1001_0000]]


@seeded
@given(st.data(), st.integers(1, 4), st.sampled_from([2, 5, 256]), st.booleans(), st.booleans())
def test_odd_shapes_match_the_reference(data, radius, levels, uniform, overlap):
    height, width = data.draw(st.integers(1, 19)), data.draw(st.integers(1, 70))
    grid = data.draw(st.integers(1, min(height, 7))), data.draw(st.integers(1, min(width, 7)))
    image = noise((height + 2 * radius, width + 2 * radius), levels, seed=height)
    codes = plain_codes(image, radius)
    assert np.array_equal(lbp_codes(image, radius), codes)
    counts = multi_block_lbp(image, grid, uniform, radius, overlap)
    assert counts[:, 0].tolist() == plain_histograms(codes, grid, uniform, overlap)


@seeded
@given(st.sampled_from([1, 2, 3, -1, -2]), st.sampled_from([1, 2, 3, -1, -2]), st.booleans())
def test_strided_and_read_only_input(rows, columns, transposed):
    view = noise((41, 67))[1:, 3:][::rows, ::columns]
    view = view.T if transposed else view
    view.flags.writeable = False
    expected = plain_histograms(plain_codes(view, 1), (2, 3), False, False)
    assert multi_block_lbp(view, (2, 3), uniform=False)[:, 0].tolist() == expected


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_channels_are_counted_apart(channels):
    image = noise((23, 37, channels))
    counts = multi_block_lbp(image, (2, 2), radius=2)
    for channel in range(channels):
        codes = plain_codes(image[..., channel], 2)
        assert counts[:, channel].tolist() == plain_histograms(codes, (2, 2), True, False)


def test_a_large_flat_block_does_not_overflow():
    counts = multi_block_lbp(np.zeros((1002, 1002), np.uint8), (1, 1), uniform=False)
    assert counts[0, 0, 255] == 1_000_000


@pytest.mark.parametrize(
    "call",
    [
        lambda: lbp_codes(np.zeros((8, 8), np.float32)),
        lambda: lbp_codes(np.zeros(8, np.uint8)),
        lambda: lbp_codes(np.zeros((2, 8), np.uint8)),
        lambda: lbp_codes(np.zeros((0, 8), np.uint8)),
        lambda: lbp_codes(np.zeros((8, 8, 5), np.uint8)),
        lambda: lbp_codes(np.zeros((8, 8), np.uint8), radius=0),
        lambda: lbp_codes(np.zeros((8, 8), np.uint8), radius=4),
        lambda: block_histograms(np.zeros((8, 8), np.uint8), ALL_PATTERNS, (9, 1)),
        lambda: block_histograms(np.zeros((8, 8), np.uint8), UNIFORM_PATTERNS, (0, 1)),
    ],
)
def test_the_wrapper_guards_the_kernel(call):
    with pytest.raises(ValueError):
        call()
