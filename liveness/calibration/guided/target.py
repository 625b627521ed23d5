"""The camera that a calibration is for: a running daemon's, or one that a config describes."""

import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from liveness.calibration.store import Store
from liveness.config.loading import MODEL_FILES, SYSTEM_CONFIG, CameraConfig, load_config
from liveness.errors import LivenessError
from liveness.model.base import Binding, Model
from liveness.model.file import load_model, model_id
from liveness.pipeline import ModelFiles
from liveness.service.control.client import CameraStatus, Control, NoDaemon

_SWITCH_SECONDS = 20.0


@dataclass(frozen=True)
class Door:
    camera: CameraConfig
    store: Store
    daemon: Control | None = None

    @classmethod
    def find(
        cls, config: Path | None, name: str | None, out: Path | None, alone: bool, **overrides: Any
    ) -> "Door":
        """Ask the daemon, and else the config. With `alone`, only what is named is looked at.

        `overrides` are those of `load_config`.
        """
        source, connect = overrides.get("source"), overrides.get("publish")
        if not (config or source or alone) and os.access(SYSTEM_CONFIG, os.R_OK):
            config = SYSTEM_CONFIG
        settings = load_config(config, **overrides)
        if connect or not (source or alone):
            control = Control(settings.publish)
            try:
                status = control.status().camera(name)
            except NoDaemon:
                if connect:
                    raise
            else:
                if any(overrides.get(key) for key in MODEL_FILES):
                    raise LivenessError(
                        "the running daemon judges with its own files; change its config, or"
                        " leave out --model, --detector and --second-opinion"
                    )
                known = {camera.name: camera for camera in settings.camera if config}
                store = Store(out) if out else Store(Path(status.calibration), control.path)
                return cls(_described(status, known.get(status.name)), store, control)
        if name and not config:
            settings = load_config(None, name=name, **overrides)
        camera = settings.choose(name)
        return cls(camera, Store(out or Path(str(camera.calibration))))

    @property
    def followed(self) -> bool:
        """Whether a running daemon takes up what is written."""
        return self.daemon is not None and str(self.store.path) == self.camera.calibration

    def status(self) -> CameraStatus:
        assert self.daemon
        return self.daemon.status().camera(self.camera.name)

    def files(self, model: Path | str | None) -> ModelFiles:
        return ModelFiles.named(model, self.camera.detector, self.camera.second_opinion)

    def binding(self, size: tuple[int, int], pipeline: str) -> Binding:
        return Binding(self.camera.name, *size, self.camera.rotation, pipeline)

    def calibration(self) -> Model | None:
        """Return the stored calibration. Raises a LivenessError if it cannot be read."""
        model = load_model(self.store.path) if self.store.path.exists() else None
        return model if model and model.bound_to else None

    def await_switch(self) -> str:
        """Wait for the daemon to judge with what is stored, or without. Returns its advice."""
        deadline, path = time.monotonic() + _SWITCH_SECONDS, self.store.path
        wanted = model_id(path) if path.exists() else None
        while True:
            status = self.status()
            if (status.model_id if status.model == self.camera.calibration else None) == wanted:
                return status.problem
            if time.monotonic() > deadline:
                return status.problem or "it has not switched; see its log"
            time.sleep(0.05)


def _described(status: CameraStatus, configured: CameraConfig | None) -> CameraConfig:
    return replace(
        configured or CameraConfig(),
        name=status.name,
        rotation=status.rotation,
        model=status.base_model,
        detector=status.detector,
        second_opinion=status.second_opinion,
        calibration=status.calibration,
    )
