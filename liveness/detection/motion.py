"""A picture moves as one with what is beside the face; a head moves in front of its room."""

from collections import deque

from liveness.detection.frame import Frame
from liveness.detection.pose import Pose
from liveness.detection.regions import Region
from liveness.kernels._templates import Band

_BAND = Region(5.2, -0.25, 48, 24)
"""Its sides are 1.5 to 2.3 eye distances out, clear of the ears."""
_MOVE = 0.1
"""Eye distances that the face must go before it tells anything."""
_NOISE = 0.002
_MOVES_KEPT = 10


class Motion:
    """Needs a fixed camera: to one that is carried, a room moves with the face too."""

    def __init__(self, frame: Frame, pose: Pose) -> None:
        self.flatness = 0.0
        """From -1, if the sides stayed where they were, to 1, if both went with the face."""
        self._pose, self._band = pose, _band(frame, pose)
        self._moves: deque[float] = deque(maxlen=_MOVES_KEPT)

    def see(self, frame: Frame, pose: Pose) -> None:
        if abs(pose.centre - self._pose.centre) < _MOVE * pose.size:
            return
        band = _band(frame, pose)
        if_carried = band.side_distances(self._band)
        if_left = _band(frame, self._pose).side_distances(self._band)
        self._moves.append(min(map(_flatness, if_carried, if_left)))
        self.flatness = sum(self._moves) / (len(self._moves) + 0.5)
        self._pose, self._band = pose, band


def _band(frame: Frame, pose: Pose) -> Band:
    return Band(frame.pyramid, *_BAND.placement(pose))


def _flatness(if_carried: float, if_left: float) -> float:
    return (if_left - if_carried) / (if_left + if_carried + _NOISE)
