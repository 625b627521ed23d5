"""What every source of frames has in common."""

from dataclasses import dataclass
from typing import Protocol

from liveness.images import Image


@dataclass(frozen=True, slots=True)
class CapturedFrame:
    """A BGR picture, and when it was taken on the monotonic clock."""

    image: Image
    captured: float
    whole: Image | None = None
    """The upright picture that `image` was cut from, if the camera has a `region`."""


class Feed(Protocol):
    @property
    def granted(self) -> str:
        """The format, size and rate that the source agreed to, once it has given a frame."""

    @property
    def behind(self) -> bool:
        """Whether frames are being missed for want of CPU, through no fault of the source."""

    def next_frame(self, timeout: float) -> CapturedFrame | None:
        """Return the newest unseen frame, or None if none comes in time.

        Raises CameraError when the source has failed, and EOFError when a recording is over.
        """

    def close(self) -> None: ...
