"""The supervisor's hold on one worker process."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from liveness.config.camera import CameraConfig
from liveness.config.source import MAX_FRAME_PIXELS
from liveness.service.channel import Channel, ChannelClosed
from liveness.service.worker.messages import Alive, Finished, Job, Report, WorkerConfig

SILENCE = 3.0
"""Seconds without a word after which a worker counts as hung."""
LOADING = STARVED = 60.0

_ENVIRONMENT = {
    # Whatever the operator has set: these libraries' diagnostics quote stream passwords.
    "OPENCV_LOG_LEVEL": "SILENT",
    "OPENCV_FFMPEG_LOGLEVEL": "-8",
    "OPENCV_IO_MAX_IMAGE_PIXELS": str(MAX_FRAME_PIXELS),
    # The reader thread would get a heap of its own, which only adds memory.
    "MALLOC_ARENA_MAX": "1",
}
_killed: list[subprocess.Popen[bytes]] = []


def reap(patience: float = 0.0) -> None:
    """Collect the killed workers that have ended. One stuck in the kernel is left for next time."""
    deadline = time.monotonic() + patience
    for process in _killed.copy():
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(max(deadline - time.monotonic(), 0))
            _killed.remove(process)


class WorkerProcess:
    """Starts a worker. Its death, nonsense or silence all turn into a `Finished` report."""

    def __init__(self, camera: CameraConfig, first_track: int) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "liveness.service.worker.loop"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=os.environ | _ENVIRONMENT,
                process_group=0,  # Ctrl-C is for the supervisor
            )
        ours.setblocking(False)
        self._channel: Channel[Report] = Channel(ours, Report)
        self._deadline = time.monotonic() + LOADING
        self._orders: WorkerConfig | None = None
        self._loaded = False
        self._send(Job(camera, first_track, os.getpid()))

    @property
    def pid(self) -> int:
        return self._process.pid

    def fileno(self) -> int:
        return self._channel.fileno()

    def order(self, orders: WorkerConfig) -> None:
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
        # One that is only short of CPU would not be helped by having to load everything again.
        if now < self._deadline or (now < self._deadline + STARVED and self._is_runnable()):
            return reports
        return [Finished("the worker hangs", crashed=True)]

    def kill(self) -> None:
        """A worker holds nothing that needs saving. Call `reap` afterwards."""
        self._channel.close()
        self._process.kill()
        _killed.append(self._process)

    def _send(self, message: Job | WorkerConfig) -> None:
        with contextlib.suppress(ChannelClosed):  # `reports` will notice
            self._channel.send(message)

    def _is_runnable(self) -> bool:
        with contextlib.suppress(OSError):
            threads = Path(f"/proc/{self.pid}/task").glob("*/status")
            return any(b"State:\tR" in thread.read_bytes() for thread in threads)
        return False

    def _cause(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            code = self._process.wait(0.05)
            return f" of signal {-code}" if code < 0 else f" with exit code {code}"
        return ""
