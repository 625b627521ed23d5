"""The LBP codes of a picture at every scale, and the windows on them that the cascade tries."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from liveness.images import Array, Image
from liveness.kernels import _codes, _proposals

EYE_PIXELS = 9
SIDE = 20
"""A window is this many codes wide and high."""
MARGIN = 4
"""The codes of a window depend on this many pixels around it."""
STRIDE = 2
SCALE_STEP = 1.25
PLANES = 3
"""The codes compare neighbouring blocks of 1x1, 2x2 and 3x3 pixels."""
_OVERHANG = 4
"""Pixels by which a window may reach beyond the picture."""
_BORDER = MARGIN + _OVERHANG


def code_planes(image: Image) -> Array:
    """Return (plane, row, column) codes of a grey image, less `MARGIN` on every side."""
    height, width = image.shape
    if min(height, width) <= 2 * MARGIN:
        raise ValueError(f"need more than {2 * MARGIN} pixels a side, got {image.shape}")
    fours, nines = np.empty_like(image), np.empty_like(image)
    _proposals.block_means(image, fours, nines)
    planes = np.empty((PLANES, height - 2 * MARGIN, width - 2 * MARGIN), np.uint8)
    for block, means in enumerate((image, fours, nines), 1):
        trim = slice(MARGIN - block, block - MARGIN)
        _codes.lbp(means[trim, trim], planes[block - 1], block, 1)
    return planes


class _Layout:
    """Where each scale lies on the pyramid for pictures of one size."""

    def __init__(self, height: int, width: int) -> None:
        shapes = [(height, width)]
        while min(shapes[-1]) / SCALE_STEP + 2 * _OVERHANG >= SIDE:
            shapes.append((round(shapes[-1][0] / SCALE_STEP), round(shapes[-1][1] / SCALE_STEP)))
        sizes = np.array(shapes) + 2 * _BORDER
        self.corners = _shelve(sizes)
        ends = self.corners + sizes
        self.level_at = np.zeros(np.maximum(ends.max(axis=0), SIDE + 2 * MARGIN), np.uint8)
        self.shelves = [
            np.s_[y:bottom, x:right] for y, x, bottom, right in np.c_[self.corners, ends].tolist()
        ]
        pitch, reach, places = self.level_at.shape[1] - 2 * MARGIN, 2 * MARGIN + SIDE - 1, []
        for number, shelf in enumerate(self.shelves):
            self.level_at[shelf] = number
            rows, columns = (np.arange(s.start, s.stop - reach, STRIDE) for s in shelf)
            places.append(rows[:, None] * pitch + columns)
        self.places: Array = np.concatenate(places, axis=None, dtype=np.intc)
        self.places.flags.writeable = False


_layout = lru_cache(maxsize=4)(_Layout)


def _shelve(sizes: Array) -> Array:
    """Place shrinking (height, width) rectangles in rows as wide as the first two."""
    corners, limit = [], sizes[:2, 1].sum()
    top = left = bottom = 0
    for height, width in sizes.tolist():
        if left + width > limit:
            top, left = bottom, 0
        corners.append((top, left))
        left, bottom = left + width, max(bottom, top + height)
    return np.array(corners)


class CodePyramid:
    """The codes of a grey picture at every scale at which a window fits, side by side."""

    def __init__(self, image: Image) -> None:
        self._layout = _layout(*image.shape)
        pixels = np.zeros_like(self._layout.level_at)
        for number, shelf in enumerate(self._layout.shelves):
            if number:
                image = cv2.resize(image, None, None, 1 / SCALE_STEP, 1 / SCALE_STEP)
            pixels[shelf] = cv2.copyMakeBorder(
                image, _BORDER, _BORDER, _BORDER, _BORDER, cv2.BORDER_REPLICATE
            )
        self.planes = code_planes(pixels)
        self.places = self._layout.places
        """The top left code of every window, as a flat index into a plane."""

    def faces_at(self, places: Array) -> tuple[Array, Array]:
        """Return the centres and eye distances, in the picture, of faces in these windows."""
        rows, columns = np.divmod(places, self.planes.shape[2])
        levels = self._layout.level_at[rows, columns]
        (tops, lefts), shrink = self._layout.corners[levels].T, SCALE_STEP ** levels.astype(float)
        middle = columns - lefts + 1j * (rows - tops) + (SIDE / 2 - _OVERHANG) * (1 + 1j)
        return middle * shrink - (0.5 + 0.5j), EYE_PIXELS * shrink

    def windows(self, places: Array) -> Array:
        """Return a row of codes for each of these windows."""
        every = sliding_window_view(self.planes, (PLANES, SIDE, SIDE))[0]
        chosen: Array = every[np.divmod(places, self.planes.shape[2])]
        return chosen.reshape(-1, PLANES * SIDE**2)
