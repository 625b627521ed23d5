"""A USB camera, read through OpenCV."""

import sys
import time
from collections.abc import Iterator

import cv2
import numpy as np

from liveness.capture.clocks import Clock, DeviceClock, Read
from liveness.capture.device import probe
from liveness.capture.live import Picture, Trouble, sleeps
from liveness.config.source import CameraError, Capture
from liveness.images import Image

COMPRESSED = {"MJPG", "JPEG", "H264", "HEVC"}
FROZEN = Trouble("frozen", "the camera repeats one frame")
SPARE_INTERVAL = 0.1
"""Seconds between the frames that are converted while nobody is waiting for one."""


class UsbCamera:
    oldest_waiting = None

    def __init__(self, capture: Capture) -> None:
        probe(capture.label)
        if sys.platform == "linux":
            self._video = cv2.VideoCapture(capture.label, cv2.CAP_V4L2)
        else:
            self._video = cv2.VideoCapture(int(capture.label.removeprefix("/dev/video")))
        if not self._video.isOpened():
            text = f"{capture.label}: the camera offers no format OpenCV reads"
            raise CameraError("unusable", text)
        self.clock: Clock = DeviceClock()
        self.granted = _negotiate(self._video, capture)
        self._raw = _format(self._video) not in COMPRESSED
        self._previous: Image | None = None
        self._converted_at = 0.0

    def reads(self) -> Iterator[Read]:
        while True:
            slept = sleeps()
            if not self._video.grab():
                return
            stamp = self._video.get(cv2.CAP_PROP_POS_MSEC) / 1000
            yield Read(time.monotonic(), stamp, waited=sleeps() > slept)

    def keep(self, awaited: bool) -> Picture | Trouble | None:
        """The driver takes its buffer back at the next read, so a frame is converted at once."""
        now = time.monotonic()
        if not awaited and now - self._converted_at < SPARE_INTERVAL:
            return None
        converted, image = self._video.retrieve()
        if not converted:
            return None
        # Noise makes every frame of uncompressed sensor data differ.
        if self._raw and self._previous is not None and _repeats(image, self._previous):
            return FROZEN
        self._previous, self._converted_at = image, now
        return lambda: image

    def close(self) -> None:
        self._video.release()


def _negotiate(video: cv2.VideoCapture, capture: Capture) -> str:
    """Ask for the configured format, size and rate, and describe what the driver has made of it."""
    if capture.format:
        video.set(cv2.CAP_PROP_FOURCC, int.from_bytes(capture.format.encode(), "little"))
    if capture.size:
        video.set(cv2.CAP_PROP_FRAME_WIDTH, capture.size[0])
        video.set(cv2.CAP_PROP_FRAME_HEIGHT, capture.size[1])
    if capture.fps:
        video.set(cv2.CAP_PROP_FPS, capture.fps)
    size = f"{video.get(cv2.CAP_PROP_FRAME_WIDTH):.0f}x{video.get(cv2.CAP_PROP_FRAME_HEIGHT):.0f}"
    granted = f"{_format(video)} {size} at {video.get(cv2.CAP_PROP_FPS):.3g} fps"
    asked = [
        capture.format,
        capture.size and "{}x{}".format(*capture.size),
        capture.fps and f"{capture.fps:.3g} fps",
    ]
    if refused := [wish for wish in asked if wish and f" {wish} " not in f" {granted} "]:
        granted += f" (asked for {', '.join(refused)})"
    return granted


def _format(video: cv2.VideoCapture) -> str:
    code = int(video.get(cv2.CAP_PROP_FOURCC)) & 0xFFFFFFFF
    return code.to_bytes(4, "little").decode("ascii", "replace").strip("\0").upper()


def _repeats(image: Image, previous: Image) -> bool:
    """A flat frame does not count: in the dark, a working sensor can clip to black."""
    return (
        np.array_equal(image[::16, ::16], previous[::16, ::16])
        and np.array_equal(image, previous)
        and bool((image != image[0, 0]).any())
    )
