"""Everything that a decision goes out to: subscribers, the audit trail and the live view."""

import logging
import secrets
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from liveness.client.protocol import Verdict
from liveness.config.loading import Config
from liveness.service.audit import Audit
from liveness.service.camera_supervisor import CameraSupervisor
from liveness.service.control.client import Status
from liveness.service.publish.publisher import Publisher
from liveness.service.web.view import View
from liveness.service.worker.messages import FrameResult, PictureResult
from liveness.service.worker.pictures import Wanted
from liveness.verdict.policy import Decision

FIXED = ("publish", "group_access", "state_dir", "audit", "metrics", "pictures", "view")
"""The keys that only a restart changes."""

log = logging.getLogger(__name__)


class Outputs:
    """A context manager that binds every socket on entry, or raises LivenessError."""

    def __init__(self, config: Config, status: Callable[[], Status]) -> None:
        self._config, self._status = config, status
        self.run = secrets.token_hex(8)
        self._seq = 0
        self._latest: dict[str, tuple[Verdict, float]] = {}
        self._clock_offset = 0.0
        self._view: View | None = None
        self._audit: Audit | None = None
        self._metrics_port = 0

    def __enter__(self) -> Self:
        config, names = self._config, [camera.name for camera in self._config.camera]
        with ExitStack() as stack:
            self.publisher = stack.enter_context(
                Publisher(
                    config.publish, names, config.remote, config.pictures, bool(config.group_access)
                )
            )
            if config.view:
                self._view = stack.enter_context(View(config.view, names))
            if config.metrics:
                from liveness.service.web.metrics import serving_metrics

                serving = serving_metrics(config.metrics, self._status)
                self._metrics_port = stack.enter_context(serving)
            _make_state_folders(Path(config.state_dir))
            if config.audit.enabled:
                limit = int(config.audit.max_megabytes * 1e6)
                self._audit = Audit(Path(config.state_dir, "audit.jsonl"), limit)
                stack.callback(self._audit.close)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def announce(self) -> None:
        config = self._config
        log.info("publishing on %s", config.publish)
        if config.remote:
            log.info("publishing encrypted on %s", config.remote.endpoint)
        if self._view:
            log.info("live view at %s", self._view.url)
        if config.metrics:
            log.info("metrics at http://%s:%d/metrics", config.metrics.host, self._metrics_port)

    def reload(self, config: Config) -> list[str]:
        """Apply what can change, and return the keys that need a restart."""
        names = [camera.name for camera in config.camera]
        self.publisher.reload(config.remote, names)
        stuck = [key for key in FIXED if getattr(config, key) != getattr(self._config, key)]
        if self._view and names != [camera.name for camera in self._config.camera]:
            stuck.append("the live view's cameras")
        return stuck

    def wanted(self, camera: str) -> Wanted:
        wanted = self.publisher.wanted(camera)
        if self._view and self._view.wants_preview(camera):
            return Wanted(wanted.faces, wanted.frame, preview=True)
        return wanted

    def illustrate(self, camera: str, frame: PictureResult) -> None:
        """Send a frame's pictures, unless the camera's verdict is no longer on that frame."""
        verdict, captured = self._latest[camera]
        if captured == frame.captured:
            self.publisher.illustrate(verdict, captured, frame.pictures)
        if self._view and frame.pictures.preview:
            self._view.illustrate(camera, frame.captured, frame.pictures)

    def send(
        self, supervisor: CameraSupervisor, decision: Decision, seen: FrameResult | None = None
    ) -> None:
        # Held still between steps of the wall clock, so that a heartbeat keeps its exact expiry.
        # Read in this order, a pause between the two clocks can only shorten a verdict.
        wall, now = time.time(), time.monotonic()
        if abs(wall - now - self._clock_offset) > 0.001:
            self._clock_offset = wall - now
        self._seq += 1
        origin, calibrated = supervisor.camera.origin, supervisor.setup.calibrated
        verdict = decision.message(
            supervisor.name, self.run, self._seq, origin, calibrated, self._clock_offset
        )
        self.publisher.publish(verdict, decision.captured)
        self._latest[supervisor.name] = verdict, decision.captured
        sighting = seen.sighting if seen and seen.sighting.captured == decision.captured else None
        if self._view:
            self._view.show(verdict, sighting)
        if self._audit:
            self._audit.note(verdict, now)


def _make_state_folders(state: Path) -> None:
    """Made by the daemon's user, so that it can read what root's `calibrate` puts there."""
    try:
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        (state / "calibration").mkdir(exist_ok=True)
    except OSError as error:
        log.warning("%s cannot be made: %s", error.filename, error.strerror)
