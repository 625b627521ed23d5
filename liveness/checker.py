"""Frame and time in, verdict out: the path that apps, `score` and `replay` share.

docs/python.md is the guide.
"""

import math
import numbers
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, get_args

import numpy as np

from liveness.capture.recording import RecordedFrame, decode_image, read_image
from liveness.client.protocol import FaceVerdict, State, Visit
from liveness.detection.crop import cut_face
from liveness.errors import LivenessError
from liveness.images import MAX_PIXELS, Image
from liveness.pipeline import ModelFiles, Pipeline
from liveness.verdict.camera import CameraDecision, CameraRules, ChallengeMode
from liveness.verdict.picture import CAVEAT, judge_picture
from liveness.verdict.policy import Decision
from liveness.verdict.sighting import Sighting

FileName = str | os.PathLike[str]

_MAX_SECONDS = 1e11
"""Unix time in seconds is far below this, and in milliseconds far above."""
_VISITS_KEPT = 1000


class InputError(LivenessError, ValueError):
    """A frame, picture, time or setting that a `Checker` cannot take. The checker is unchanged."""


@dataclass(frozen=True, slots=True, eq=False)
class FacePixels:
    """A copy of the very pixels that were judged live. Recognise these, not the whole frame."""

    rgb: Image
    """Height x width x 3, in RGB order, with a margin round the face."""
    location: tuple[int, int, int, int]
    """Top, right, bottom and left of the face within `rgb`, as `face_recognition` takes them."""


@dataclass(frozen=True, slots=True)
class Result:
    """The verdict on one frame or picture. It is true only if its state is `live`."""

    state: State
    reason: str
    faces: tuple[FaceVerdict, ...]
    """Largest first. Go by the result's own `state`, never by a face's."""
    visit: str | None = None
    hint: str | None = None
    challenge: str | None = None
    caveat: str | None = None
    """For a single picture, a sentence that says how little it proves."""
    face: FacePixels | None = field(default=None, compare=False, repr=False)
    """The largest face, if the state is `live`."""

    def __bool__(self) -> bool:
        return self.live

    @property
    def live(self) -> bool:
        return self.state == "live"

    def to_dict(self) -> dict[str, Any]:
        """Return everything but the pixels, as JSON takes it."""
        plain = {name: getattr(self, name) for name in self.__slots__ if name != "face"}
        return plain | {"faces": [asdict(face) for face in self.faces]}


