"""The supervisor's hold on one worker process."""

import contextlib
import os
import subprocess
import time
from pathlib import Path

from liveness.config.camera import CameraConfig
from liveness.config.source import MAX_FRAME_PIXELS
from liveness.service.channel import Channel, ChannelClosed
from liveness.service.child import start_child
from liveness.service.worker.messages import Alive, Finished, FrameResult, Job, Report, WorkerConfig

SILENCE = 3.0
"""Seconds without a word after which a worker counts as hung."""
LOADING = STARVED = 60.0
_BETWEEN_FRAMES = 0.2
"""Seconds that a worker waits for a frame before it says that none has come."""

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

    def __init__(self, camera: CameraConfig) -> None:
        self._process, ours = start_child("liveness.service.worker.loop", _ENVIRONMENT)
        ours.setblocking(False)
        self._channel: Channel[Report] = Channel(ours, Report)
        self._deadline = time.monotonic() + LOADING
        self._config: WorkerConfig | None = None
        self._loaded = self._idle = self._behind = False
        self._last_frame = 0.0
        self._send(Job(camera=camera, supervisor=os.getpid()))

    @property
    def pid(self) -> int:
        return self._process.pid

    def fileno(self) -> int:
        return self._channel.fileno()

    def configure(self, config: WorkerConfig) -> None:
        if self._loaded and config != self._config:
            if self._config is None:
                self._deadline = time.monotonic() + SILENCE
            self._config = config
            self._send(config)

    def reports(self) -> list[Report]:
        try:
            self._channel.flush()
            reports = self._channel.receive()
        except ChannelClosed:
            return [Finished(f"the worker has died{self._cause()}", crashed=True)]
        now = time.monotonic()
        if reports:
            last, self._loaded = reports[-1], True
            self._idle = isinstance(last, Alive) and not last.loading
            self._behind = isinstance(last, Alive) and last.behind
            if any(isinstance(report, FrameResult) for report in reports):
                self._last_frame = now
            patient = self._config is None or (isinstance(last, Alive) and last.loading)
            self._deadline = now + (LOADING if patient else SILENCE)
        # One that is only short of CPU would not be helped by having to load everything again.
        if now < self._deadline or (now < self._deadline + STARVED and self._runnable()):
            return reports
        return [Finished("the worker hangs", crashed=True)]

    def is_busy(self) -> bool:
        """Say whether the next frame is held up by this computer, and not by the camera."""
        if self._behind or time.monotonic() - self._last_frame < _BETWEEN_FRAMES:
            return True
        # An idle main thread wakes only to say so. The threads that read and decode count always.
        return bool(self._runnable() - ({self.pid} if self._idle else set()))

    def kill(self) -> None:
        """A worker holds nothing that needs saving. Call `reap` afterwards."""
        self._channel.close()
        self._process.kill()
        _killed.append(self._process)

    def _send(self, message: Job | WorkerConfig) -> None:
        with contextlib.suppress(ChannelClosed):  # `reports` will notice
            self._channel.send(message)

    def _runnable(self) -> set[int]:
        """Return the threads that are running or waiting for a CPU."""
        with contextlib.suppress(OSError):
            threads = Path(f"/proc/{self.pid}/task").glob("*/status")
            return {int(t.parent.name) for t in threads if b"State:\tR" in t.read_bytes()}
        return set()

    def _cause(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            code = self._process.wait(0.05)
            return f" of signal {-code}" if code < 0 else f" with exit code {code}"
        return ""
