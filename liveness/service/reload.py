"""A new config on trial. The old one serves until the new workers have shown that they work."""

import math
import time
from collections.abc import Callable

from liveness.config.camera import CameraConfig
from liveness.config.loading import Config
from liveness.errors import LivenessError
from liveness.service.camera_supervisor import CameraSupervisor
from liveness.service.worker.messages import WorkerConfig
from liveness.service.worker.pictures import Wanted

FIRST_FRAME = 15.0
"""Seconds that a calibrated camera has to show the size of its picture."""


class Reload:
    """Call `begin`, then `advance` until it is true. After an error, call `abandon`."""

    def __init__(self, running: list[CameraSupervisor]) -> None:
        self._running = {supervisor.name: supervisor for supervisor in running}
        self.supervisors: list[CameraSupervisor] = []
        """One for each camera of the new config."""
        self.fresh: list[CameraSupervisor] = []
        """Those of them that are on trial."""
        self._paused: list[CameraSupervisor] = []
        self._deadline = math.inf

    @property
    def outgoing(self) -> list[CameraSupervisor]:
        return [old for old in self._running.values() if old not in self.supervisors]

    def begin(self, config: Config, start: Callable[[CameraConfig], CameraSupervisor]) -> None:
        self.config = config
        for camera in config.camera:
            supervisor = self._running.get(camera.name)
            if supervisor is None or not supervisor.serves(camera):
                self.fresh.append(supervisor := start(camera))
            self.supervisors.append(supervisor)

    def advance(self) -> bool:
        """Say whether the new config has passed. Raises LivenessError if it has failed."""
        for supervisor in self.fresh:
            list(supervisor.attend())
            self._check(supervisor)
        if not all(supervisor.loaded for supervisor in self.fresh):
            return False
        self._deadline = min(self._deadline, time.monotonic() + FIRST_FRAME)
        for supervisor in self._unproven():
            self._free_camera(supervisor.camera)
            supervisor.configure(WorkerConfig(Wanted(), vectors=False, face=False))
        return not self._unproven() or time.monotonic() > self._deadline

    def abandon(self) -> None:
        for supervisor in self.fresh:
            supervisor.stop()
        for supervisor in self._paused:
            supervisor.resume()

    def notes(self) -> list[str]:
        """Return what the operator should know of a reload that has passed."""
        notes = [
            f"{new.name} gives no picture, so its calibration could not be checked"
            for new in self._unproven()
        ]
        for new in self.fresh:
            if new.setup.fault:
                notes.append(f"{new.name} says {new.setup.fault}")
            elif not new.setup.calibrated:
                notes += [
                    f"{new.name} does not have the calibration of {old.name}"
                    for old in self.outgoing
                    if old.setup.calibrated
                    and old.name != new.name
                    and old.camera.source == new.camera.source
                ]
        return notes

    def _check(self, new: CameraSupervisor) -> None:
        if new.failure:
            raise LivenessError(new.failure)
        # A door that is shut already may be changed, and a camera may be added before the network.
        old = self._running.get(new.name)
        if new.setup.fault not in (None, old.setup.fault if old else "network_missing"):
            raise LivenessError(
                f"{new.name} would stay shut with {new.setup.fault}: {new.setup.advice}"
            )

    def _unproven(self) -> list[CameraSupervisor]:
        """A calibration is for one size of picture, which only a frame can tell."""
        return [new for new in self.fresh if new.setup.calibrated and not new.setup.size]

    def _free_camera(self, camera: CameraConfig) -> None:
        """A device, and many a stream, serves only one reader."""
        for old in self.outgoing:
            shared = camera.origin == "camera" and old.camera.label == camera.label
            if shared and old not in self._paused:
                old.pause()
                self._paused.append(old)
