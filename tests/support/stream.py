"""Real RTSP and MJPEG cameras on loopback, whose frames can show when they were taken."""

import contextlib
import shutil
import socket
import subprocess
import threading
import time

import cv2
import numpy as np
import pytest

from liveness.capture.camera import Camera
from liveness.config.source import CameraError

from support.daemon import PATIENCE, free_port, wait_until
from support.network import WebServer

PASSWORD = "s3cret-Pa55"
_BITS, _CELL = 20, 16
_TEXTURE = np.random.default_rng(0).integers(0, 256, (32, _BITS * _CELL, 3), np.uint8)


def clock_picture(moment):
    """Draw a monotonic time as a bar code, in hundredths of a second."""
    bits = (round(moment * 100) >> np.arange(_BITS)) & 1
    row = np.repeat(bits * 255, _CELL).astype(np.uint8)
    return np.ascontiguousarray(np.broadcast_to(row[None, :, None], (96, len(row), 3)))


def textured_clock(moment):
    """Add a still texture below, so that key frames are the largest, as in a real scene."""
    return np.vstack([clock_picture(moment), _TEXTURE])


def drawn_time(image):
    """Read `clock_picture` back."""
    bits = image[48, _CELL // 2 :: _CELL, 1] > 127
    ticks, now = int((bits << np.arange(_BITS)).sum()), round(time.monotonic() * 100)
    return (now - (now - ticks + 100) % (1 << _BITS) + 100) / 100


def frames_for(camera, seconds):
    """Return the frames of the next seconds, after waiting for a first one."""
    frames, until = [], time.monotonic() + PATIENCE
    while time.monotonic() < until:
        if frame := camera.next_frame(0.05):
            until = until if frames else time.monotonic() + seconds
            frames.append(frame)
    assert frames
    return frames


def _paced(fps, running):
    """Yield each frame's moment on time or, after a blockage, as fast as it takes to catch up."""
    moment = time.monotonic()
    while running():
        time.sleep(max(moment - time.monotonic(), 0))
        yield moment
        moment += 1 / fps


def encoding(image, fps, crf):
    """Return FFmpeg's arguments for H.264 from such frames on its input, a key frame a second."""
    return (
        f"-probesize 32 -f rawvideo -pix_fmt bgr24 -s {image.shape[1]}x{image.shape[0]} -r {fps}"
        f" -i - -c:v libx264 -preset ultrafast -tune zerolatency -threads 1 -crf {crf}"
        f" -pix_fmt yuv420p -g {fps}"
    ).split()


class RtspCamera:
    """mediamtx, fed with `draw(moment)` or a video file. SIGSTOP on `server` freezes it.

    The stamps run at `speed` times real time. `tls` is a certificate and its key.
    """

    def __init__(self, folder, draw, fps=15, speed=1.0, tls=None):
        if not (shutil.which("mediamtx") and shutil.which("ffmpeg")):
            pytest.skip("needs mediamtx and ffmpeg")
        self._port, self._config = free_port(), folder / "mediamtx.yml"
        self.url = f"rtsp://admin:{PASSWORD}@127.0.0.1:{self._port}/cam"
        self.draw, self._fps, self._speed, self.server = draw, fps, speed, None
        secure = ""
        if tls:
            port = free_port()
            self.url = f"rtsps://admin:{PASSWORD}@127.0.0.1:{port}/cam"
            secure = f"rtspEncryption: optional\nrtspsAddress: 127.0.0.1:{port}\n"
            secure += "rtspServerCert: {}\nrtspServerKey: {}\n".format(*tls)
        self._config.write_text(
            f"{secure}rtspAddress: 127.0.0.1:{self._port}\nrtspTransports: [tcp]\n"
            "rtmp: false\nhls: false\nwebrtc: false\nsrt: false\npaths: {cam: {}}\n"
            "authInternalUsers:\n- {user: any, permissions: [{action: publish}]}\n"
            f"- {{user: admin, pass: {PASSWORD}, permissions: [{{action: read}}]}}\n"
        )

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        """Return once the stream can be read."""
        log = self._config.with_suffix(".log")
        with log.open("w") as output:
            self.server = subprocess.Popen(["mediamtx", self._config], stdout=output)
        wait_until(self._listening)
        if callable(self.draw):
            source = encoding(self.draw(time.monotonic()), round(self._fps / self._speed), crf=12)
        else:
            source = ["-readrate", str(self._speed), "-stream_loop", "-1", "-i", self.draw]
            source += ["-c", "copy"]
        sink = f"-rtsp_transport tcp -f rtsp rtsp://127.0.0.1:{self._port}/cam".split()
        command = ["ffmpeg", "-v", "quiet", *source, *sink]
        self._encoder = subprocess.Popen(command, stdin=subprocess.PIPE)
        self._feeder = threading.Thread(target=self._feed, args=[self._encoder], daemon=True)
        self._feeder.start()
        wait_until(lambda: "is publishing" in log.read_text(), explain=log.read_text)
        return self

    def stop(self):
        for process in (self.server, self._encoder):
            process.kill()
            process.wait()
        self._feeder.join()

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0

    def _feed(self, encoder):
        with contextlib.suppress(BrokenPipeError), encoder.stdin as pipe:
            for moment in _paced(self._fps, lambda: callable(self.draw) and encoder.poll() is None):
                pipe.write(self.draw(moment).tobytes())
                pipe.flush()


class MjpegCamera(WebServer):
    """Serves `draw(moment)`, an image or JPEG bytes. While `flowing` is clear, frames pile up."""

    def __init__(self, draw, fps=15, tls=None):
        super().__init__(lambda request: self._stream(request.wfile), tls)
        self.draw, self.fps, self.connections = draw, fps, 0
        self.flowing, self._open = threading.Event(), True
        self.flowing.set()
        self.url = f"{self.address}/video?pwd={PASSWORD}"

    def __exit__(self, *_):
        self._open = False
        self.flowing.set()
        super().__exit__()

    def _stream(self, out):
        self.connections += 1
        out.write(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=b\r\n\r\n")
        for moment in _paced(self.fps, lambda: self._open):
            self.flowing.wait()
            jpeg = self.draw(moment)
            if not isinstance(jpeg, bytes):
                jpeg = cv2.imencode(".jpg", jpeg, [cv2.IMWRITE_JPEG_QUALITY, 97])[1].tobytes()
            head = f"--b\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
            out.write(head.encode() + jpeg + b"\r\n")


def ffmpeg(*words):
    """Return a command, given as strings to split and as paths."""
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    split = (word.split() if isinstance(word, str) else [word] for word in words)
    return ["ffmpeg", "-v", "error", "-nostdin", "-y", *(part for parts in split for part in parts)]


def pattern_video(path, options="-c:v libx264 -g 10", size="320x240", seconds=2):
    """Write FFmpeg's test pattern at 20 fps."""
    pattern = f"-f lavfi -i testsrc=s={size}:r=20:d={seconds}"
    subprocess.run(ffmpeg(pattern, options, "-pix_fmt yuv420p", path), check=True)
    return path


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def failure_of(capture):
    """Return the error with which a camera fails before it gives a frame."""
    with Camera(capture) as camera, pytest.raises(CameraError) as caught:
        next(camera.frames())
    assert PASSWORD not in str(caught.value)
    return caught.value
