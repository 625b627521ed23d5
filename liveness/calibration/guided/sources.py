"""Live sightings for the guided takes: from the daemon, or from a camera that is opened here."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol

from liveness.calibration.guided.target import Door
from liveness.capture.camera import Camera
from liveness.errors import LivenessError
from liveness.model.base import Binding, Model
from liveness.model.file import load_model, model_id, shipped_model_path
from liveness.pipeline import Pipeline
from liveness.service.control.client import Recording
from liveness.service.worker.messages import FrameResult
from liveness.service.worker.pictures import any_face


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
        path = Path(status.model) if status.model else shipped_model_path()
        self.model, self._model_id = load_model(path), model_id(path)
        self._check_model()

    def take(self) -> Iterator[FrameResult]:
        self._check_model()
        # A frame has no features, and no brightness, until the worker has heard of the recording.
        yield from (seen for seen in self._frames() if seen.brightness is not None)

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

    def _check_model(self) -> None:
        """After an upgrade, a daemon that was not restarted has another model than the file."""
        if self._door.status().model_id != self._model_id:
            raise LivenessError(
                "The daemon's model is not the one on disk. Restart the daemon and begin again."
            )


class OwnSource:
    def __init__(self, door: Door, pipeline: Pipeline, faces: bool) -> None:
        self._config, self._pipeline, self._faces = door.camera, pipeline, faces
        self._stack = ExitStack()
        self._camera: Camera | None = None
        self._size: tuple[int, int] | None = None
        pipeline.scoring.eager = True
        next(self.take())
        assert self._size
        self.model, self.binding = pipeline.model, door.binding(self._size, pipeline.kind)

    def take(self) -> Iterator[FrameResult]:
        try:
            self._camera = self._camera or self._stack.enter_context(Camera(self._config))
            yield from self._judged(self._camera)
        except LivenessError:
            self.close()
            raise

    def close(self) -> None:
        self._camera = None
        self._stack.close()

    def _judged(self, camera: Camera) -> Iterator[FrameResult]:
        self._pipeline.reset()
        for frame in camera.frames():
            size = frame.image.shape[1], frame.image.shape[0]
            if size != (self._size or size):
                raise LivenessError("the camera's picture has changed its size")
            self._size = size
            sighting = self._pipeline.see(frame.image, frame.captured)
            face = any_face(frame.image, sighting) if self._faces else None
            yield FrameResult(sighting, 0.0, face)
        raise LivenessError("the recording has ended")
