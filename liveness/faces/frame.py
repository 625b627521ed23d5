"""One frame, and the patches cut from it."""

import cv2
import numpy as np

from liveness.images import Image

_WARP = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


class Frame:
    """A BGR image with its halved copies, each made when first needed."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self.height: int = image.shape[0]
        self.width: int = image.shape[1]
        self._levels = [image]

    def patch(self, corner: complex, step: complex, size: tuple[int, int]) -> Image:
        """Sample `size` (width, height) pixels, of which pixel p lies at corner + step * p.

        Shrinking starts from an area-averaged copy. Beyond the frame, its edge repeats.
        """
        level = self._level_for(abs(step), 1.5)
        corner = (corner + 0.5 + 0.5j) / 2**level - (0.5 + 0.5j)
        step /= 2**level
        matrix = np.array(
            [[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag]]
        )
        return cv2.warpAffine(self._levels[level], matrix, size, None, _WARP, cv2.BORDER_REPLICATE)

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


def grey(image: Image) -> Image:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
