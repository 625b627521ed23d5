"""Finding out why a V4L2 camera cannot be had, which OpenCV does not tell."""

import errno
import fcntl
import os
import struct
import sys

from liveness.config.source import CameraError

VIDIOC_REQBUFS = 0xC0145608
_NO_CAPTURE_BUFFERS = struct.pack("5I", 0, 1, 1, 0, 0)


def probe(path: str) -> None:
    """Raise CameraError unless the camera is there and free. A request for no buffers shows it."""
    if sys.platform != "linux":
        return
    try:
        device = os.open(path, os.O_RDWR | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            fcntl.ioctl(device, VIDIOC_REQBUFS, _NO_CAPTURE_BUFFERS)
        finally:
            os.close(device)
    except OSError as error:
        raise _explain(path, error) from error


def _explain(path: str, error: OSError) -> CameraError:
    if error.errno in (errno.ENOENT, errno.ENODEV, errno.ENXIO):
        return CameraError("unplugged", f"{path}: no such camera; see /dev/v4l/by-id/")
    if error.errno == errno.EBUSY:
        return CameraError("busy", f"{path}: the camera is busy; `fuser -v {path}` shows with what")
    if error.errno in (errno.EACCES, errno.EPERM):
        return CameraError("unusable", f"{path}: permission denied; join the group `video`")
    return CameraError("unusable", f"{path}: not a video capture device ({error.strerror})")
