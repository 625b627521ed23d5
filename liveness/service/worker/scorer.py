"""A camera's pipeline, kept in step with its calibration file."""

import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from liveness.capture.feed import CapturedFrame
from liveness.config.camera import CameraConfig, fingerprint
from liveness.errors import LivenessError
from liveness.model.drift import DriftWatch
from liveness.model.file import load_model
from liveness.pipeline import ModelFiles, Pipeline
from liveness.service.worker.messages import Setup
from liveness.verdict.sighting import Sighting

LOOK_EVERY = 0.25


def brightness(frame: CapturedFrame) -> float:
    return float(frame.image[::8, ::8].mean())


class Scorer:
    """Scores frames, and says in `setup` whether those scores may be trusted.

    It keeps scoring under a calibration that cannot be used, so that a new one can be recorded.
    """

    def __init__(self, camera: CameraConfig, first_track: int, loading: Callable[[], None]) -> None:
        self._camera, self._next_track, self._loading = camera, first_track, loading
        self._looked = time.monotonic()
        self.setup = Setup()
        self._load()
        if self._own and camera.model:
            load_model(Path(camera.model))  # fail now, not on the day the calibration is removed

    def follow_calibration(self) -> None:
        """Switch over if the file has appeared, changed or gone. Cheap enough for every frame."""
        if time.monotonic() - self._looked >= LOOK_EVERY:
            self._looked = time.monotonic()
            if fingerprint(self._camera.calibration) != self._fingerprint:
                self._loading()
                self._load()

    def see(self, frame: CapturedFrame, granted: str) -> Sighting:
        sighting = self._pipeline.see(frame.image, frame.captured)
        for face in sighting.faces:
            self._next_track = max(self._next_track, face.track + 1)
        size = frame.image.shape[1], frame.image.shape[0]
        if size != self.setup.size or granted != self.setup.granted:
            self.setup = self._checked(replace(self.setup, size=size, granted=granted))
        if self.setup.calibrated:
            self._drift.see(sighting)
            if self._drift.drifted != self.setup.drift:
                self.setup = replace(self.setup, drift=self._drift.drifted)
        return sighting

    def catch_up(self) -> None:
        self._pipeline.catch_up()

    def _load(self) -> None:
        self._fingerprint = fingerprint(self._camera.calibration)
        self._unreadable = None
        self._own = self._fingerprint is not None
        if self._own:
            try:
                self._use(self._camera.calibration)
                return
            except (LivenessError, OSError) as error:
                self._unreadable, self._own = str(error), False
        self._use(self._camera.model)

    def _use(self, model: str | None) -> None:
        files = ModelFiles.named(model, self._camera.detector, self._camera.second_opinion)
        self._pipeline = pipeline = Pipeline(files, first_track=self._next_track)
        self._drift = DriftWatch(pipeline.model)
        self.setup = self._checked(
            Setup(pipeline.kind, pipeline.description, model, self.setup.granted, self.setup.size)
        )

    def _checked(self, setup: Setup) -> Setup:
        setup = replace(setup, calibrated=False, drift=False, fault=None, advice="")
        if self._unreadable:
            advice = (
                f"{self._unreadable}; run `liveness calibrate --rollback`, calibrate again, or"
                f" remove {self._camera.calibration} to go without calibration"
            )
            return replace(setup, fault="calibration_unreadable", advice=advice)
        if not self._own and self._pipeline.model.binding is None:
            return setup
        if difference := self._difference(setup.size):
            advice = (
                f"{setup.model} was made for {difference}; restore that setting, run"
                " `liveness calibrate` again, or take the file away to go without calibration"
            )
            return replace(setup, fault="calibration_mismatch", advice=advice)
        return replace(setup, calibrated=True)

    def _difference(self, size: tuple[int, int] | None) -> str:
        bound = self._pipeline.model.binding
        if bound is None:
            return "no particular camera"
        made_for = f"{bound.width}x{bound.height}"
        pairs = {
            "camera": (bound.camera, self._camera.name),
            "size": (made_for, "{}x{}".format(*size) if size else made_for),
            "rotation": (bound.rotation, self._camera.rotation),
            "pipeline": (bound.pipeline, self._pipeline.kind),
        }
        return " and ".join(
            f"{k} {was}, not {now}" for k, (was, now) in pairs.items() if was != now
        )
