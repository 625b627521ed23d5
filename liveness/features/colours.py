"""How brightness and tint spread around a face, whatever the exposure."""

import numpy as np

from liveness.images import Array, Image
from liveness.kernels import _colours
from liveness.kernels.codes import contiguous
from liveness.kernels.plan import ONCE, CallPlan

_LOG_LEVELS = np.log(np.arange(256, dtype=np.float32) + 8)
_CELLS = 24
_RANKS = np.array([5, 57, 144, 288, 431, 518, 570], np.intp)
_CENTRE = 6
"""The side of the square of cells in the middle that the rest is measured against."""


def palette(image: Image, plan: CallPlan = ONCE) -> Array:
    """Quantiles of three opponent colours against the centre's, their spreads and correlations."""
    if image.shape != (_CELLS, _CELLS, 3) or image.dtype != np.uint8:
        raise ValueError(f"need {_CELLS}x{_CELLS}x3 uint8, got {image.dtype} {image.shape}")
    planes, centre = np.empty((3, _CELLS, _CELLS), np.float32), np.empty(3, np.float32)
    rows, out = planes.reshape(3, -1), np.empty(3 * len(_RANKS) + 9, np.float32)
    plan.kernel(_colours.opponents, contiguous(image, plan), _LOG_LEVELS, planes)
    plan.kernel(_colours.centre, planes, _CENTRE, centre)
    plan.kernel(_colours.spreads, planes, _CENTRE, out[-9:].reshape(3, 3))
    plan.run(rows.sort)
    plan.kernel(_colours.ranked, rows, _RANKS, centre, out[:-9].reshape(3, -1))
    return out
