"""A camera's pipeline, kept in step with its calibration file and the stored network."""

import ctypes
import sys
import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from liveness.capture.feed import CapturedFrame
from liveness.config.camera import CameraConfig, fingerprint
from liveness.errors import LivenessError
from liveness.model import network_store
from liveness.model.drift import DriftWatch
from liveness.model.embedder import Embed, load_embedder
from liveness.model.file import load_model
from liveness.pipeline import ModelFiles, Pipeline
from liveness.service.worker.messages import Setup
from liveness.verdict.sighting import Sighting

LOOK_EVERY = 0.25


def brightness(frame: CapturedFrame) -> float:
    return float(frame.image[::8, ::8].mean())


def _network_files() -> list[tuple[int, ...] | None]:
    return [fingerprint(str(path)) for path in network_store.places()]


class Scorer:
    """Scores frames, and says in `setup` whether those scores may be trusted.

    It keeps scoring under a calibration that cannot be used, so that a new one can be recorded.
    """

    def __init__(self, camera: CameraConfig, loading: Callable[[], None]) -> None:
        self._camera, self._loading = camera, loading
        self._looked = time.monotonic()
        self.setup = Setup()
        self._load_network()
        self._load()
        if self._own and camera.model:
            load_model(Path(camera.model))  # fail now, not on the day the calibration is removed

    def follow_calibration(self) -> None:
        """Switch over if a file has appeared, changed or gone. Cheap enough for every frame."""
        if time.monotonic() - self._looked >= LOOK_EVERY:
            self._looked = time.monotonic()
            if fingerprint(self._camera.calibration) != self._fingerprint:
                self._loading()
                self._load()
            if self._embed is None and _network_files() != self._network_files:
                self._loading()
                self._load_network()
                self._load()

    def see(self, frame: CapturedFrame, granted: str, calibrating: bool = False) -> Sighting:
        self._pipeline.scoring.eager = calibrating
        whole = frame.image if frame.whole is None else frame.whole
        sighting = self._pipeline.see(whole, frame.captured)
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

    def _load_network(self) -> None:
        self._network_files = _network_files()
        self._embed: Embed | None = None
        try:
            self._embed = load_embedder(fetch=False)
        except network_store.NetworkMissingError as error:
            self._without_network = str(error)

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
        camera = self._camera
        self._pipeline = pipeline = Pipeline(
            ModelFiles.named(model, camera.detector, camera.second_opinion),
            background=True,
            embed=self._embed,
            region=camera.region,
            ignore=camera.ignore,
        )
        pipeline.always_challenges = camera.challenge == "always"
        if sys.platform == "linux":  # give back the 25 MB that loading has left free
            ctypes.CDLL(None).malloc_trim(0)
        self._drift = DriftWatch(pipeline.model)
        known = Setup(
            pipeline.kind, pipeline.description, model, self.setup.granted, self.setup.size
        )
        self.setup = self._checked(replace(known, model_id=pipeline.model_id))

    def _checked(self, setup: Setup) -> Setup:
        setup = replace(setup, calibrated=False, drift=False, fault=None, advice="")
        if self._embed is None:
            return replace(setup, fault="network_missing", advice=self._without_network)
        if self._unreadable:
            advice = (
                f"{self._unreadable}; run `liveness calibrate --rollback`, calibrate again, or"
                f" remove {self._camera.calibration} to go without calibration"
            )
            return replace(setup, fault="calibration_unreadable", advice=advice)
        if not self._own and self._pipeline.model.bound_to is None:
            return setup
        if difference := self._difference(setup.size):
            advice = (
                f"{setup.model} was made for {difference}; restore that setting, run"
                " `liveness calibrate` again, or take the file away to go without calibration"
            )
            return replace(setup, fault="calibration_mismatch", advice=advice)
        return replace(setup, calibrated=self._pipeline.model.binding is not None)

    def _difference(self, size: tuple[int, int] | None) -> str:
        bound = self._pipeline.model.bound_to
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
