"""What happens to a camera, told in the log and kept for the audit trail."""

import contextlib
import logging
import os
import time
from pathlib import Path

from liveness.config.camera import CameraConfig, fingerprint
from liveness.config.loading import file_name
from liveness.service.audit.records import EventKind, EventRecord, moment
from liveness.service.worker.messages import Setup
from liveness.verdict.policy import Decision

SHORTEST_OUTAGE = 1.0
"""Seconds. A shorter gap is not recorded, so that a poor link cannot flood the trail."""

log = logging.getLogger(__name__)


class CameraEvents:
    """Lasts as long as its camera's name is in use, so that it can tell what a reload changed."""

    def __init__(self, name: str, state: Path) -> None:
        self._name = name
        self._mark = state / "calibrated" / f"{file_name(name)}.mark"
        """Exists while a calibration is expected, so that one deleted between runs is missed."""
        self._setup = Setup()
        self._state = "camera_down"
        self._out_since: float | None = None
        self._outage = ""
        """The reason of the outage in progress, once that has been recorded."""
        self._records: list[EventRecord] = []
        self.warning = ""
        """Set while a calibration that was in use is missing."""

    def take(self) -> list[EventRecord]:
        """Return the records that have come up since the last call."""
        records, self._records = self._records, []
        return records

    def note_decision(self, decision: Decision, detail: str, now: float) -> None:
        state, reason = decision.state, decision.reason
        if state != self._state:
            log.info("%s: %s (%s)", self._name, state, reason)
            self._state = state
        if reason in ("starting", "ended"):
            return
        if state == "camera_down" or reason == "stale":
            self._out_since = now if self._out_since is None else self._out_since
            seconds = now - self._out_since
            if not self._outage and seconds >= SHORTEST_OUTAGE:
                self._outage, began = reason, moment(time.time() - seconds)
                if state != "camera_down":
                    log.warning("%s: %s", self._name, detail)
                self._records.append(
                    EventRecord(
                        time=began, kind="outage", camera=self._name, reason=reason, detail=detail
                    )
                )
        elif self._out_since is not None:
            if self._outage:
                self._record("recovery", self._outage, duration=round(now - self._out_since, 3))
            self._out_since, self._outage = None, ""

    def note_calibrating(self, calibrating: bool) -> None:
        log.info("%s: calibration %s", self._name, "begins" if calibrating else "is over")
        self._record("calibration", "began" if calibrating else "ended")

    def note_setup(self, camera: CameraConfig, setup: Setup) -> None:
        old, self._setup, name = self._setup, setup, self._name
        changed = (setup.model, setup.model_id) != (old.model, old.model_id)
        if changed or setup.description != old.description:
            log.info("%s: %s", name, setup.description)
            self._record("model", "loaded", setup.description)
        if setup.size and (setup.size, setup.granted) != (old.size, old.granted):
            log.info(
                "%s: %s gives %s; judging %dx%d", name, camera.label, setup.granted, *setup.size
            )
        if setup.fault and (setup.fault, setup.advice) != (old.fault, old.advice):
            log.error("%s: %s: %s", name, setup.fault, setup.advice)
            self._record("fault", setup.fault, setup.advice)
        elif old.fault and not setup.fault:
            log.info("%s: %s is over", name, old.fault)
            self._record("fault", "cleared", old.fault)
        if setup.calibrated and (changed or not old.calibrated):
            log.info("%s: calibrated by %s", name, setup.model)
            self._record("calibration", "applied", str(setup.model))
        if setup.drift and not old.drift:
            log.warning("%s: the picture has drifted; run `liveness calibrate` again", name)
            self._record("calibration", "drifted")
        self._follow_calibration(camera, setup, had=old.model == camera.calibration)

    def forget_calibration(self) -> bool:
        """Stop expecting a calibration that has gone. Returns whether one had."""
        warned, self.warning = bool(self.warning), ""
        if warned:
            with contextlib.suppress(OSError):
                self._mark.unlink()
        return warned

    def _follow_calibration(self, camera: CameraConfig, setup: Setup, had: bool) -> None:
        if setup.model == camera.calibration:
            self.warning = ""
            with contextlib.suppress(OSError):  # `had` still covers this run
                self._mark.parent.mkdir(exist_ok=True)
                self._mark.touch()
        elif fingerprint(camera.calibration) is not None:  # it is there, but cannot be read
            self.warning = ""
        elif not self.warning and (had or os.path.exists(self._mark)):  # noqa: PTH110 - never raises
            self.warning = (
                f"its calibration {camera.calibration} has gone, so it is judged by"
                f" {setup.model or 'the shipped model'}; restore the file or calibrate again, or"
                " run `liveness service reload` to go on without it"
            )
            log.warning("%s: %s", self._name, self.warning)
            self._record("calibration", "missing", self.warning)

    def _record(
        self, kind: EventKind, reason: str, detail: str = "", duration: float | None = None
    ) -> None:
        self._records.append(
            EventRecord(
                kind=kind,
                camera=self._name,
                reason=reason,
                detail=detail,
                duration=duration,
                model_id=self._setup.model_id or None,
            )
        )
