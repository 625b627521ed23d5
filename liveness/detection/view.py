"""Which part of a camera's picture is judged, and where a face does not count."""

from dataclasses import dataclass

from liveness.client.protocol import Box
from liveness.detection.frame import Frame
from liveness.detection.pose import Pose


@dataclass(frozen=True, slots=True)
class View:
    """Boxes are in pixels of the whole picture. A face is where its centre is."""

    region: Box | None = None
    ignore: tuple[Box, ...] = ()

    @property
    def corner(self) -> complex:
        return complex(*self.region[:2]) if self.region else 0j

    def region_of(self, whole: Frame) -> Frame:
        if self.region is None:
            return whole
        left, top, width, height = self.region
        return Frame(whole.image[top : top + height, left : left + width])

    def in_region(self, pose: Pose) -> Pose:
        return pose.moved(1, -self.corner) if self.region else pose

    def holds(self, pose: Pose) -> bool:
        return self.region is None or _is_within(pose, self.region)

    def ignores(self, pose: Pose) -> bool:
        return any(_is_within(pose, box) for box in self.ignore)


def _is_within(pose: Pose, box: Box) -> bool:
    left, top, width, height = box
    return left <= pose.centre.real < left + width and top <= pose.centre.imag < top + height
