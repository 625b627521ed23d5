"""Level rectangles on and around a face."""

from typing import TYPE_CHECKING, Annotated

import msgspec

from liveness.detection.pose import Pose

if TYPE_CHECKING:  # the live view draws outlines in a process that has no NumPy
    from liveness.detection.frame import Frame
    from liveness.images import Image

Pixels = Annotated[int, msgspec.Meta(ge=8, le=256)]


class Region(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A rectangle on the face's centre line, and the pixels it is sampled to."""

    span: Annotated[float, msgspec.Meta(gt=0, le=16)]
    """Its width in eye distances."""
    down: Annotated[float, msgspec.Meta(ge=-8, le=8)]
    """How far its centre lies below the eyes, in eye distances."""
    width: Pixels
    height: Pixels
    native: bool = False
    """Take the camera's own pixels around the centre, unscaled and unturned."""

    def placement(self, pose: Pose) -> tuple[complex, complex]:
        """Return the corner and step for `Frame.patch`."""
        return pose.placement(self.span, self.down, self.width, self.height, self.native)

    def cut(self, frame: "Frame", pose: Pose, grey: bool = False) -> "Image":
        return frame.patch(*self.placement(pose), (self.width, self.height), grey)

    def outline(self, pose: Pose) -> list[complex]:
        """Return the four corners in the frame, clockwise from the top left."""
        corner, step = self.placement(pose)
        right, bottom = self.width - 1, (self.height - 1) * 1j
        return [corner + step * point for point in (0, right, right + bottom, bottom)]


REGIONS = {
    "wide_face": Region(3.2, 0.35, 128, 128),
    "cropped_face": Region(2.0, 0.5, 96, 96),
    "eyes": Region(2.0, -0.05, 80, 32),
    "nose": Region(0.9, 0.5, 40, 40),
    "mouth": Region(1.2, 1.15, 48, 32),
    "surroundings": Region(6.4, 0.5, 96, 96),
}
