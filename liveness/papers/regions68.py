"""Regions placed by dlib's 68 landmarks, as in the MB-LBP paper.

That predictor was trained on iBUG 300-W, whose licence bars commercial use. Only `evaluate` loads
it, and only when asked to.
"""

import numpy as np

from liveness.detection.frame import Frame
from liveness.detection.landmarks import landmarks
from liveness.detection.pose import Pose
from liveness.detection.regions import REGIONS

LICENCE = "dlib's 68-point model was trained on iBUG 300-W, whose licence bars commercial use."
_PARTS = {
    "wide_face": (slice(0, 68), 1.5, -0.1),
    "cropped_face": (slice(0, 68), 0.95, 0.0),
    "eyes": (slice(36, 48), 1.4, 0.0),
    "nose": (slice(27, 36), 1.2, 0.0),
    "mouth": (slice(48, 68), 1.4, 0.0),
}
"""Each region's landmarks; its width over their extent; how far down it lies, in extents."""


def region_poses(frame: Frame, pose: Pose) -> dict[str, Pose]:
    """Return, for each region, the level pose that puts it around its own landmarks."""
    level = (np.array(landmarks(frame, pose, 68)) - pose.origin) / pose.axis
    poses = {}
    for name, (part, margin, down) in _PARTS.items():
        x, y, region = level[part].real, level[part].imag, REGIONS[name]
        extent = max(np.ptp(x), np.ptp(y))
        centre = complex(x.min() + x.max(), y.min() + y.max()) / 2 + down * extent * 1j
        axis = pose.axis * float(margin * extent) / region.span
        poses[name] = Pose(complex(pose.at(centre)) - axis * region.down * 1j, axis)
    return poses
