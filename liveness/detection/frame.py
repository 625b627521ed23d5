"""One frame, and the patches cut from it."""

import cv2
import numpy as np

from liveness.images import Image
from liveness.kernels._pixels import Pyramid

_BLACK = 4
_BAR_SLACK = 6
"""Compression smears a bar's edge by this many pixels."""


class Frame:
    """A BGR image with its halved copies, of which each part is made when first needed."""

    def __init__(self, image: Image) -> None:
        if image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
            raise ValueError(f"need BGR uint8 pixels, got {image.dtype} {image.shape}")
        self.image = image if image.strides[1:] == (3, 1) else image.copy()
        self.height: int = image.shape[0]
        self.width: int = image.shape[1]
        sides, above = _bar(image.swapaxes(0, 1)), _bar(image)
        self.bars = complex(sides, above)
        """Width of the black bars on both sides (real part), and above and below (imaginary)."""
        self.pyramid = Pyramid(self.image, sides, above)

    def patch(
        self, corner: complex, step: complex, size: tuple[int, int], grey: bool = False
    ) -> Image:
        """Sample `size` (width, height) pixels, of which pixel p lies at corner + step * p.

        Shrinking starts from an area-averaged copy. Beyond its edge, the picture is mirrored.
        """
        return self.pyramid.patch(corner, step, *size, grey)

    def resized(self, height: int) -> Image:
        """Return the whole frame at another height."""
        source = self.pyramid.halved(self.height / height, 1.99)
        size = (max(1, round(self.width * height / self.height)), height)
        return source if len(source) == height else cv2.resize(source, size)


def _bar(image: Image) -> int:
    """Measure the digital black above and below a letterboxed picture, which is no bezel."""
    middle = image.shape[1] // 2
    if image.item(0, middle, 1) > _BLACK or image.item(-1, middle, 1) > _BLACK:
        return 0
    lit = image[:, :: image.shape[1] // 16 + 1, 1].max(axis=1) > _BLACK
    above, below = int(lit.argmax()), int(lit[::-1].argmax())
    symmetric = 0 < above < len(image) / 3 and abs(above - below) <= _BAR_SLACK
    return max(above, below) + _BAR_SLACK if symmetric else 0


def grey(image: Image) -> Image:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
