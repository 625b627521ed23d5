"""One frame, and the patches cut from it."""

import math

import cv2
import numpy as np

from liveness.images import Image

_BLACK = 4
_BAR_SLACK = 6
"""Compression smears a bar's edge by this many pixels."""
_WARP = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


class Frame:
    """A BGR image with its halved copies, each made when first needed."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self.height: int = image.shape[0]
        self.width: int = image.shape[1]
        self._levels = [image]
        self.bars = complex(_bar(image.swapaxes(0, 1)), _bar(image))
        """Width of the black bars on both sides (real part), and above and below (imaginary)."""

    def patch(self, corner: complex, step: complex, size: tuple[int, int]) -> Image:
        """Sample `size` (width, height) pixels, of which pixel p lies at corner + step * p.

        Shrinking starts from an area-averaged copy. Beyond its edge, the picture is mirrored.
        """
        level = self._level_for(abs(step), 1.5)
        source = self._levels[level]
        x, y = math.ceil(self.bars.real / 2**level), math.ceil(self.bars.imag / 2**level)
        if (x or y) and min(source.shape[:2]) > 2 * max(x, y):
            source = source[y : source.shape[0] - y, x : source.shape[1] - x]
            corner -= complex(x, y) * 2**level
        corner = (corner + 0.5 + 0.5j) / 2**level - (0.5 + 0.5j)
        step /= 2**level
        matrix = np.array(
            [[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag]]
        )
        return cv2.warpAffine(source, matrix, size, None, _WARP, cv2.BORDER_REFLECT_101)

    def resized(self, height: int) -> Image:
        """Return the whole frame at another height."""
        source = self._levels[self._level_for(self.height / height, 1.99)]
        size = (max(1, round(self.width * height / self.height)), height)
        return source if len(source) == height else cv2.resize(source, size)

    def _level_for(self, shrink: float, most: float) -> int:
        """Halve until what is left of `shrink` is at most `most`."""
        level = 0
        while shrink > most * 2**level and min(self._levels[level].shape[:2]) >= 2:
            level += 1
            if level == len(self._levels):
                last = self._levels[-1]
                even = last[: last.shape[0] & ~1, : last.shape[1] & ~1]
                self._levels.append(cv2.resize(even, None, None, 0.5, 0.5, cv2.INTER_AREA))
        return level


def _bar(image: Image) -> int:
    """Measure the digital black above and below a letterboxed picture, which is no bezel."""
    if image[0, len(image[0]) // 2, 1] > _BLACK or image[-1, len(image[0]) // 2, 1] > _BLACK:
        return 0
    lit = image[:, :: image.shape[1] // 16 + 1, 1].max(axis=1) > _BLACK
    above, below = int(lit.argmax()), int(lit[::-1].argmax())
    symmetric = 0 < above < len(image) / 3 and abs(above - below) <= _BAR_SLACK
    return max(above, below) + _BAR_SLACK if symmetric else 0


def grey(image: Image) -> Image:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
