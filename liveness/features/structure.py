"""Cues that hold from camera to camera: detail across scales, enclosing lines, spread of colour."""

from functools import cache

import cv2
import numpy as np

from liveness.images import Array, Image
from liveness.kernels import _structure

OCTAVES = 4
SHARES = np.array([0.1, 0.25, 0.5, 0.75, 0.9, 0.98])
_SLOPES = np.arange(-8, 9) * 0.14
"""Columns for every four rows: up to 16 degrees either way."""
_LOG_LEVELS = np.log(np.arange(256, dtype=np.float32) + 8)
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [0, -3, 3], [3, -3, 0]], np.float32)
_CELLS = 24
_RANKS = np.array([5, 57, 144, 288, 431, 518, 570])


def band_quantiles(image: Image) -> Array:
    """Return how far pixels lie from a blurred copy, as (octave, channel, share of `SHARES`).

    The image is (H, W, 3) uint8, and the result is in eighths of a level, up to 256.
    """
    if (
        image.dtype != np.uint8
        or image.shape[2:] != (3,)
        or min(image.shape[:2]) < 3 << OCTAVES - 1
    ):
        raise ValueError(f"need 24x24x3 uint8 or larger, got {image.dtype} {image.shape}")
    scratch = np.empty(2 * image.size + 6 * image.shape[1] + 12, np.uint16)
    quantiles = np.empty((OCTAVES, 3, len(SHARES)), np.float32)
    _structure.band_quantiles(np.ascontiguousarray(image), SHARES, scratch, quantiles)
    return quantiles


def bands(image: Image) -> Array:
    """Detail at each scale against the first channel's contrast. Recapture shifts the balance."""
    contrast = float(cv2.meanStdDev(image[::2])[1][0, 0])
    return np.asarray(np.log((band_quantiles(image) + 0.5) / (contrast + 3)))


def upright_lines(image: Image) -> Array:
    """Rate the best near-upright line through each column of an (H, W) image, from 0 to about 1.

    Row 0 is for lines over the middle half of the height, and row 1 for all of it.
    """
    if image.dtype != np.uint8 or image.ndim != 2 or min(image.shape) < 16:
        raise ValueError(f"need 16x16 uint8 or larger, got {image.dtype} {image.shape}")
    count, width = len(image) // 4, image.shape[1]
    sums = np.zeros((count, width + 2 * count), np.float32)
    rows, best = np.zeros((3, width), np.float32), np.zeros((2, width), np.float32)
    _structure.upright_lines(np.ascontiguousarray(image), _line_starts(count), sums, rows, best)
    return best


@cache
def _line_starts(count: int) -> Array:
    return np.asarray(
        np.rint(np.outer(_SLOPES, np.arange(count) - (count - 1) / 2)) + count, np.intp
    )


def lines(image: Image) -> Array:
    """Straight edges at each distance from the centre, and on how many sides they enclose it."""
    upright, level = (
        upright_lines(view).reshape(2, 8, -1).max(axis=2) for view in (image, cv2.transpose(image))
    )
    quarters = np.stack([upright[:, :4], upright[:, :3:-1], level[:, :4], level[:, :3:-1]])
    sides = np.sort(quarters[..., :3].max(axis=2), axis=0)
    quarters[:2].sort(axis=0)  # left and right are interchangeable
    return np.concatenate([quarters, 1.5 * sides], axis=None)


def palette(image: Image) -> Array:
    """How brightness and tint spread around those of the centre, whatever the exposure."""
    colours = _opponent_colours(image)
    centre, centre_spread = cv2.meanStdDev(colours[9:15, 9:15])
    mean, spread = cv2.meanStdDev(colours)
    rows = np.ascontiguousarray(colours.reshape(-1, 3).T)
    standard = (rows - mean) / (_CELLS * (spread + 0.02))
    correlations = (standard @ standard.T).take([1, 2, 5])
    rows.sort()
    spreads = np.log(spread + 0.02), np.log(centre_spread + 0.01)
    return np.concatenate([rows.take(_RANKS, axis=1) - centre, *spreads, correlations], axis=None)


def zones(image: Image) -> Array:
    """Low, middle and high brightness and tint in six zones around the face, against its own."""
    colours = _opponent_colours(image)
    centre = np.array(cv2.mean(colours[10:14, 10:14])[:3], np.float32)
    cells = colours.take(_ZONE_CELLS)
    cells.sort()
    return np.asarray(cells.take([4, 20, 35], axis=2) - centre[:, None])


def _opponent_colours(image: Image) -> Array:
    """Return brightness, red against green and blue against green, as logarithms."""
    if image.shape != (_CELLS, _CELLS, 3):
        raise ValueError(f"need {_CELLS}x{_CELLS}x3, got {image.shape}")
    return cv2.transform(cv2.LUT(image, _LOG_LEVELS), _OPPONENTS)


def _zone_cells() -> Array:
    """Index 40 cells of each zone, as (zone, channel, cell)."""
    cell = np.arange(_CELLS**2).reshape(_CELLS, _CELLS)
    above, below = cell[:5], cell[19:]
    far_sides, near_sides = cell[5:19, np.r_[:5, 19:24]], cell[6:17, np.r_[5:8, 16:19]]
    hair, neck = cell[5:8, 9:15], cell[16:19, 9:15]
    every = above, far_sides, below, near_sides, hair, neck
    chosen = np.array([zone.take(np.linspace(0, zone.size - 1, 40).astype(int)) for zone in every])
    return 3 * chosen[:, None] + np.arange(3)[:, None]


_ZONE_CELLS = _zone_cells()
