"""Opening a USB camera or a network stream with OpenCV, and saying why when that fails."""

import os
import sys
from dataclasses import dataclass

import cv2

from liveness.capture.clocks import ArrivalClock, Clock, DeviceClock, StampClock
from liveness.capture.device import probe
from liveness.config.source import MAX_FRAME_PIXELS, CameraError, Capture, too_large

CONNECT_TIMEOUT = 3.0
READ_TIMEOUT = 12.0
"""Long enough for a first key frame. A later stall is noticed sooner, by a clock of our own."""
COMPRESSED = {"MJPG", "JPEG", "H264", "HEVC"}

# By default FFmpeg studies 20 frames or more before it hands over the first: 5 s at 5 fps.
_PROBING = "rtsp_transport;tcp|fpsprobesize;0"
_NO_PROBING = f"{_PROBING}|probesize;32"


@dataclass(frozen=True)
class Input:
    """An open camera, and how to treat what it gives."""

    video: cv2.VideoCapture
    clock: Clock
    granted: str
    raw: bool = False
    """Uncompressed sensor data, in which noise makes every frame differ."""
    jpeg: bool = False
    """Frames come undecoded, so that only those that are judged cost a decoding."""


def open_device(capture: Capture) -> Input:
    probe(capture.label)
    if sys.platform == "linux":
        video = cv2.VideoCapture(capture.label, cv2.CAP_V4L2)
    else:
        video = cv2.VideoCapture(int(capture.label.removeprefix("/dev/video")))
    if not video.isOpened():
        raise CameraError("unusable", f"{capture.label}: the camera offers no format OpenCV reads")
    if capture.format:
        video.set(cv2.CAP_PROP_FOURCC, int.from_bytes(capture.format.encode(), "little"))
    if capture.size:
        video.set(cv2.CAP_PROP_FRAME_WIDTH, capture.size[0])
        video.set(cv2.CAP_PROP_FRAME_HEIGHT, capture.size[1])
    if capture.fps:
        video.set(cv2.CAP_PROP_FPS, capture.fps)
    granted = f"{_format(video)} {_size(video)} at {video.get(cv2.CAP_PROP_FPS):.3g} fps"
    asked = [
        capture.format,
        capture.size and "{}x{}".format(*capture.size),
        capture.fps and f"{capture.fps:.3g} fps",
    ]
    if refused := [wish for wish in asked if wish and f" {wish} " not in f" {granted} "]:
        granted += f" (asked for {', '.join(refused)})"
    return Input(video, DeviceClock(), granted, raw=_format(video) not in COMPRESSED)


def open_stream(capture: Capture) -> Input:
    scheme, _, rest = str(capture.source).partition("://")
    url = f"{scheme.lower()}://{rest}"
    described = url.startswith(("rtsp", "http"))
    video = _connect(url, study=not described)
    if described and video.isOpened() and _format(video) != "MJPG" and not _pixels(video):
        video.release()  # this camera tells its size only inside the video
        video = _connect(url, study=True)
    if not video.isOpened():
        raise CameraError(
            "unreachable", f"{capture.label}: no video; check the address, user and password"
        )
    if _pixels(video) > MAX_FRAME_PIXELS:
        video.release()
        raise too_large(capture.label)
    jpeg = _format(video) == "MJPG" and video.set(cv2.CAP_PROP_FORMAT, -1)
    clock = StampClock() if url.startswith(("rtsp", "rtmp")) else ArrivalClock()
    return Input(video, clock, f"{_format(video)} {_size(video)}", jpeg=jpeg)


def _connect(url: str, study: bool) -> cv2.VideoCapture:
    os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = _PROBING if study else _NO_PROBING
    limits = {
        cv2.CAP_PROP_OPEN_TIMEOUT_MSEC: int((READ_TIMEOUT if study else CONNECT_TIMEOUT) * 1000),
        cv2.CAP_PROP_READ_TIMEOUT_MSEC: int(READ_TIMEOUT * 1000),
        cv2.CAP_PROP_N_THREADS: 1,  # each further decoder thread holds one frame back
    }
    try:
        # With the backend unnamed, OpenCV tries others that print the URL, password included.
        return cv2.VideoCapture(url, cv2.CAP_FFMPEG, [n for pair in limits.items() for n in pair])
    finally:
        os.environ.pop("OPENCV_FFMPEG_CAPTURE_OPTIONS", None)


def _format(video: cv2.VideoCapture) -> str:
    code = int(video.get(cv2.CAP_PROP_FOURCC)) & 0xFFFFFFFF
    return code.to_bytes(4, "little").decode("ascii", "replace").strip("\0").upper()


def _pixels(video: cv2.VideoCapture) -> float:
    return max(video.get(cv2.CAP_PROP_FRAME_WIDTH), 0) * video.get(cv2.CAP_PROP_FRAME_HEIGHT)


def _size(video: cv2.VideoCapture) -> str:
    return f"{video.get(cv2.CAP_PROP_FRAME_WIDTH):.0f}x{video.get(cv2.CAP_PROP_FRAME_HEIGHT):.0f}"
