"""One camera as the supervisor sees it: a worker that is kept running, and its verdicts."""

import functools
import hashlib
import logging
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from liveness.client.protocol import LIFETIME
from liveness.config.camera import CameraConfig, fingerprint
from liveness.config.loading import MODEL_FILES, file_keys
from liveness.service.backoff import Backoff
from liveness.service.camera_events import CameraEvents
from liveness.service.control.client import CameraStatus
from liveness.service.tracks import TrackNumbers
from liveness.service.worker.messages import (
    Alive,
    Down,
    Finished,
    FrameResult,
    PictureResult,
    Setup,
    WorkerConfig,
)
from liveness.service.worker.process import WorkerProcess
from liveness.verdict.camera import CameraDecision, CameraRules

HEARTBEAT = 0.2
OVERLOADED = "frames are judged too late; the computer is overloaded, or the picture is too large"
_MAX_HASHED = 32 << 20
"""Bytes. A larger file would hold the verdicts up, so any write to it counts as a change."""

log = logging.getLogger(__name__)


@dataclass
class CameraMemory:
    """What belongs to a camera's name for a whole run, through new workers and reloads."""

    events: CameraEvents
    rules: CameraRules = field(default_factory=CameraRules)
    tracks: TrackNumbers = field(default_factory=TrackNumbers)
    frames: int = 0
    busy_seconds: float = 0.0
    outages: int = 0


