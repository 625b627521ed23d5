"""The window round a face that the network sees, and the embedding that is made of its tokens."""

import math
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from liveness.detection.pose import Pose
from liveness.images import Array, Image

PATCH, WIDTH, POSITIONS = 14, 384, 37
"""The network's: pixels across a patch, numbers in a token, and stored positions across a grid."""
EMBEDDING_SIZE = 4 * WIDTH
OF_THE_FACE = slice(WIDTH, 2 * WIDTH)
"""The part of an embedding that comes from the face's own patches."""
_SPAN = 7.0
"""The window's side in eye distances, where the picture is large enough."""
_PATCHES = 240
_MOST_PATCHES_ACROSS_EYES = 3.6


@dataclass(frozen=True)
class Window:
    """Pixels of its own, so that the frame may go while the network works."""

    pixels: Image
    """BGR, in whole patches."""
    pose: Pose
    """The face in `pixels`."""

    @classmethod
    def around(cls, image: Image, pose: Pose) -> "Window":
        """Cut a square round the face, limited to the picture and shifted to lie inside it."""
        side = max(round(_SPAN * pose.size), 1)
        height, width = min(side, image.shape[0]), min(side, image.shape[1])
        left = min(max(round(pose.centre.real - width / 2), 0), image.shape[1] - width)
        top = min(max(round(pose.centre.imag - height / 2), 0), image.shape[0] - height)
        patch = max(math.sqrt(width * height / _PATCHES), pose.size / _MOST_PATCHES_ACROSS_EYES)
        columns, rows = (min(max(round(n / patch), 1), POSITIONS) for n in (width, height))
        part = image[top : top + height, left : left + width]
        # Halving by area is quick, and leaves a step that is small enough not to alias.
        while min(part.shape[1] / columns, part.shape[0] / rows) >= 1.6 * PATCH:
            even = part[: len(part) & ~1, : part.shape[1] & ~1]
            part = cv2.resize(even, None, None, 0.5, 0.5, cv2.INTER_AREA)
        pixels = cv2.resize(part, (columns * PATCH, rows * PATCH))
        centre = pose.centre - complex(left, top)
        centre = complex(centre.real * columns / width, centre.imag * rows / height) * PATCH
        zoom = PATCH / patch
        return cls(pixels, pose.moved(zoom, centre - zoom * pose.centre))

    @property
    def grid(self) -> tuple[int, int]:
        return self.pixels.shape[0] // PATCH, self.pixels.shape[1] // PATCH

    def inputs(self) -> tuple[Array, Array, Array]:
        """Return the patches, and the matrices that resample the positions to their grid."""
        rows, columns = self.grid
        patches = self.pixels.reshape(rows, PATCH, columns, PATCH * 3).swapaxes(1, 2)
        flat = patches.astype(np.float32, order="C").reshape(rows * columns, -1)
        return flat, _resampling(rows), _resampling(columns)

    def pooled(self, tokens: Array) -> Array:
        """Return the class token beside the mean tokens of the face and of what is around it."""
        y, x = (np.indices(self.grid).reshape(2, -1) + 0.5) * PATCH
        away = np.abs(x + 1j * y - self.pose.centre) / self.pose.size
        face = np.exp(-((away / 1.1) ** 4))
        near = np.exp(-((away / 2.4) ** 4))
        weights = np.array([face, near - face, 1.001 - near]) + 1e-6
        means = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32) @ tokens[1:]
        return np.concatenate([tokens[0], means.ravel()])


@cache
def _resampling(count: int) -> Array:
    """Return the matrix that takes the stored positions to `count`, bicubically as in training."""
    identity = np.eye(POSITIONS, dtype=np.float32)
    return cv2.resize(identity, (POSITIONS, count), interpolation=cv2.INTER_CUBIC)
