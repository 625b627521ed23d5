"""Where on a face its light and its detail lie. A head has depth, and a picture of one has none.

Both descriptors are the same for a face and its mirror image, so they hold whichever side is lit.
"""

import cv2
import numpy as np

from liveness.images import Array, Image
from liveness.kernels import _shading
from liveness.kernels.codes import contiguous
from liveness.kernels.plan import ONCE, CallPlan


def focus(image: Image, grid: tuple[int, int], plan: CallPlan = ONCE) -> Array:
    """Return each cell's fine detail, and that against its coarse detail, as logarithms.

    Detail is the mean distance from the mean of 3x3 pixels, or of 7x7. The result is (2, *grid),
    with the lesser of two opposite cells on the left. `grid` is rows and columns.
    """
    if image.dtype != np.uint8 or image.ndim != 2 or min(np.subtract(image.shape, grid)) < 6:
        raise ValueError(f"need uint8, 6 pixels more than cells, got {image.dtype} {image.shape}")
    image, out = contiguous(image, plan), np.empty((2, *grid), np.float32)
    integral = np.empty(np.add(image.shape, 1), np.intc)
    plan.run(cv2.integral, image, integral)
    plan.kernel(_shading.focus, image, integral, np.empty((2, image.shape[1]), np.intc), out)
    return out


def shading(image: Image, plan: CallPlan = ONCE) -> Array:
    """Return opposite pixels' sum against the mean on the left, and their distance on the right."""
    if image.dtype != np.uint8 or image.ndim != 2 or image.shape[1] % 2:
        raise ValueError(f"need uint8 of an even width, got {image.dtype} {image.shape}")
    out = np.empty(image.shape, np.float32)
    plan.kernel(_shading.shading, contiguous(image, plan), out)
    return out
