"""Frames from recordings, real streams and misbehaving devices."""

import errno
import fcntl
import signal
import threading
import time

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liveness.capture import live
from liveness.capture.camera import Camera
from liveness.capture.clocks import DeviceClock
from liveness.capture.device import probe
from liveness.capture.inputs import Input
from liveness.config.source import CameraError, Capture, masked

from support.daemon import PATIENCE, free_port
from support.stream import PASSWORD, MjpegCamera, RtspCamera, clock_picture, drawn_time


def frames_for(camera, seconds):
    """Return the frames of the next seconds, after waiting for a first one."""
    frames, until = [], time.monotonic() + PATIENCE
    while time.monotonic() < until:
        if frame := camera.next_frame(0.05):
            until = until if frames else time.monotonic() + seconds
            frames.append(frame)
    assert frames
    return frames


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


def assert_fresh_across_a_hiccup(url, block, unblock):
    with Camera(Capture(source=url)) as camera:
        frames = frames_for(camera, 0.5)
        block()
        threading.Timer(1.5, unblock).start()
        resumed = time.monotonic() + 1.5
        while frames[-1].captured < resumed + 0.5:  # a reconnection would raise
            frames += frames_for(camera, 0.1)
    assert max(frame.captured - drawn_time(frame.image) for frame in frames) < 0.5


def test_an_rtsp_backlog_is_dropped_without_reconnecting(tmp_path):
    with RtspCamera(tmp_path, clock_picture) as stream:
        send = stream.server.send_signal
        assert_fresh_across_a_hiccup(
            stream.url, lambda: send(signal.SIGSTOP), lambda: send(signal.SIGCONT)
        )


@pytest.mark.parametrize("fps", [5, 30])
def test_an_mjpeg_backlog_is_dropped_without_reconnecting(fps):
    with MjpegCamera(clock_picture, fps) as stream:
        assert_fresh_across_a_hiccup(stream.url, stream.flowing.clear, stream.flowing.set)
        assert stream.connections == 1


def test_a_still_scene_on_a_compressed_stream_is_not_frozen():
    with MjpegCamera(lambda _: clock_picture(1234)) as stream:
        with Camera(Capture(source=stream.url)) as camera:
            frames = frames_for(camera, 0.1) + frames_for(camera, 0.1) + frames_for(camera, 0.1)
        assert np.array_equal(frames[0].image, frames[-1].image)
        assert camera.granted == "MJPG 320x96"


def test_an_unreachable_stream_is_named_without_its_password(capfd):
    url = f"rtsp://admin:{PASSWORD}%25@127.0.0.1:{free_port()}/a%20b?token={PASSWORD}"
    with Camera(Capture(source=url)) as camera, pytest.raises(CameraError) as caught:
        camera.next_frame(PATIENCE)
    assert caught.value.reason == "unreachable"
    assert "rtsp://127.0.0.1:" in str(caught.value)
    assert PASSWORD not in str(caught.value) + "".join(capfd.readouterr())


@settings(derandomize=True)
@given(
    around=st.tuples(*[st.text("@:/?#%&=a1 []", max_size=4)] * 2),
    form=st.sampled_from(
        [
            "rtsp://admin:{}@camera.local:554/stream",
            "http://10.0.0.2/video?user=a&pwd={}",
            "rtsp://[::1]/user=admin_password={}_channel=1",
            "rtsp:/admin:{}@camera",
        ]
    ),
)
def test_no_password_survives_masking(around, form):
    assert "SECRET" not in masked(form.format("SECRET".join(around)))


class Driver:
    """Stands in for a V4L2 camera at 50 fps, which no test machine has."""

    def __init__(self, image):
        self.image, self.working = image, threading.Event()
        self.working.set()

    def grab(self):
        time.sleep(0.02)
        return self.working.wait()

    def get(self, _):
        return time.monotonic() * 1000

    def retrieve(self):
        return True, self.image.copy()

    def release(self):
        pass

    def feed(self, raw):
        return live.LiveFeed("/dev/video9", lambda: Input(self, DeviceClock(), "", raw), True)


def test_identical_raw_frames_are_frozen_but_darkness_is_not(monkeypatch):
    monkeypatch.setattr(live, "STALL", 0.5)
    feed = Driver(clock_picture(1234)).feed(raw=True)
    frames = []
    with pytest.raises(CameraError) as caught:
        for _ in range(400):
            frames += filter(None, [feed.next_frame(0.05)])
    feed.close()
    assert (caught.value.reason, len(frames)) == ("frozen", 1)

    monkeypatch.undo()
    feed = Driver(np.zeros((48, 64, 3), np.uint8)).feed(raw=True)
    assert len(frames_for(feed, 0.1) + frames_for(feed, 0.1)) > 1
    feed.close()


def test_a_hung_driver_is_noticed_and_asks_for_a_new_process(monkeypatch):
    monkeypatch.setattr(live, "STALL", 0.5)
    driver = Driver(clock_picture(1234))
    feed = driver.feed(raw=False)
    assert feed.next_frame(PATIENCE)
    driver.working.clear()
    with pytest.raises(CameraError, match="no frames"):
        for _ in range(400):
            feed.next_frame(0.05)
    with pytest.raises(live.HungDriver):
        feed.close()
    driver.working.set()


def test_a_busy_camera_is_called_busy(monkeypatch, tmp_path):
    def refuse(*_):
        raise OSError(errno.EBUSY, "Device or resource busy")

    monkeypatch.setattr(fcntl, "ioctl", refuse)
    (tmp_path / "video0").touch()
    with pytest.raises(CameraError, match="the camera is busy"):
        probe(str(tmp_path / "video0"))
