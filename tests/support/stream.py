"""Real RTSP and MJPEG cameras on loopback, whose frames can show when they were taken."""

import contextlib
import http.server
import shutil
import socket
import subprocess
import threading
import time

import cv2
import numpy as np
import pytest

from support.daemon import free_port, wait_until

PASSWORD = "s3cret-Pa55"
_BITS, _CELL = 20, 16


def clock_picture(moment):
    """Draw a monotonic time as a bar code, in hundredths of a second."""
    bits = (round(moment * 100) >> np.arange(_BITS)) & 1
    row = np.repeat(bits * 255, _CELL).astype(np.uint8)
    return np.ascontiguousarray(np.broadcast_to(row[None, :, None], (96, len(row), 3)))


def drawn_time(image):
    """Read `clock_picture` back."""
    bits = image[48, _CELL // 2 :: _CELL, 1] > 127
    ticks, now = int((bits << np.arange(_BITS)).sum()), round(time.monotonic() * 100)
    return (now - (now - ticks + 100) % (1 << _BITS) + 100) / 100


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
    """mediamtx, fed with `draw(moment)` or a video file. SIGSTOP on `server` freezes it."""

    def __init__(self, folder, draw, fps=15):
        if not (shutil.which("mediamtx") and shutil.which("ffmpeg")):
            pytest.skip("needs mediamtx and ffmpeg")
        self._port, self._config = free_port(), folder / "mediamtx.yml"
        self.url = f"rtsp://admin:{PASSWORD}@127.0.0.1:{self._port}/cam"
        self.draw, self._fps, self.server = draw, fps, None
        self._config.write_text(
            f"rtspAddress: 127.0.0.1:{self._port}\nrtspTransports: [tcp]\n"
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
            source = encoding(self.draw(time.monotonic()), self._fps, crf=12)
        else:
            source = ["-re", "-stream_loop", "-1", "-i", self.draw, "-c", "copy"]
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


class MjpegCamera:
    """Serves `draw(moment)`, an image or JPEG bytes. While `flowing` is clear, frames pile up."""

    def __init__(self, draw, fps=15):
        self.draw, self.fps, self.connections = draw, fps, 0
        self.flowing, self._open = threading.Event(), True
        self.flowing.set()
        camera = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                with contextlib.suppress(OSError):
                    camera._stream(self.wfile)

        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/video?pwd={PASSWORD}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._open = False
        self.flowing.set()
        self._server.shutdown()
        self._server.server_close()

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
