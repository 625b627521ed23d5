"""Cues that hold from camera to camera: detail across scales, and enclosing lines."""

from functools import cache

import cv2
import numpy as np

from liveness.images import Array, Image
from liveness.kernels import _structure
from liveness.kernels.codes import contiguous
from liveness.kernels.plan import ONCE, CallPlan

OCTAVES = 4
SHARES = np.array([0.1, 0.25, 0.5, 0.75, 0.9, 0.98])
_SLOPES = np.arange(-8, 9) * 0.14
"""Columns for every four rows: up to 16 degrees either way."""


def band_quantiles(image: Image, plan: CallPlan = ONCE) -> Array:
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
    plan.kernel(_structure.band_quantiles, contiguous(image, plan), SHARES, scratch, quantiles)
    return quantiles


def bands(image: Image, plan: CallPlan = ONCE) -> Array:
    """Detail at each scale against the first channel's contrast. Recapture shifts the balance."""
    quantiles = band_quantiles(image, plan).ravel()
    out = np.empty_like(quantiles)
    plan.kernel(_structure.against_contrast, contiguous(image, plan), quantiles, out)
    return out


def upright_lines(image: Image, plan: CallPlan = ONCE) -> Array:
    """Rate the best near-upright line through each column of an (H, W) image, from 0 to about 1.

    Row 0 is for lines over the middle half of the height, and row 1 for all of it.
    """
    if image.dtype != np.uint8 or image.ndim != 2 or min(image.shape) < 16:
        raise ValueError(f"need 16x16 uint8 or larger, got {image.dtype} {image.shape}")
    count, width = len(image) // 4, image.shape[1]
    sums = np.zeros((count + 1, width + 2 * count), np.float32)
    edges, best = np.zeros((2, *image.shape), np.int16), np.zeros((2, width), np.float32)
    starts = _line_starts(count)
    plan.kernel(_structure.upright_lines, contiguous(image, plan), starts, edges, sums, best)
    return best


@cache
def _line_starts(count: int) -> Array:
    return np.asarray(
        np.rint(np.outer(_SLOPES, np.arange(count) - (count - 1) / 2)) + count, np.intp
    )


def lines(image: Image, plan: CallPlan = ONCE) -> Array:
    """Straight edges at each distance from the centre, and on how many sides they enclose it."""
    if image.shape[0] % 8 or image.shape[1] % 8:
        raise ValueError(f"need sides that are multiples of 8, got {image.shape}")
    upright, out = upright_lines(image, plan), np.empty(40, np.float32)
    level = upright_lines(plan.opencv(cv2.transpose, image), plan)
    plan.kernel(_structure.enclosure, upright, level, out)
    return out
