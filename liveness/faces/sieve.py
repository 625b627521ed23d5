"""A quick search for places that may hold a face, by cascades of multi-block LBP tables.

It misses few faces and lets some other things through, so a detector judges what it proposes. LBP
ignores brightness and contrast, which suits hazy, backlit and dark faces.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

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
_PASSING_WEIGHT, _LEAST_WEIGHT = 20.0, 70.0
"""A window that only just passes, with no others near it, is proposed only if it is the best."""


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

    def sift(self, sheet: "Sheet") -> tuple[Array, Array]:
        """Return the places of the windows that pass, and their scores."""
        spots = np.unravel_index(self.spots, (PLANES, SIDE, SIDE))
        offsets = np.ravel_multi_index(spots, sheet.planes.shape).astype(np.intc)
        places, scores = sheet.places.copy(), np.zeros_like(sheet.places)
        kept = _sieve.sift(sheet.planes.ravel(), offsets, self.tables, self.floors, places, scores)
        return places[:kept], scores[:kept]


class Sheet:
    """The codes of a grey picture at every scale at which a window fits, side by side."""

    def __init__(self, image: Image) -> None:
        levels, border = [image], MARGIN + _OVERHANG
        while min(levels[-1].shape) / SCALE_STEP + 2 * _OVERHANG >= SIDE:
            levels.append(cv2.resize(levels[-1], None, None, 1 / SCALE_STEP, 1 / SCALE_STEP))
        sizes = np.array([level.shape for level in levels]) + 2 * border
        self._corners = _shelve(sizes)
        pixels = np.zeros(np.maximum((self._corners + sizes).max(axis=0), SIDE + 2 * MARGIN), "u1")
        self._level_at = np.zeros_like(pixels)
        width, places = pixels.shape[1] - 2 * MARGIN, []
        for number, ((y, x), (h, w)) in enumerate(zip(self._corners, sizes, strict=True)):
            pixels[y : y + h, x : x + w] = cv2.copyMakeBorder(
                levels[number], border, border, border, border, cv2.BORDER_REPLICATE
            )
            self._level_at[y : y + h, x : x + w] = number
            rows = np.arange(y, y + h - 2 * MARGIN - SIDE + 1, STRIDE, dtype=np.intc)
            columns = np.arange(x, x + w - 2 * MARGIN - SIDE + 1, STRIDE, dtype=np.intc)
            places.append(rows[:, None] * width + columns)
        self.planes = code_planes(pixels)
        self.places: Array = np.concatenate(places, axis=None)
        """The top left code of every window, as a flat index into a plane."""

    def faces_at(self, places: Array) -> tuple[Array, Array]:
        """Return the centres and eye distances, in the picture, of faces in these windows."""
        rows, columns = np.divmod(places, self.planes.shape[2])
        levels = self._level_at[rows, columns]
        (tops, lefts), shrink = self._corners[levels].T, SCALE_STEP ** levels.astype(float)
        middle = columns - lefts + 1j * (rows - tops) + (SIDE / 2 - _OVERHANG) * (1 + 1j)
        return middle * shrink - (0.5 + 0.5j), EYE_PIXELS * shrink

    def windows(self, places: Array) -> Array:
        """Return a row of codes for each of these windows."""
        every = sliding_window_view(self.planes, (PLANES, SIDE, SIDE))[0]
        chosen: Array = every[np.divmod(places, self.planes.shape[2])]
        return chosen.reshape(-1, PLANES * SIDE**2)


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


def shipped_sieve_path() -> Path:
    return Path(str(files("liveness.shipped") / "sieve.npz"))


_PARTS = [field.name for field in fields(Cascade)]


class Sieve:
    """Its tables are a part of the program, like its code; users store none."""

    def __init__(self, cascades: Sequence[Cascade]) -> None:
        self.cascades = cascades

    @classmethod
    def shipped(cls) -> "Sieve":
        return cls.load(shipped_sieve_path())

    @classmethod
    def load(cls, path: Path) -> "Sieve":
        with np.load(path) as stored:
            parts = len(stored) // len(_PARTS)
            return cls([Cascade(*(stored[f"{p}{i}"][()] for p in _PARTS)) for i in range(parts)])

    def save(self, path: Path) -> None:
        arrays = {f"{p}{i}": getattr(c, p) for i, c in enumerate(self.cascades) for p in _PARTS}
        np.savez_compressed(path, allow_pickle=False, **arrays)

    def propose(self, image: Image) -> list[Pose]:
        """Return likely faces, best first, with eyes from `EYE_PIXELS` apart in a grey image."""
        sheet = Sheet(image)
        places, scores, tilts = [], [], []
        for cascade in self.cascades:
            passed, points = cascade.sift(sheet)
            places.append(passed)
            scores.append(points - cascade.floors[-1])
            tilts.append(np.full(len(passed), cascade.tilt))
        if not any(map(len, places)):
            return []
        centres, sizes = sheet.faces_at(np.concatenate(places))
        return _merged(centres, sizes * np.concatenate(tilts), np.concatenate(scores))


def _merged(centres: Array, axes: Array, scores: Array) -> list[Pose]:
    """Average the windows on each face, the better ones weighing more."""
    poses: list[Pose] = []
    sizes, weights = np.abs(axes), scores + _PASSING_WEIGHT
    while len(poses) < _MOST_PROPOSALS and weights[best := weights.argmax()]:
        near = np.abs(centres - centres[best]) < 0.7 * sizes[best]
        near &= np.abs(np.log(sizes / sizes[best])) < 2.5 * np.log(SCALE_STEP)
        if weights @ near >= _LEAST_WEIGHT or not poses:
            shares = (weights * near) ** 2 / (weights**2 @ near)
            direction = complex(shares @ axes)
            axis = direction / abs(direction) * float(shares @ sizes)
            poses.append(Pose(complex(shares @ centres) - axis * BOX_CENTRE, axis))
        weights[near] = 0
    return poses
