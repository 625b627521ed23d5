"""One-byte codes of each pixel's neighbourhood: checked wrappers around `_codes`."""

import numpy as np

from liveness.images import Image
from liveness.kernels import _codes
from liveness.kernels.plan import ONCE, CallPlan

MAX_CHANNELS = 4


def lbp_codes(image: Image, radius: int = 1, plan: CallPlan = ONCE) -> Image:
    """Compute the square 8-neighbour LBP of each channel of an (H, W) or (H, W, C) uint8 image.

    Top-left is bit 7, then clockwise; a bit is set where neighbour >= centre. The result lacks
    `radius` pixels on every side.
    """
    rows, channels = as_rows(image, plan)
    codes = _inner(image, radius)
    plan.kernel(_codes.lbp, rows, codes.reshape(len(codes), -1), radius, channels)
    return codes


def as_rows(image: Image, plan: CallPlan) -> tuple[Image, int]:
    """View an image as rows of adjacent bytes, copying only if a row is not one already."""
    channels = image.shape[2] if image.ndim == 3 else 1
    if image.dtype != np.uint8 or image.ndim not in (2, 3) or channels > MAX_CHANNELS:
        raise ValueError(f"need uint8 with 1-4 channels, got {image.dtype} {image.shape}")
    if image.size == 0:
        raise ValueError(f"need pixels, got shape {image.shape}")
    if not image[0].flags.c_contiguous:
        image = contiguous(image, plan)
    return image.reshape(len(image), -1), channels


def contiguous(image: Image, plan: CallPlan) -> Image:
    if image.flags.c_contiguous:
        return image
    copy = np.empty(image.shape, image.dtype)
    plan.run(np.copyto, copy, image)
    return copy


def _inner(image: Image, radius: int) -> Image:
    height, width = image.shape[0] - 2 * radius, image.shape[1] - 2 * radius
    if min(radius, height, width) < 1:
        raise ValueError(f"radius {radius} does not fit an image of shape {image.shape}")
    return np.empty((height, width, *image.shape[2:]), np.uint8)
