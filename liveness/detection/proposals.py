"""A quick search for places that may hold a face, by cascades of multi-block LBP tables.

It misses few faces and lets some other things through, so a detector judges what it proposes. LBP
ignores brightness and contrast, which suits hazy, backlit and dark faces.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from importlib.resources import files
from pathlib import Path

import numpy as np

from liveness.detection.pose import BOX_CENTRE, Pose
from liveness.detection.pyramid import PLANES, SCALE_STEP, SIDE, CodePyramid
from liveness.images import Array, Image
from liveness.kernels import _proposals

TABLES_PER_STAGE = 8
_MOST_PROPOSALS = 32
_PASSING_WEIGHT, _LEAST_WEIGHT = 20.0, 200.0
"""A window that only just passes, with no others near it, is proposed only if it is the best."""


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

    def sift(self, pyramid: CodePyramid) -> tuple[Array, Array]:
        """Return the places of the windows that pass, and their scores."""
        spots = np.unravel_index(self.spots, (PLANES, SIDE, SIDE))
        offsets = np.ravel_multi_index(spots, pyramid.planes.shape).astype(np.intc)
        places, scores = pyramid.places.copy(), np.zeros_like(pyramid.places)
        kept = _proposals.sift(
            pyramid.planes.ravel(), offsets, self.tables, self.floors, places, scores
        )
        return places[:kept], scores[:kept]


def shipped_proposals_path() -> Path:
    return Path(str(files("liveness.shipped") / "proposals.npz"))


_PARTS = [field.name for field in fields(Cascade)]


class ProposalCascades:
    """Its tables are a part of the program, like its code; users store none."""

    def __init__(self, cascades: Sequence[Cascade]) -> None:
        self.cascades = cascades

    @classmethod
    def shipped(cls) -> "ProposalCascades":
        return cls.load(shipped_proposals_path())

    @classmethod
    def load(cls, path: Path) -> "ProposalCascades":
        with np.load(path) as stored:
            parts = len(stored) // len(_PARTS)
            return cls([Cascade(*(stored[f"{p}{i}"][()] for p in _PARTS)) for i in range(parts)])

    def save(self, path: Path) -> None:
        arrays = {f"{p}{i}": getattr(c, p) for i, c in enumerate(self.cascades) for p in _PARTS}
        np.savez_compressed(path, allow_pickle=False, **arrays)

    def propose(self, image: Image) -> list[Pose]:
        """Return likely faces, best first, with eyes from `pyramid.EYE_PIXELS` apart."""
        pyramid = CodePyramid(image)
        places, scores, tilts = [], [], []
        for cascade in self.cascades:
            passed, points = cascade.sift(pyramid)
            places.append(passed)
            scores.append(points - cascade.floors[-1])
            tilts.append(np.full(len(passed), cascade.tilt))
        if not any(map(len, places)):
            return []
        centres, sizes = pyramid.faces_at(np.concatenate(places))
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
