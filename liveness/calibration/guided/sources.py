"""Live sightings for the guided takes: from the daemon, or from a camera that is opened here."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol

import numpy as np

from liveness.calibration.guided.target import Door
from liveness.capture.camera import Camera
from liveness.errors import LivenessError
from liveness.model.base import Binding, Model
from liveness.model.file import load_model, shipped_model_path
from liveness.model.svm import SvmClassifier
from liveness.pipeline import Pipeline
from liveness.service.control.client import Recording
from liveness.service.worker.messages import FrameResult
from liveness.service.worker.pictures import any_face
from liveness.verdict.sighting import Sighting

_SILENCE = 10.0


class Source(Protocol):
    model: Model
    """The one whose projection makes the vectors."""
    binding: Binding

    def take(self) -> Iterator[FrameResult]:
        """Yield frames from now on. After a LivenessError, the next call connects afresh."""

    def close(self) -> None: ...


class DaemonSource:
    """Holds the door at `calibrating` from the start until it is closed."""

    def __init__(self, door: Door, faces: bool) -> None:
        self._door, self._faces = door, faces
        self._stack = ExitStack()
        self._recording: Recording | None = None
        next(self._frames())  # the size is known only after a frame
        status = door.status()
        assert status.size
        self.binding = door.binding(status.size, status.pipeline)
        self.model = load_model(Path(status.model) if status.model else shipped_model_path())

    def take(self) -> Iterator[FrameResult]:
        for seen in self._frames():
            self._check_model(seen.sighting)
            yield seen

    def close(self) -> None:
        self._recording = None
        self._stack.close()

    def _frames(self) -> Iterator[FrameResult]:
        assert self._door.daemon
        try:
            if self._recording is None:
                asked = self._door.daemon.record(self._door.camera.name, self._faces)
                self._recording = self._stack.enter_context(asked)
            yield from self._recording.take()
        except LivenessError:
            self.close()
            raise

    def _check_model(self, sighting: Sighting) -> None:
        """After an upgrade, a daemon that was not restarted has another model than the file."""
        classifier, fusion = self.model.classifier, self.model.fusion
        if sighting.faces and isinstance(classifier, SvmClassifier):
            face = sighting.faces[0]
            vector = np.frombuffer(face.vector, np.float32)
            score = face.score - (fusion.weight * face.opinion if fusion else 0)
            if face.vector and (
                vector.shape != classifier.anchors.vectors.shape[1:]
                or abs(float(classifier.ensemble(vector)) - score) > 0.01
            ):
                raise LivenessError(
                    "The daemon's model is not the one on disk. Restart the daemon and begin again."
                )


class OwnSource:
    def __init__(self, door: Door, pipeline: Pipeline, faces: bool) -> None:
        self._config, self._pipeline, self._faces = door.camera, pipeline, faces
        self._stack = ExitStack()
        self._camera: Camera | None = None
        self._size: tuple[int, int] | None = None
        next(self.take())
        assert self._size
        self.model, self.binding = pipeline.model, door.binding(self._size, pipeline.kind)

    def take(self) -> Iterator[FrameResult]:
        try:
            self._camera = self._camera or self._stack.enter_context(Camera(self._config))
            yield from self._judged(self._camera)
        except (LivenessError, EOFError) as error:
            self.close()
            raise LivenessError(str(error) or "the recording has ended") from error

    def close(self) -> None:
        self._camera = None
        self._stack.close()

    def _judged(self, camera: Camera) -> Iterator[FrameResult]:
        self._pipeline.reset()
        last = time.monotonic()
        while time.monotonic() - last < _SILENCE:
            if frame := camera.next_frame(0.2):
                size = frame.image.shape[1], frame.image.shape[0]
                if size != (self._size or size):
                    raise LivenessError("the camera's picture has changed its size")
                self._size = size
                sighting = self._pipeline.see(frame.image, frame.captured)
                face = any_face(frame.image, sighting) if self._faces else None
                yield FrameResult(sighting, 0.0, face)
                last = time.monotonic()
        raise LivenessError(f"{self._config.label} gives no frames")
