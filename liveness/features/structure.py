"""Cues that hold from camera to camera: detail across scales, and enclosing lines."""

from functools import cache

import cv2
import numpy as np

from liveness.images import Array, Image
from liveness.kernels import _structure
from liveness.kernels.codes import contiguous
from liveness.kernels.tape import ONCE, Tape

OCTAVES = 4
SHARES = np.array([0.1, 0.25, 0.5, 0.75, 0.9, 0.98])
_SLOPES = np.arange(-8, 9) * 0.14
"""Columns for every four rows: up to 16 degrees either way."""


def band_quantiles(image: Image, tape: Tape = ONCE) -> Array:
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
    tape.kernel(_structure.band_quantiles, contiguous(image, tape), SHARES, scratch, quantiles)
    return quantiles


def bands(image: Image, tape: Tape = ONCE) -> Array:
    """Detail at each scale against the first channel's contrast. Recapture shifts the balance."""
    quantiles = band_quantiles(image, tape).ravel()
    out = np.empty_like(quantiles)
    tape.kernel(_structure.against_contrast, contiguous(image, tape), quantiles, out)
    return out


def upright_lines(image: Image, tape: Tape = ONCE) -> Array:
    """Rate the best near-upright line through each column of an (H, W) image, from 0 to about 1.

    Row 0 is for lines over the middle half of the height, and row 1 for all of it.
    """
    if image.dtype != np.uint8 or image.ndim != 2 or min(image.shape) < 16:
        raise ValueError(f"need 16x16 uint8 or larger, got {image.dtype} {image.shape}")
    count, width = len(image) // 4, image.shape[1]
    sums = np.zeros((count + 1, width + 2 * count), np.float32)
    edges, best = np.zeros((2, *image.shape), np.int16), np.zeros((2, width), np.float32)
    starts = _line_starts(count)
    tape.kernel(_structure.upright_lines, contiguous(image, tape), starts, edges, sums, best)
    return best


@cache
def _line_starts(count: int) -> Array:
    return np.asarray(
        np.rint(np.outer(_SLOPES, np.arange(count) - (count - 1) / 2)) + count, np.intp
    )


def lines(image: Image, tape: Tape = ONCE) -> Array:
    """Straight edges at each distance from the centre, and on how many sides they enclose it."""
    if image.shape[0] % 8 or image.shape[1] % 8:
        raise ValueError(f"need sides that are multiples of 8, got {image.shape}")
    upright, out = upright_lines(image, tape), np.empty(40, np.float32)
    level = upright_lines(tape.opencv(cv2.transpose, image), tape)
    tape.kernel(_structure.enclosure, upright, level, out)
    return out
