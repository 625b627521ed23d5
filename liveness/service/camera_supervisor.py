"""One camera as the supervisor sees it: a worker, a policy, and the verdict that they come to."""

import logging
import math
import time
from collections.abc import Iterator
from dataclasses import replace

from liveness.client.protocol import LIFETIME
from liveness.config.camera import CameraConfig, fingerprint
from liveness.service.backoff import Backoff
from liveness.service.control.client import CameraStatus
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
from liveness.verdict.policy import Decision, Policy

HEARTBEAT = 0.2

log = logging.getLogger(__name__)


class CameraSupervisor:
    """Keeps a worker running until it is `over`: its recording has ended or its files are bad."""

    def __init__(self, camera: CameraConfig, predecessor: "CameraSupervisor | None" = None) -> None:
        self.camera, self.name = camera, camera.name
        self.setup = Setup()
        self.due = 0.0
        """When the next verdict has to go out, frame or no frame."""
        self._calibrating = False
        self._behind = False
        """The worker has frames, but judges them too slowly: not the camera's fault."""
        self.loaded = self.over = False
        self.failure: str | None = None
        """Why the supervisor is `over`, unless its recording has simply ended."""
        self._files = _fingerprints(camera)
        # A reload keeps the evidence against faces. The old worker still numbers tracks meanwhile.
        self._policy: Policy = predecessor._policy if predecessor else Policy()
        self._next_track: int = predecessor._next_track + 100_000 if predecessor else 1
        self._backoff, self._restart_at = Backoff(longest=10.0), math.inf
        self._down: Down | None = Down("starting", "")
        self._decision = Decision("camera_down", "starting", time.monotonic())
        self._frames = self._outages = 0
        self._busy = 0.0
        self.worker: WorkerProcess | None = WorkerProcess(camera, self._next_track)

    def serves(self, camera: CameraConfig) -> bool:
        """Say whether a new supervisor for `camera` would be the same as this one."""
        return camera == self.camera and _fingerprints(camera) == self._files and not self.over

    def order(self, orders: WorkerConfig) -> None:
        if self.worker:
            self.worker.order(orders)

    def hold(self, calibrating: bool) -> None:
        if calibrating != self._calibrating:
            log.info("%s: calibration %s", self.name, "begins" if calibrating else "is over")
            self._calibrating, self.due = calibrating, 0.0

    def attend(self) -> Iterator[FrameResult | PictureResult]:
        """Take in the worker's reports, and yield the frames and pictures among them."""
        if self.worker is None and time.monotonic() >= self._restart_at:
            self._restart()
        for report in self.worker.reports() if self.worker else ():
            if isinstance(report, FrameResult):
                self._count(report)
                yield report
            elif isinstance(report, PictureResult):
                yield report
            elif isinstance(report, Alive):
                self._behind = False
            elif isinstance(report, Setup):
                self._adopt(report)
            elif isinstance(report, Down):
                self._go_down(report)
            elif isinstance(report, Finished):
                self._worker_finished(report)
                return

    def decide(self, seen: FrameResult | None) -> Decision:
        """Return the verdict to publish now."""
        now = time.monotonic()
        decision = self._policy.step(seen.sighting if seen else None, now)
        if seen:
            self._behind = decision.reason == "stale"
        veto = "calibrating" if self._calibrating else self.setup.fault
        if self._down:
            decision = Decision("camera_down", self._down.reason, now)
        elif decision.reason == "no_frames" and self._behind:
            decision = Decision("undecided", "stale", now)
        elif veto and decision.state != "camera_down":
            faces = tuple(replace(face, state="undecided", reason=veto) for face in decision.faces)
            decision = Decision("undecided", veto, decision.captured, faces)
        elif seen is None and self._decision.captured == decision.captured:
            decision = self._decision  # a veto that has just lifted still holds for its last frame
        if decision.state != self._decision.state:
            log.info("%s: %s (%s)", self.name, decision.state, decision.reason)
        self._decision, self.due = decision, min(now + HEARTBEAT, decision.captured + LIFETIME)
        return decision

    def stop(self) -> None:
        if self.worker:
            self.worker.kill()
        self.worker, self._restart_at = None, math.inf

    def status(self) -> CameraStatus:
        camera, setup, down, worker = self.camera, self.setup, self._down, self.worker
        return CameraStatus(
            name=self.name,
            source=camera.label,
            origin=camera.origin,
            state=self._decision.state,
            reason=self._decision.reason,
            problem=down.text if down else setup.advice,
            granted=setup.granted,
            size=setup.size,
            rotation=camera.rotation,
            pipeline=setup.pipeline,
            model=setup.model,
            base_model=camera.model,
            detector=camera.detector,
            second_opinion=camera.second_opinion,
            calibration=str(camera.calibration),
            calibrated=setup.calibrated,
            drift=setup.drift,
            frames=self._frames,
            busy_seconds=self._busy,
            outages=self._outages,
            worker=worker.pid if worker else None,
        )

    def _restart(self) -> None:
        self._restart_at = time.monotonic() + self._backoff.pause()
        try:
            self.worker = WorkerProcess(self.camera, self._next_track)
        except OSError as error:
            self._go_down(Down("restarting", f"no worker can be started: {error.strerror}"))

    def _count(self, seen: FrameResult) -> None:
        if self._down and self._down.text:
            log.info("%s: frames are coming again", self.name)
        self._down = None
        self._frames += 1
        self._busy += seen.seconds
        self._backoff.reset()
        for face in seen.sighting.faces:
            self._next_track = max(self._next_track, face.track + 1)

    def _adopt(self, setup: Setup) -> None:
        old, self.setup, self.loaded = self.setup, setup, True
        if (setup.description, setup.model) != (old.description, old.model):
            log.info("%s: %s", self.name, setup.description)
        if setup.size and (setup.size, setup.granted) != (old.size, old.granted):
            source, granted = self.camera.label, setup.granted
            log.info("%s: %s gives %s; judging %dx%d", self.name, source, granted, *setup.size)
        if setup.advice and setup.advice != old.advice:
            log.error("%s: %s: %s", self.name, setup.fault, setup.advice)
        if setup.calibrated and not old.calibrated:
            log.info("%s: calibrated by %s", self.name, setup.model)
        if setup.drift and not old.drift:
            log.warning("%s: the picture has drifted; run `liveness calibrate` again", self.name)

    def _worker_finished(self, report: Finished) -> None:
        error = report.error
        damaged_recording = self.camera.origin != "camera" and not report.crashed
        if error is None or not self.loaded or damaged_recording:
            self._end(error)
        else:
            self.stop()
            self._go_down(Down("restarting", error))
            self._restart_at = time.monotonic() + self._backoff.pause()

    def _go_down(self, down: Down) -> None:
        if down != self._down:
            log.warning("%s: %s; trying again", self.name, down.text)
        self._outages += self._down is None
        self._down, self.due = down, 0.0

    def _end(self, failure: str | None) -> None:
        self.stop()
        self.over, self.failure = True, failure
        self._down, self.due = Down("unusable" if failure else "ended", failure or ""), 0.0


def _fingerprints(camera: CameraConfig) -> list[object]:
    return [fingerprint(file) for file in (camera.model, camera.detector, camera.second_opinion)]
