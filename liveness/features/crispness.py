"""How abrupt a face's edges are, whatever their contrast. A second lens and a screen change it."""

import cv2
import numpy as np

from liveness.images import Array, Image
from liveness.kernels import _crispness
from liveness.kernels.codes import contiguous
from liveness.kernels.tape import ONCE, Tape

SIDES = 3, 7, 13
_BINS = 8
_OVER = -(-(_BINS << 16) // np.arange(1, 257, dtype=np.intc))
"""Rounded up, which makes multiplying by it an exact division."""


def crispness(image: Image, tape: Tape = ONCE) -> Array:
    """Return the roots of four histograms of ratios from 0 to 1, as (ratio, bin).

    A range is the greatest less the least level in a square of one of `SIDES`. The ratios are the
    Laplacian over each range, then the middle range over the widest. A pixel weighs as its divisor
    squared, so that strong edges count and noise does not.
    """
    if image.dtype != np.uint8 or image.ndim != 2 or min(image.shape) < 3:
        raise ValueError(f"need 3x3 uint8 or larger, got {image.dtype} {image.shape}")
    image, out = contiguous(image, tape), np.empty((4, _BINS), np.float32)
    ranges = [
        tape.opencv(cv2.morphologyEx, image, cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8))
        for side in SIDES
    ]
    tape.kernel(_crispness.ratios, image, *ranges, _OVER, out)
    return out
