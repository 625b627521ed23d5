"""The one path from a frame to scored faces, for the daemon, `score`, `replay` and training."""

import math
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from liveness.detection.detectors import FAIR, Detector, DlibDetector
from liveness.detection.frame import Frame
from liveness.detection.landmarks import predictor
from liveness.detection.quality import gate
from liveness.detection.track import Track
from liveness.detection.tracker import Tracker
from liveness.detection.yunet import YuNetDetector
from liveness.errors import LivenessError
from liveness.images import Image
from liveness.model import store
from liveness.model.file import load_model, shipped_model_path
from liveness.model.second_opinion import SecondOpinion
from liveness.verdict.sighting import FaceSighting, Sighting

_OPINIONS = 3
_FIRST_OPINIONS_EVERY, _LATER_OPINIONS_EVERY, _CLEAR_OPINIONS_EVERY = 0.09, 0.4, 2.0
_CLEAR = 0.3
"""How far above the live bound a face has to stay for the network to be asked seldom."""


@dataclass(frozen=True)
class ModelFiles:
    """Left out, they mean the shipped model and whatever `liveness models fetch` has stored."""

    model: Path | None = None
    detector: Path | None = None
    second_opinion: Path | None = None

    @classmethod
    def named(cls, *names: Path | str | None) -> "ModelFiles":
        return cls(*(Path(name) if name else None for name in names))


@dataclass
class _Opinions:
    """The second opinion on the last few frames of a track that it was asked about."""

    values: deque[float] = field(default_factory=lambda: deque(maxlen=_OPINIONS))
    asked: float = -math.inf
    mean: float = 0.0

    def is_due(self, now: float, margin: float) -> bool:
        later = _CLEAR_OPINIONS_EVERY if margin >= _CLEAR else _LATER_OPINIONS_EVERY
        return now >= self.asked + (
            later if len(self.values) == _OPINIONS else _FIRST_OPINIONS_EVERY
        )

    def add(self, value: float, now: float) -> None:
        self.values.append(value)
        self.asked, self.mean = now, sum(self.values) / len(self.values)


def make_detector(path: Path | None) -> Detector:
    return YuNetDetector(path) if path else DlibDetector()


class Pipeline:
    """Sees the frames of one camera, in order."""

    def __init__(
        self, files: ModelFiles | None = None, first_track: int = 1, use_fetched: bool = True
    ) -> None:
        files = files or ModelFiles()
        model_path = files.model or shipped_model_path()
        self.model = load_model(model_path)
        if files.second_opinion and not self.model.fusion:
            raise LivenessError(f"{model_path}: this model was trained without --second-opinion")
        # A later `models fetch` must not change what a calibrated camera runs.
        binding = self.model.binding
        wanted = binding.pipeline if binding else "yunet+minifasnet" if use_fetched else ""
        detector_path = opinion_path = None
        if files.detector or "yunet" in wanted:
            detector_path = store.locate(store.DETECTOR, files.detector)
        if files.second_opinion or (self.model.fusion and "minifasnet" in wanted):
            opinion_path = store.locate(store.SECOND_OPINION, files.second_opinion)
        detector = make_detector(detector_path)
        predictor(5)
        self._tracker = Tracker(detector, first_track)
        self._second_opinion = SecondOpinion(opinion_path) if opinion_path else None
        self._opinions: dict[int, _Opinions] = {}
        fusion = self.model.fusion if opinion_path else None
        self._opinion_weight = fusion.weight if fusion else 0.0
        self.bounds = fusion.bounds if fusion else self.model.bounds
        self.kind = detector.name + ("+minifasnet" if opinion_path else "")
        self.description = (
            f"model {files.model or 'shipped'}, detector {detector_path or 'dlib'}, "
            f"second opinion {opinion_path or 'none'}"
        )

    def reset(self) -> None:
        """Forget all earlier frames."""
        self._tracker.reset()

    def see(self, image: Image, now: float) -> Sighting:
        """Find and score the faces in a BGR frame that was captured at `now` seconds.

        The image must stay as it is until the next call.
        """
        frame = Frame(image)
        tracks = self._tracker.update(frame, now)
        self._opinions = {t.number: self._opinions.get(t.number) or _Opinions() for t in tracks}
        faces = tuple(self._judge(track, frame, now) for track in tracks)
        return Sighting(
            now,
            faces,
            self.bounds.threshold,
            self.bounds.live_bound,
            self._tracker.scanned,
            self._tracker.crowded,
        )

    def catch_up(self) -> None:
        """Use the time until the next frame. Calling this changes no result."""
        self._tracker.catch_up()

    def _judge(self, track: Track, frame: Frame, now: float) -> FaceSighting:
        pose, look = track.pose, track.template
        score, vector = self.model.classifier.judge(frame, pose)
        opinion = self._opinion(track, frame, now, score)
        return FaceSighting(
            track.number,
            pose.box(frame.width, frame.height),
            score + self._opinion_weight * opinion,
            "moving" if track.strayed else gate(frame, pose, look, track.confidence >= FAIR),
            track.stillness.changed(frame, look),
            tuple((point.real, point.imag) for point in pose.points),
            vector.tobytes(),
            opinion,
            track.motion.flatness,
            pose.turn,
        )

    def _opinion(self, track: Track, frame: Frame, now: float, score: float) -> float:
        if self._second_opinion is None:
            return 0.0
        opinions = self._opinions[track.number]
        margin = score + self._opinion_weight * opinions.mean - self.bounds.live_bound
        if opinions.is_due(now, margin) and not (track.strayed and opinions.values):
            opinions.add(self._second_opinion(frame, track.pose), now)
        return opinions.mean
