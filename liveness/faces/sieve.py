"""A quick search for places that may hold a face, by cascades of multi-block LBP tables.

It misses few faces and lets some other things through, so a detector judges what it proposes. LBP
ignores brightness and contrast, which suits hazy, backlit and dark faces.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np

from liveness.faces.pose import BOX_CENTRE, Pose
from liveness.images import Array, Image
from liveness.kernels import _sieve
from liveness.kernels.codes import lbp_codes

EYE_PIXELS = 9
SIDE = 20
"""A window is this many codes wide and high."""
MARGIN = 4
"""The codes of a window depend on this many pixels around it."""
STRIDE = 2
SCALE_STEP = 1.25
TABLES_PER_STAGE = 8
_BLOCKS = (1, 1), (2, 2), (3, 3)
"""For each plane of codes: the side of the blocks that are compared, and their distance."""
PLANES = len(_BLOCKS)
_OVERHANG = 4
"""Pixels by which a window may reach beyond the picture."""
_MOST_PROPOSALS = 32


def code_planes(image: Image) -> Array:
    """Return (plane, row, column) codes of a grey image, less `MARGIN` on every side."""
    planes = []
    for block, distance in _BLOCKS:
        trim = slice(MARGIN - distance, distance - MARGIN)
        means = cv2.blur(image, (block, block)) if block > 1 else image
        planes.append(lbp_codes(means[trim, trim], distance))
    return np.array(planes)


@dataclass(frozen=True)
class Cascade:
    """Each table gives points for the code at one spot. A window must keep above the floors."""

    tilt: complex
    """The direction of the eyes' axis in the faces that it looks for."""
    spots: Array
    """Flat indices into a window's (plane, row, column) codes."""
    tables: Array
    floors: Array

    def __post_init__(self) -> None:
        count = TABLES_PER_STAGE * len(self.floors)
        if self.spots.shape != (count,) or self.tables.shape != (count, 256):
            raise ValueError("the cascade's arrays do not fit together")

    def sift(self, planes: Array) -> tuple[Array, Array, Array]:
        """Return the top row, left column and score of each window that passes."""
        _, height, width = planes.shape
        spots = np.unravel_index(self.spots, (PLANES, SIDE, SIDE))
        offsets = np.ravel_multi_index(spots, planes.shape).astype(np.intc)
        rows, columns = (np.arange(0, n - SIDE + 1, STRIDE, np.intc) for n in (height, width))
        places = (rows[:, None] * width + columns).ravel()
        scores = np.zeros_like(places)
        kept = _sieve.sift(planes.ravel(), offsets, self.tables, self.floors, places, scores)
        return *np.divmod(places[:kept], width), scores[:kept]


@dataclass(frozen=True)
class Level:
    """The codes of a picture that was made `shrink` times smaller."""

    planes: Array
    shrink: float

    def centres(self, rows: Array, columns: Array) -> Array:
        """Return where in the picture the windows with these corners have their middle."""
        middle = (SIDE / 2 - _OVERHANG) * (1 + 1j)
        return np.asarray((columns + 1j * rows + middle) * self.shrink - (0.5 + 0.5j))


def levels(image: Image) -> Iterator[Level]:
    """Shrink a grey image step by step, for as long as a window fits."""
    shrink, border = 1.0, MARGIN + _OVERHANG
    while min(image.shape) + 2 * _OVERHANG >= SIDE:
        framed = cv2.copyMakeBorder(image, border, border, border, border, cv2.BORDER_REPLICATE)
        yield Level(code_planes(framed), shrink)
        image = cv2.resize(image, None, None, 1 / SCALE_STEP, 1 / SCALE_STEP)
        shrink *= SCALE_STEP


_PARTS = [field.name for field in fields(Cascade)]


class Sieve:
    """Its tables are a part of the program, like its code; users store none."""

    def __init__(self, cascades: Sequence[Cascade]) -> None:
        self.cascades = cascades

    @classmethod
    def shipped(cls) -> "Sieve":
        with (files("liveness.shipped") / "sieve.npz").open("rb") as file:
            stored = np.load(file)
            parts = len(stored) // len(_PARTS)
            return cls([Cascade(*(stored[f"{p}{i}"][()] for p in _PARTS)) for i in range(parts)])

    def save(self, path: Path) -> None:
        arrays = {f"{p}{i}": getattr(c, p) for i, c in enumerate(self.cascades) for p in _PARTS}
        np.savez_compressed(path, allow_pickle=False, **arrays)

    def propose(self, image: Image) -> list[Pose]:
        """Return likely faces, best first, with eyes from `EYE_PIXELS` apart in a grey image."""
        found = []
        for level in levels(image):
            for cascade in self.cascades:
                rows, columns, scores = cascade.sift(level.planes)
                if len(scores):
                    axis = np.full(len(scores), EYE_PIXELS * level.shrink * cascade.tilt)
                    found.append((level.centres(rows, columns), axis, scores - cascade.floors[-1]))
        return _merged(*map(np.concatenate, zip(*found, strict=True))) if found else []


def _merged(centres: Array, axes: Array, scores: Array) -> list[Pose]:
    """Average the windows on each face, the better ones weighing more."""
    poses: list[Pose] = []
    sizes, weights = np.abs(axes), (scores + 1.0) ** 2
    while len(poses) < _MOST_PROPOSALS and weights[best := weights.argmax()]:
        near = np.abs(centres - centres[best]) < 0.7 * sizes[best]
        near &= np.abs(np.log(sizes / sizes[best])) < 2.5 * np.log(SCALE_STEP)
        shares = weights * near / (weights @ near)
        direction = complex(shares @ axes)
        axis = direction / abs(direction) * float(shares @ sizes)
        poses.append(Pose(complex(shares @ centres) - axis * BOX_CENTRE, axis))
        weights[near] = 0
    return poses
