"""Everything that verdicts and visits go out to: subscribers, the trail, HTTP and MQTT."""

import logging
import secrets
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Self

from liveness.client.protocol import Verdict
from liveness.config.loading import Config
from liveness.service.audit.recorder import Recorder
from liveness.service.camera_supervisor import CameraSupervisor
from liveness.service.control.client import Status
from liveness.service.publish.publisher import Publisher
from liveness.service.web.servers import WebServers
from liveness.service.worker.messages import FrameResult, PictureResult
from liveness.service.worker.pictures import Wanted
from liveness.verdict.policy import Decision

RELOADED = ("camera", "remote")
"""The keys that a reload changes. The rest need a restart."""

log = logging.getLogger(__name__)


class Outputs:
    """A context manager that binds every socket on entry, or raises LivenessError."""

    def __init__(self, config: Config, status: Callable[[], Status]) -> None:
        self._config, self._status = config, status
        self.run = secrets.token_hex(8)
        self._seq = 0
        self._latest: dict[str, tuple[Verdict, float]] = {}
        self._clock_offset = 0.0

    def __enter__(self) -> Self:
        config, names = self._config, [camera.name for camera in self._config.camera]
        state = Path(config.state_dir)
        with ExitStack() as stack:
            self.publisher = stack.enter_context(
                Publisher(
                    config.publish, names, config.remote, config.pictures, bool(config.group_access)
                )
            )
            _make_state_folders(state)
            self.audit = Recorder(state, config.audit)
            stack.callback(self.audit.close)
            self._web = stack.enter_context(WebServers(config, self._status))
            if config.mqtt:
                from liveness.mqtt.runner import serving

                snapshots = self.audit.snapshots.read if config.audit.snapshots else None
                stack.enter_context(serving(config.mqtt, config.publish, state, snapshots))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def problems(self) -> list[str]:
        return [*self.publisher.problems, *self.audit.problems]

    def announce(self) -> None:
        config = self._config
        self._web.announce()
        if config.remote:
            log.info("publishing encrypted on %s", config.remote.endpoint)
        log.info("publishing on %s", config.publish)

    def maintain(self) -> None:
        self.publisher.maintain()
        self.audit.maintain()

    def reload(self, config: Config) -> list[str]:
        """Apply what can change, and return the keys that need a restart."""
        names = [camera.name for camera in config.camera]
        self.publisher.reload(config.remote, names)
        self._web.set_cameras(names)
        fixed = (key for key in Config.__struct_fields__ if key not in RELOADED)
        return [key for key in fixed if getattr(config, key) != getattr(self._config, key)]

    def wanted(self, camera: str) -> Wanted:
        wanted, latest = self.publisher.wanted(camera), self._latest.get(camera)
        if self._web.wants_preview(camera) or (latest and self.audit.snapshots.wants(latest[0])):
            return Wanted(wanted.faces, wanted.frame, preview=True)
        return wanted

    def illustrate(self, camera: str, frame: PictureResult) -> None:
        """Send a frame's pictures, unless the camera's verdict is no longer on that frame."""
        verdict, captured = self._latest[camera]
        if captured == frame.captured:
            self.publisher.illustrate(verdict, captured, frame.pictures)
            if frame.pictures.preview:
                self.audit.snapshots.offer(verdict, frame.pictures.preview)
        self._web.illustrate(camera, frame.captured, frame.pictures)

    def send(
        self, supervisor: CameraSupervisor, decision: Decision, result: FrameResult | None = None
    ) -> None:
        # Held still between steps of the wall clock, so that a heartbeat keeps its exact expiry.
        # Read in this order, a pause between the two clocks can only shorten a verdict.
        wall, now = time.time(), time.monotonic()
        if abs(wall - now - self._clock_offset) > 0.001:
            self._clock_offset = wall - now
        self._send_visits(supervisor)
        self._seq += 1
        name, origin, setup = supervisor.name, supervisor.camera.origin, supervisor.setup
        verdict = decision.message(
            name, self.run, self._seq, origin, setup.calibrated, self._clock_offset
        )
        if setup.drift:
            verdict = replace(verdict, drift=True)
        self.publisher.publish(verdict, decision.captured)
        self._latest[name] = verdict, decision.captured
        current = result and result.sighting.captured == decision.captured
        self._web.show(verdict, result.sighting if result and current else None)
        self.audit.note(verdict, setup.model_id)
        for record in supervisor.memory.events.take():
            self.audit.write(record)

    def _send_visits(self, supervisor: CameraSupervisor) -> None:
        for finished in supervisor.memory.rules.finished_visits():
            origin, model_id = supervisor.camera.origin, supervisor.setup.model_id
            visit = finished.message(supervisor.name, origin, model_id, self._clock_offset)
            self.audit.add_visit(visit)  # first, so that its snapshot is there for those who hear
            self.publisher.publish_visit(visit)
            self._web.add_visit(visit)


def _make_state_folders(state: Path) -> None:
    """Made by the daemon's user, so that it can read what root's `calibrate` puts there."""
    try:
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        (state / "calibration").mkdir(exist_ok=True)
    except OSError as error:
        log.warning("%s cannot be made: %s", error.filename, error.strerror)
