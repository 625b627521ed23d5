"""The supervisor's hold on one worker process."""

import contextlib
import os
import socket
import subprocess
import sys
import time

from liveness.capture.source import MAX_FRAME_PIXELS
from liveness.service.camera_config import CameraConfig
from liveness.service.channel import Channel, ChannelClosed
from liveness.service.reports import Alive, Finished, Job, Orders, Report

SILENCE = 3.0
"""Seconds without a word after which a worker counts as hung."""
LOADING = 60.0

_ENVIRONMENT = {
    # Whatever the operator has set: these libraries' diagnostics quote stream passwords.
    "OPENCV_LOG_LEVEL": "SILENT",
    "OPENCV_FFMPEG_LOGLEVEL": "-8",
    "OPENCV_IO_MAX_IMAGE_PIXELS": str(MAX_FRAME_PIXELS),
    # The reader thread would get a heap of its own, which only adds memory.
    "MALLOC_ARENA_MAX": "1",
}
_unburied: list[subprocess.Popen[bytes]] = []


class WorkerProcess:
    """Starts a worker. Its death, nonsense or silence all turn into a `Finished` report."""

    def __init__(self, camera: CameraConfig, first_track: int) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "liveness.service.worker"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=os.environ | _ENVIRONMENT,
                process_group=0,  # Ctrl-C is for the supervisor
            )
        ours.setblocking(False)
        self._channel: Channel[Report] = Channel(ours, Report)
        self._deadline = time.monotonic() + LOADING
        self._orders: Orders | None = None
        self._loaded = False
        self._send(Job(camera, first_track, os.getpid()))

    @property
    def pid(self) -> int:
        return self._process.pid

    def fileno(self) -> int:
        return self._channel.fileno()

    def order(self, orders: Orders) -> None:
        if self._loaded and orders != self._orders:
            if self._orders is None:
                self._deadline = time.monotonic() + SILENCE
            self._orders = orders
            self._send(orders)

    def reports(self) -> list[Report]:
        try:
            self._channel.flush()
            reports = self._channel.receive()
        except ChannelClosed:
            return [Finished(f"the worker has died{self._cause()}", crashed=True)]
        now = time.monotonic()
        if reports:
            last, self._loaded = reports[-1], True
            patient = self._orders is None or (isinstance(last, Alive) and last.loading)
            self._deadline = now + (LOADING if patient else SILENCE)
        return reports if now < self._deadline else [Finished("the worker hangs", crashed=True)]

    def kill(self, wait: float = 0.1) -> None:
        """A worker holds nothing that needs saving. One stuck in the kernel is reaped later."""
        self._channel.close()
        self._process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(wait)
        _unburied[:] = [p for p in (*_unburied, self._process) if p.poll() is None]

    def _send(self, message: Job | Orders) -> None:
        with contextlib.suppress(ChannelClosed):  # `reports` will notice
            self._channel.send(message)

    def _cause(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            code = self._process.wait(0.05)
            return f" of signal {-code}" if code < 0 else f" with exit code {code}"
        return ""
