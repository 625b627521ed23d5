"""How abrupt a face's edges are, whatever their contrast. A second lens and a screen change it."""

import cv2
import numpy as np

from liveness.images import Array, Image
from liveness.kernels import _crispness
from liveness.kernels.plan import ONCE, CallPlan

SIDES = 3, 7, 13
_BINS, _BORDER = 8, SIDES[-1] // 2
_LONGEST = 256
"""Of a side, so that no sum overflows."""


def crispness(image: Image, plan: CallPlan = ONCE) -> Array:
    """Return the roots of four histograms of ratios from 0 to 1, as (ratio, bin).

    A range is the greatest less the least level in a square of one of `SIDES`. The ratios are the
    Laplacian over each range, then the middle range over the widest. A pixel weighs as its divisor
    squared, so that strong edges count and noise does not.
    """
    if (
        image.dtype != np.uint8
        or image.ndim != 2
        or not all(3 <= n <= _LONGEST for n in image.shape)
    ):
        raise ValueError(f"need uint8 from 3x3 to 256x256, got {image.dtype} {image.shape}")
    padded = plan.opencv(cv2.copyMakeBorder, image, *[_BORDER] * 4, cv2.BORDER_REPLICATE)
    measures = np.empty((4, (len(image) - 1) // 2, image.shape[1] - 2), np.int16)
    scratch, out = np.empty((3, padded.size), np.uint8), np.empty((4, _BINS), np.float32)
    plan.kernel(_crispness.ratios, padded, scratch, measures, out)
    return out