class Checker:
    """Judges the frames of one camera, in the caller's thread. Use it from one thread at a time."""

    def __init__(
        self,
        model: FileName | Pipeline | None = None,
        *,
        detector: FileName | None = None,
        second_opinion: FileName | None = None,
        challenge: ChallengeMode = "uncertain",
    ) -> None:
        """Load the model, and fetch the network if it is missing. Raises LivenessError.

        Args:
            model: A model or calibration file, in place of the shipped model.
            detector: A YuNet ONNX file, in place of dlib's detector.
            second_opinion: A MiniFASNetV2 ONNX file, fused with the model's score.
            challenge: When a visitor is asked to turn their head: "off", "uncertain" or "always".
        """
        if challenge not in get_args(ChallengeMode):
            raise InputError(f'challenge is "off", "uncertain" or "always", not {challenge!r}')
        self._challenge = challenge
        self._files = None
        if not isinstance(model, Pipeline):
            self._files = ModelFiles.named(*map(_file_name, (model, detector, second_opinion)))
            model = Pipeline(self._files)
        self._pipeline = model
        self._picture_pipeline: Pipeline | None = None
        self.reset()

    @property
    def calibrated(self) -> bool:
        """Whether the model was calibrated for a camera."""
        return self._pipeline.model.binding is not None

    def reset(self) -> None:
        """Forget all earlier frames, the evidence against faces too, as for another recording."""
        self._pipeline.reset()
        self._pipeline.always_challenges = self._challenge == "always"
        # A door that relies on the challenge gets one that not even the frames' sender can foresee.
        self._rules = CameraRules(self._challenge, repeatable=self._challenge != "always")
        self._time: float | None = None
        self._own_clock = False
        self._visits: deque[Visit] = deque(maxlen=_VISITS_KEPT)

    def update(self, frame: Image, timestamp: float | None = None) -> Result:
        """Judge the camera's next frame. The caller may reuse the array afterwards.

        Args:
            frame: Height x width x 3, uint8, in OpenCV's BGR order.
            timestamp: Seconds at which it was captured, on any clock that only rises. Leave it
                out for a camera that is read as it runs, but never for a file.
        """
        _, decision = self._step(frame, timestamp)
        told = decision.visit, decision.hint, decision.challenge
        face = _live_face(frame, decision)
        return Result(decision.state, decision.reason, decision.faces, *told, face=face)

    def score(self, image: Image | FileName | bytes | bytearray | memoryview) -> Result:
        """Judge one BGR array, image file or encoded picture alone.

        This is weaker than video: one picture shows no movement or depth, and anyone can send a
        stored one. Do not open a door on it. It has no effect on `update`.
        """
        pixels = _checked(_read(image))
        decision = judge_picture(see_alone(self._pipeline_for_pictures(), pixels))
        face = _live_face(pixels, decision)
        return Result(decision.state, decision.reason, decision.faces, caveat=CAVEAT, face=face)

    def visits(self) -> list[Visit]:
        """Return the visits that have ended since the last call, timed as their frames were."""
        self._keep_visits()
        visits = list(self._visits)
        self._visits.clear()
        return visits

    def finish(self) -> list[Visit]:
        """End the visit in progress, as at the end of a recording, and return `visits()`."""
        self._rules.end_visit()
        return self.visits()

    def replay(
        self, frames: Iterable[RecordedFrame]
    ) -> Iterator[tuple[RecordedFrame, Sighting, CameraDecision]]:
        """Judge a recording from fresh state, on its own clock, and show what was seen too."""
        self.reset()
        for frame in frames:
            yield frame, *self._step(frame.image, frame.time)

    def _step(self, frame: Image, timestamp: float | None) -> tuple[Sighting, CameraDecision]:
        image, now = _checked(frame), self._seconds(timestamp)
        self._time, self._own_clock = now, timestamp is None
        sighting = self._pipeline.see(image, now)
        self._pipeline.catch_up()  # it would otherwise read this image during the next call
        decision = self._rules.step(sighting, now)
        self._keep_visits()
        return sighting, decision

    def _seconds(self, timestamp: object) -> float:
        if self._time is not None and self._own_clock != (timestamp is None):
            raise InputError("give a timestamp with every frame or with none, or call reset()")
        last = -math.inf if self._time is None else self._time
        if timestamp is None:
            return max(time.monotonic(), math.nextafter(last, math.inf))
        if not isinstance(timestamp, numbers.Real) or isinstance(timestamp, bool):
            raise InputError(f"a timestamp is a number of seconds, not {type(timestamp).__name__}")
        if not -_MAX_SECONDS < (seconds := float(timestamp)) < _MAX_SECONDS:
            raise InputError(f"timestamp {timestamp} is not a time in seconds")
        if seconds <= last:
            raise InputError(
                f"timestamp {seconds} is not after the previous frame's {last};"
                " call reset() before another recording"
            )
        return seconds

    def _keep_visits(self) -> None:
        for visit in self._rules.finished_visits():
            offset = time.time() - time.monotonic() if self._own_clock else 0.0
            model_id = self._pipeline.model_id
            self._visits.append(visit.message("checker", "recording", model_id, offset))

    def _pipeline_for_pictures(self) -> Pipeline:
        """A picture resets the pipeline that sees it, so it may not share one with a video."""
        if self._time is None:
            return self._pipeline
        if self._picture_pipeline is None:
            if self._files is None:
                raise InputError("this checker's pipeline is following a video; call reset()")
            self._picture_pipeline = Pipeline(self._files)
        return self._picture_pipeline


def see_alone(pipeline: Pipeline, image: Image) -> Sighting:
    """Score one frame with no knowledge of any other, and leave none of it behind."""
    pipeline.reset()
    sighting = pipeline.see(image, 0.0)
    pipeline.reset()
    return sighting


def replay(
    pipeline: Pipeline, frames: Iterable[RecordedFrame]
) -> Iterator[tuple[RecordedFrame, Sighting, CameraDecision]]:
    """`Checker.replay`, on a pipeline that is already loaded."""
    return Checker(pipeline).replay(frames)


def _live_face(image: Image, decision: Decision) -> FacePixels | None:
    if decision.state != "live":
        return None
    rgb, (left, top, width, height) = cut_face(image, decision.faces[0].box)
    return FacePixels(rgb, (top, left + width, top + height, left))


def _file_name(name: object) -> str | None:
    if name is not None and not isinstance(name, str | os.PathLike):
        raise InputError(f"a model is given by its path, not as {type(name).__name__}")
    return None if name is None else os.fspath(name)


def _read(image: object) -> object:
    if isinstance(image, str | os.PathLike):
        return read_image(Path(image))
    if isinstance(image, bytes | bytearray | memoryview):
        try:
            return decode_image(bytes(image))
        except LivenessError as error:
            raise InputError(str(error)) from error
    return image


def _checked(frame: object) -> Image:
    wanted = "a frame is a NumPy array of height x width x 3 uint8, in BGR order"
    if frame is None:
        raise InputError(f"{wanted}, not None; did reading it fail?")
    if not isinstance(frame, np.ndarray):
        raise InputError(f"{wanted}, not {type(frame).__name__}")
    if frame.dtype != np.uint8:
        raise InputError(f"{wanted}, not {frame.dtype}; scale it to 0-255 and convert it")
    if frame.shape[2:] != (3,) or not frame.size:
        raise InputError(f"{wanted}, not one of shape {frame.shape}")
    if frame.size > 3 * MAX_PIXELS:
        raise InputError(f"a frame of shape {frame.shape} is over {MAX_PIXELS:,} pixels")
    return np.ascontiguousarray(frame)