class CameraSupervisor:
    """Keeps a worker running until it is `over`: its recording has ended or its files are bad.

    Until `take_over` it is on trial, and leaves `memory` to the supervisor that is in charge.
    """

    def __init__(self, camera: CameraConfig, memory: CameraMemory) -> None:
        self.camera, self.name, self.memory = camera, camera.name, memory
        self.setup = Setup()
        self.due = 0.0
        """When the next verdict has to go out, frame or no frame."""
        self.loaded = self.over = False
        self.failure: str | None = None
        """Why the supervisor is `over`, unless its recording has simply ended."""
        self._in_charge = self._calibrating = False
        self._backoff, self._restart_at = Backoff(longest=10.0), math.inf
        self._down: Down | None = Down("starting", "")
        self._decision = CameraDecision("camera_down", "starting", time.monotonic())
        self.worker: WorkerProcess | None = None
        self._start_worker()

    def take_over(self, camera: CameraConfig) -> None:
        """Begin, or go on, to give the verdicts of a camera that this supervisor `serves`."""
        self.camera = camera
        self.memory.rules.challenge = camera.challenge
        if self.loaded and not self._in_charge:
            self._announce_setup()
        self._in_charge = True

    def serves(self, camera: CameraConfig) -> bool:
        """Say whether a new worker for `camera` would do just what this one does."""
        # After a refused login the worker waits for minutes. A reload says: try again now.
        stuck = self._down is not None and self._down.reason in ("login_refused", "unusable")
        same = _for_worker(camera) == _for_worker(self.camera)
        return same and _contents(camera) == self._files and not stuck

    def configure(self, config: WorkerConfig) -> None:
        if self.worker:
            self.worker.configure(config)

    def hold(self, calibrating: bool) -> None:
        if calibrating != self._calibrating:
            self.memory.events.note_calibrating(calibrating)
            self._calibrating, self.due = calibrating, 0.0

    def attend(self) -> Iterator[FrameResult | PictureResult]:
        """Take in the worker's reports, and yield the frames and pictures among them."""
        if self.worker is None and time.monotonic() >= self._restart_at:
            self._restart()
        for report in self.worker.reports() if self.worker else ():
            if isinstance(report, FrameResult) and self._in_charge:
                self._count(report)
                yield self.memory.tracks.of_frame(report)
            elif isinstance(report, PictureResult) and self._in_charge:
                yield self.memory.tracks.of_pictures(report)
            elif isinstance(report, Setup):
                self.setup, self.loaded, self._worker_loaded = report, True, True
                if self._in_charge:
                    self._announce_setup()
            elif isinstance(report, Alive) and report.behind and self._in_charge:
                self._come_up()
            elif isinstance(report, Down):
                self._go_down(report)
            elif isinstance(report, Finished):
                self._worker_finished(report)
                return

    def decide(self, result: FrameResult | None) -> CameraDecision:
        """Return the verdict to publish now."""
        rules, now = self.memory.rules, time.monotonic()
        if result is None and not self._down:
            if self.worker and self.worker.is_busy():
                rules.note_behind()
            else:
                rules.note_idle()
        self._decision = decision = rules.step(
            result.sighting if result else None,
            now,
            down=self._down.reason if self._down else None,
            fault=self.setup.fault,
            calibrating=self._calibrating,
        )
        if self.over:
            rules.end_visit()
        self.memory.events.note_decision(decision, self._problem(), now)
        self.due = min(now + HEARTBEAT, decision.captured + LIFETIME)
        return decision

    def farewell(self, reason: str) -> CameraDecision:
        """End the visit in progress, and return this supervisor's last verdict."""
        self.memory.rules.end_visit()
        return self.memory.rules.step(None, time.monotonic(), down=reason)

    def pause(self) -> None:
        """Let go of the camera, so that a supervisor on trial can have it."""
        self.stop()
        self._down, self.due = Down("restarting", ""), 0.0

    def resume(self) -> None:
        self._restart_at = 0.0

    def stop(self) -> None:
        if self.worker:
            self.worker.kill()
        self.worker, self._restart_at = None, math.inf

    def status(self) -> CameraStatus:
        """Only reads, so any thread may ask."""
        camera, setup, memory, worker = self.camera, self.setup, self.memory, self.worker
        decision = self._decision
        return CameraStatus(
            name=self.name,
            source=camera.label,
            origin=camera.origin,
            state=decision.state,
            reason=decision.reason,
            problem=self._problem(),
            warning=memory.events.warning,
            granted=setup.granted,
            size=setup.size,
            rotation=camera.rotation,
            pipeline=setup.pipeline,
            model=setup.model,
            model_id=setup.model_id,
            base_model=camera.model,
            detector=camera.detector,
            second_opinion=camera.second_opinion,
            calibration=str(camera.calibration),
            calibrated=setup.calibrated,
            drift=setup.drift,
            frames=memory.frames,
            busy_seconds=memory.busy_seconds,
            outages=memory.outages,
            worker=worker.pid if worker else None,
        )

    def _problem(self) -> str:
        if down := self._down:
            return down.text
        return self.setup.advice or (OVERLOADED if self._decision.reason == "stale" else "")

    def _announce_setup(self) -> None:
        self.memory.tracks.restart()
        self.memory.events.note_setup(self.camera, self.setup)

    def _start_worker(self) -> None:
        self._files, self._worker_loaded = _contents(self.camera), False
        self.worker = WorkerProcess(self.camera)

    def _restart(self) -> None:
        self._restart_at = time.monotonic() + self._backoff.pause()
        try:
            self._start_worker()
        except OSError as error:
            self._go_down(Down("restarting", f"no worker can be started: {error.strerror}"))

    def _come_up(self) -> None:
        if self._down and self._down.text:
            log.info("%s: frames are coming again", self.name)
        self._down = None

    def _count(self, result: FrameResult) -> None:
        self._come_up()
        self.memory.frames += 1
        self.memory.busy_seconds += result.seconds
        self._backoff.reset()

    def _worker_finished(self, report: Finished) -> None:
        error = report.error
        if error is None or not self.loaded or self._is_damaged_recording(report):
            self._end(error)
        else:
            self.stop()
            self._go_down(Down("restarting", error))
            self._restart_at = time.monotonic() + self._backoff.pause()

    def _is_damaged_recording(self, report: Finished) -> bool:
        """It would fail at the same frame again, while a damaged model may yet be restored."""
        models_are_good = self._worker_loaded and _contents(self.camera) == self._files
        return self.camera.origin != "camera" and not report.crashed and models_are_good

    def _go_down(self, down: Down) -> None:
        if down != self._down:
            log.warning("%s: %s; trying again", self.name, down.text)
        self.memory.outages += self._down is None
        self._down, self.due = down, 0.0

    def _end(self, failure: str | None) -> None:
        self.stop()
        self.over, self.failure = True, failure
        self._down, self.due = Down("unusable" if failure else "ended", failure or ""), 0.0


def _for_worker(camera: CameraConfig) -> CameraConfig:
    """Leave out what makes no difference to a worker: 0 and "/dev/video0" are one source."""
    source = camera.label if camera.kind == "device" else camera.source
    challenge = "always" if camera.challenge == "always" else "off"
    return replace(camera, challenge=challenge, source=source)


def _contents(camera: CameraConfig) -> list[object]:
    """Return something that changes with what a camera's files hold, but not with a new copy."""
    paths = (getattr(camera, key) for key in (*MODEL_FILES, *file_keys(camera)))
    return [_digest(path, fingerprint(path)) for path in paths if path]


@functools.lru_cache(maxsize=128)
def _digest(name: str, version: tuple[int, ...] | None) -> object:
    path = Path(name)
    try:
        if path.is_file() and path.stat().st_size <= _MAX_HASHED:
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        pass
    return version
