"""Frames from recordings and misbehaving USB cameras."""

import errno
import fcntl
import threading
import time

import cv2
import numpy as np
import pytest

from liveness.capture import live, usb
from liveness.capture.camera import Camera
from liveness.capture.device import probe
from liveness.config.source import CameraError, Capture

from support.daemon import PATIENCE
from support.stream import clock_picture, frames_for


@pytest.fixture
def folder(tmp_path):
    for number in range(30):
        image = np.full((40, 60, 3), number, np.uint8)
        image[0, 0] = 255
        cv2.imwrite(str(tmp_path / f"{number}.png"), image)
    return str(tmp_path)


def numbers(capture, pause=0.0):
    seen = []
    with Camera(capture) as camera, pytest.raises(EOFError):
        while True:
            if frame := camera.next_frame(0.1):
                seen.append((int(frame.image[9, 9, 0]), frame.captured))
                time.sleep(pause)
    return seen


def test_a_slow_reader_misses_frames_and_never_gets_a_queue(folder):
    seen = numbers(Capture(source=folder), pause=0.2)
    assert len(seen) <= 7
    assert seen[-1][0] == 29
    assert seen[-1][1] - seen[0][1] >= 29 / 30 - 1e-6


def test_without_realtime_no_frame_is_dropped(folder):
    seen = numbers(Capture(source=folder, realtime=False, fps=120), pause=0.02)
    assert [number for number, _ in seen] == list(range(30))


def test_a_loop_starts_over_while_time_goes_on(folder):
    with Camera(Capture(source=folder, loop=True, realtime=False)) as camera:
        frames = [camera.next_frame(0.1) for _ in range(65)]
    assert [frame.image[9, 9, 0] for frame in frames] == [n % 30 for n in range(65)]
    assert np.all(np.diff([frame.captured for frame in frames]) > 0)


def test_the_region_is_cut_from_the_rotated_picture(folder):
    with Camera(Capture(source=folder, rotation=90, region=(8, 0, 32, 50))) as camera:
        image = camera.next_frame(1).image
    assert image.shape == (50, 32, 3)
    assert image[0, -1, 0] == 255
    with (
        Camera(Capture(source=folder, rotation=90, region=(0, 0, 60, 40))) as camera,
        pytest.raises(CameraError, match="does not fit in the 40x60 picture"),
    ):
        camera.next_frame(1)


class Driver:
    """Stands in for OpenCV with a V4L2 camera at 50 fps, which no test machine has."""

    def __init__(self, monkeypatch, image, fourcc):
        self.image, self.working = image, threading.Event()
        self._fourcc = int.from_bytes(fourcc, "little")
        self.working.set()
        monkeypatch.setattr(usb, "probe", lambda _: None)
        monkeypatch.setattr(cv2, "VideoCapture", lambda *_: self)

    def isOpened(self):
        return True

    def grab(self):
        time.sleep(0.02)
        return self.working.wait()

    def get(self, key):
        return time.monotonic() * 1000 if key == cv2.CAP_PROP_POS_MSEC else self._fourcc

    def retrieve(self):
        return True, self.image.copy()

    def release(self):
        pass


def test_identical_raw_frames_are_frozen(monkeypatch):
    monkeypatch.setattr(live, "STALL", 0.5)
    Driver(monkeypatch, clock_picture(1234), b"YUYV")
    frames = []
    with Camera(Capture(source=9)) as camera, pytest.raises(CameraError) as caught:
        frames.extend(camera.frames())
    assert (caught.value.reason, len(frames)) == ("frozen", 1)


def test_darkness_is_not_frozen(monkeypatch):
    Driver(monkeypatch, np.zeros((48, 64, 3), np.uint8), b"YUYV")
    with Camera(Capture(source=9)) as camera:
        assert len(frames_for(camera, 0.1) + frames_for(camera, 0.1)) > 1


def test_a_hung_driver_is_noticed_and_asks_for_a_new_process(monkeypatch):
    monkeypatch.setattr(live, "STALL", 0.5)
    driver = Driver(monkeypatch, clock_picture(1234), b"MJPG")
    with pytest.raises(live.HungDriver), Camera(Capture(source=9)) as camera:
        assert camera.next_frame(PATIENCE)
        driver.working.clear()
        with pytest.raises(CameraError, match="no frames"):
            list(camera.frames())
    driver.working.set()


def test_a_busy_camera_is_called_busy(monkeypatch, tmp_path):
    def refuse(*_):
        raise OSError(errno.EBUSY, "Device or resource busy")

    monkeypatch.setattr(fcntl, "ioctl", refuse)
    (tmp_path / "video0").touch()
    with pytest.raises(CameraError, match="the camera is busy"):
        probe(str(tmp_path / "video0"))
