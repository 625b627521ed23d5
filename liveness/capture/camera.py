"""Any source as upright, cropped, fresh frames. The daemon, `doctor` and `calibrate` share it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Self

import cv2
import numpy as np

from liveness.capture.feed import CapturedFrame, Feed
from liveness.capture.live import Input, LiveFeed
from liveness.capture.played import PlayedFeed
from liveness.capture.usb import UsbCamera
from liveness.config.source import MAX_FRAME_PIXELS, CameraError, Capture, too_large
from liveness.images import Image

TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
TICK = 0.2
"""Seconds between two calls of `idle`."""


class Camera:
    """One connection to a source. After a CameraError, close it and make another.

    with Camera(Capture(source=0)) as camera:
        for frame in camera.frames():
            pipeline.see(frame.image, frame.captured)
    """

    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self._feed: Feed
        if capture.origin == "camera":
            connect = partial(_connect, capture)
            self._feed = LiveFeed(capture.label, connect, exclusive=capture.kind == "device")
        else:
            self._feed = PlayedFeed(capture)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._feed.close()

    @property
    def granted(self) -> str:
        """The format, size and rate that the source agreed to, once it has given a frame."""
        return self._feed.granted

    @property
    def behind(self) -> bool:
        """Whether frames are being missed for want of CPU, through no fault of the source."""
        return self._feed.behind

    def frames(self, idle: Callable[[], None] = lambda: None) -> Iterator[CapturedFrame]:
        """Yield the newest frame each time, and call `idle` whenever none comes for a `TICK`.

        Ends with a recording. Raises CameraError when the source fails or stays silent.
        """
        while True:
            try:
                frame = self.next_frame(TICK)
            except EOFError:
                return
            if frame:
                yield frame
            else:
                idle()

    def next_frame(self, timeout: float) -> CapturedFrame | None:
        """Return the newest unseen frame, or None if none comes within `timeout` seconds.

        Raises CameraError when the source has failed, and EOFError when a recording is over.
        """
        frame = self._feed.next_frame(timeout)
        if frame is None:
            return None
        whole = upright(self._capture, frame.image)
        image = cropped(self._capture, whole)
        return CapturedFrame(image, frame.captured, None if image is whole else whole)


def _connect(capture: Capture) -> Input:
    if capture.kind == "device":
        return UsbCamera(capture)
    from liveness.capture.stream import Stream  # loads FFmpeg, which a USB camera does not need

    return Stream(capture)


def shaped(capture: Capture, image: Image) -> Image:
    """Turn and crop a frame as the camera's settings say."""
    return cropped(capture, upright(capture, image))


def upright(capture: Capture, image: Image) -> Image:
    if image.shape[0] * image.shape[1] > MAX_FRAME_PIXELS:
        raise too_large(capture.label)
    return cv2.rotate(image, TURNS[capture.rotation]) if capture.rotation else image


def cropped(capture: Capture, image: Image) -> Image:
    if capture.region is None:
        return image
    left, top, width, height = capture.region
    if left + width > image.shape[1] or top + height > image.shape[0]:
        raise CameraError(
            "unusable",
            f"{capture.label}: region {list(capture.region)} does not fit in the"
            f" {image.shape[1]}x{image.shape[0]} picture",
        )
    return np.ascontiguousarray(image[top : top + height, left : left + width])
