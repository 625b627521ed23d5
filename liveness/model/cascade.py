"""The second paper's cascade: nearest neighbours by image quality, then by overlapped LBP.

It holds pictures of the faces that it was trained on, so its file is private and never shipped.
"""

from typing import Any

import cv2
import numpy as np

from liveness.detection.frame import Frame, grey
from liveness.detection.pose import Pose
from liveness.detection.regions import Region
from liveness.features.histograms import multi_block_lbp
from liveness.features.image_quality import MEASURES, References
from liveness.images import Array, Image

FACE = Region(2.0, 0.5, 60, 60)
GRID = (6, 6)
_TIE = 1e-9


def cut_face(frame: Frame, pose: Pose) -> Image:
    return grey(FACE.cut(frame, pose))


def lbp_windows(face: Image, overlap: bool = True) -> Array:
    """Count uniform patterns in 10x10 windows of the equalised face: 121 of them, or 36.

    The paper also normalises mean and variance, which keeps the levels' order and so every code.
    """
    padded = np.pad(cv2.equalizeHist(face), 1, "edge")
    return multi_block_lbp(padded, GRID, overlap=overlap).ravel().astype(np.float32)


def nearest_class(distances: Array, live: Array) -> Array:
    """Score distances to references from -1 to 1: positive if the nearest one is live."""
    to_live, to_attack = (distances[..., side].min(axis=-1).astype(float) for side in (live, ~live))
    return np.asarray((to_attack - to_live) / (to_attack + to_live + _TIE) - _TIE)


class CascadeClassifier:
    """The score is the lower of both stages', so a face has to pass both."""

    kind = "cascade"

    def __init__(self, faces: Array, live: Array, measure: str, axis: Array) -> None:
        """`axis` is the linear discriminant of the references' `lbp_windows`."""
        self._faces, self._live, self._measure = faces, live, measure
        self._references, self._distances = References(faces), MEASURES[measure].distances
        self._axis = axis.astype(np.float32)
        self._positions = np.array([lbp_windows(face) @ self._axis for face in faces])

    def stages(self, face: Image) -> Array:
        by_quality = self._distances(self._references, face)
        by_texture = np.abs(self._positions - lbp_windows(face) @ self._axis)
        return nearest_class(np.stack([by_quality, by_texture]), self._live)

    def judge(self, frame: Frame, pose: Pose) -> tuple[float, Array]:
        stages = self.stages(cut_face(frame, pose))
        return float(stages.min()), stages.astype(np.float32)

    def to_stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        arrays = {"faces": self._faces, "live": self._live, "axis": self._axis}
        return {"measure": self._measure}, arrays

    @classmethod
    def from_stored(cls, stored: dict[str, Any], arrays: dict[str, Array]) -> "CascadeClassifier":
        """Raises ValueError or KeyError unless all the parts fit together."""
        faces, live, axis = (arrays[name] for name in ("faces", "live", "axis"))
        if faces.dtype != np.uint8 or faces.shape[1:] != (FACE.height, FACE.width):
            raise ValueError("its reference faces are not 60x60 grey pictures")
        if live.dtype != bool or live.shape != faces.shape[:1] or live.all() or not live.any():
            raise ValueError("it needs labelled references of both classes")
        if axis.shape != lbp_windows(faces[0]).shape:
            raise ValueError("its array 'axis' does not fit the rest")
        return cls(faces, live, stored["measure"], axis)
