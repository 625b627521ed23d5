"""How brightness and tint spread around a face, whatever the exposure."""

import numpy as np

from liveness.images import Array, Image
from liveness.kernels import _colours
from liveness.kernels.codes import contiguous
from liveness.kernels.tape import ONCE, Tape

_LOG_LEVELS = np.log(np.arange(256, dtype=np.float32) + 8)
_CELLS = 24
_RANKS = np.array([5, 57, 144, 288, 431, 518, 570], np.intp)
_ZONE_RANKS = np.array([4, 20, 35], np.intp)
_PALETTE_CENTRE, _ZONES_CENTRE = 6, 4
"""The side of the square of cells in the middle that the rest is measured against."""


def palette(image: Image, tape: Tape = ONCE) -> Array:
    """Quantiles of the three planes against the centre's, their spreads and their correlations."""
    planes, centre = _planes(image, _PALETTE_CENTRE, tape)
    rows, out = planes.reshape(3, -1), np.empty(3 * len(_RANKS) + 9, np.float32)
    tape.kernel(_colours.spreads, planes, _PALETTE_CENTRE, out[-9:].reshape(3, 3))
    tape.run(rows.sort)
    tape.kernel(_colours.ranked, rows, _RANKS, centre, out[:-9].reshape(3, -1))
    return out


def zones(image: Image, tape: Tape = ONCE) -> Array:
    """Low, middle and high brightness and tint in six zones around the face, against its own."""
    planes, centre = _planes(image, _ZONES_CENTRE, tape)
    rows = np.empty(_ZONE_CELLS.shape, np.float32)
    out = np.empty((len(rows), len(_ZONE_RANKS)), np.float32)
    tape.run(planes.take, _ZONE_CELLS, None, rows, "clip")
    tape.run(rows.sort)
    tape.kernel(_colours.ranked, rows, _ZONE_RANKS, centre, out)
    return out


def _planes(image: Image, middle: int, tape: Tape) -> tuple[Array, Array]:
    """Return the opponent colours' logarithms, and their means in the middle."""
    if image.shape != (_CELLS, _CELLS, 3) or image.dtype != np.uint8:
        raise ValueError(f"need {_CELLS}x{_CELLS}x3 uint8, got {image.dtype} {image.shape}")
    planes, centre = np.empty((3, _CELLS, _CELLS), np.float32), np.empty(3, np.float32)
    tape.kernel(_colours.opponents, contiguous(image, tape), _LOG_LEVELS, planes)
    tape.kernel(_colours.centre, planes, middle, centre)
    return planes, centre


def _zone_cells() -> Array:
    """Index 40 cells of each zone, a row for each of its planes."""
    cell = np.arange(_CELLS**2).reshape(_CELLS, _CELLS)
    above, below = cell[:5], cell[19:]
    far_sides, near_sides = cell[5:19, np.r_[:5, 19:24]], cell[6:17, np.r_[5:8, 16:19]]
    hair, neck = cell[5:8, 9:15], cell[16:19, 9:15]
    every = above, far_sides, below, near_sides, hair, neck
    chosen = np.array([zone.take(np.linspace(0, zone.size - 1, 40).astype(int)) for zone in every])
    return np.asarray(chosen[:, None] + cell.size * np.arange(3)[:, None]).reshape(-1, 40)


_ZONE_CELLS = _zone_cells()
