"""The one path from a frame to scored faces, for the daemon, `score`, `replay` and training."""

import math
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from liveness.client.protocol import Box
from liveness.detection.detectors import FAIR, Detector, DlibDetector
from liveness.detection.frame import Frame
from liveness.detection.landmarks import predictor
from liveness.detection.pose import Pose
from liveness.detection.quality import BADLY_LIT, gate, is_night, lighting
from liveness.detection.track import Track
from liveness.detection.tracker import Tracker
from liveness.detection.view import View
from liveness.detection.yunet import YuNetDetector
from liveness.errors import LivenessError
from liveness.features.embedding import Window
from liveness.images import Array, Image
from liveness.model import store
from liveness.model.base import PIPELINES, Networks
from liveness.model.embedder import Embed, at_once, in_background, load_embedder
from liveness.model.file import load_model, model_id, shipped_confirmer, shipped_model_path
from liveness.model.pacing import Pacing
from liveness.model.scoring import Scored, Scoring
from liveness.model.second_opinion import SecondOpinion
from liveness.verdict.policy import Settings
from liveness.verdict.sighting import FaceSighting, Sighting

_LIGHTING_EVERY = 0.5
_NEAR_BOUNDS = 0.3
_Gates = tuple[str | None, str | None]
"""A face's `gate` and `night_gate`."""


@dataclass(frozen=True)
class ModelFiles:
    """Left out, they mean the shipped model and whatever `liveness models fetch` has stored."""

    model: Path | None = None
    detector: Path | None = None
    second_opinion: Path | None = None

    @classmethod
    def named(cls, *names: Path | str | None) -> "ModelFiles":
        return cls(*(Path(name) if name else None for name in names))


def make_detector(path: Path | None) -> Detector:
    return YuNetDetector(path) if path else DlibDetector()


class Pipeline:
    """Sees the frames of one camera, in order."""

    def __init__(
        self,
        files: ModelFiles | None = None,
        *,
        use_fetched: bool = True,
        pure_papers: bool = False,
        background: bool = False,
        embed: Embed | None = None,
        region: Box | None = None,
        ignore: Sequence[Box] = (),
    ) -> None:
        """Load the model and its networks. Raises LivenessError.

        Args:
            files: The model and the optional networks.
            use_fetched: Whether to use a detector that `models fetch` has stored.
            pure_papers: Whether a paper's model judges alone, without the network's confirmation.
            background: Whether `see` goes on while the network works. Without `embed` it then
                confirms nothing. Otherwise `see` waits, so that its results repeat.
            embed: The network, in place of the stored one.
            region: The part of each picture in which faces are judged, and boxes are given.
            ignore: Parts of each picture in which a face does not count.
        """
        files = files or ModelFiles()
        model_path = files.model or shipped_model_path()
        self.model = model = load_model(model_path)
        self.model_id = model_id(model_path)
        if files.second_opinion and not model.fusion:
            raise LivenessError(f"{model_path}: this model was trained without --second-opinion")
        # A later `models fetch` must not change what a calibrated camera runs.
        wanted = model.bound_to.networks if model.bound_to else Networks(use_fetched, False)
        detector_path = opinion_path = None
        if files.detector or wanted.detector:
            detector_path = store.locate(store.DETECTOR, files.detector)
        if files.second_opinion or (model.fusion and wanted.second_opinion):
            opinion_path = store.locate(store.SECOND_OPINION, files.second_opinion)
        predictor(5)
        self._view = View(region, tuple(ignore))
        self._tracker = Tracker(make_detector(detector_path), self._view)
        self._pure = pure_papers and model.is_from_a_paper
        confirmer = None if self._pure else model.confirmer or shipped_confirmer()
        second_opinion = SecondOpinion(opinion_path) if opinion_path else None
        self.scoring = Scoring(model, confirmer, second_opinion)
        self.always_challenges = False
        """Whether a face's turn is needed even when its score is clear."""
        night = model.night
        self._night = (
            Scoring(night, night.confirmer or confirmer, second_opinion) if night else None
        )
        self._scorings = [self.scoring, *([self._night] if self._night else [])]
        self._run = in_background if background else at_once
        self._embed = embed or (None if background or self._pure else load_embedder())
        self.bounds = self.scoring.bounds
        self.kind = PIPELINES[Networks(bool(detector_path), bool(opinion_path))]
        self.description = (
            f"model {files.model or 'shipped'}, detector {detector_path or 'dlib'}, "
            f"second opinion {opinion_path or 'none'}"
        )
        self.reset()

    def reset(self) -> None:
        """Forget all earlier frames."""
        self._tracker.reset()
        for scoring in self._scorings:
            scoring.reset()
        self._faces: dict[int, Scored] = {}
        self._pacing = Pacing()
        self._lighting: tuple[float, str | None] = -math.inf, None

    def see(self, image: Image, now: float) -> Sighting:
        """Find and score the faces in a BGR picture that was captured at `now` seconds.

        The image must stay as it is until the next call, or until `catch_up`.
        """
        whole = Frame(image)
        tracks, frame = self._tracker.update(whole, now), self._view.region_of(whole)
        self._faces = {t.number: self._faces.get(t.number) or Scored() for t in tracks}
        for track in tracks:
            face = self._faces[track.number]
            face.doubted, face.changed = not track.sure and track is not tracks[0], track.changed
        gates = [self._judge_texture(track, whole, frame, now) for track in tracks]
        if self._embed and not self._pure:
            steady = [(self._faces[t.number], t.pose) for t in tracks if self._may_ask(t, now)]
            for scoring in self._scorings:
                scoring.eager = self.scoring.eager
                own = [pair for pair in steady if self._scoring_of(pair[0]) is scoring]
                scoring.confirm(own, now, partial(self._ask, self._embed, image, now))
        faces: dict[bool, list[FaceSighting]] = {True: [], False: []}
        for track, failed in zip(tracks, gates, strict=True):
            if self._faces[track.number].is_face:
                faces[self._view.holds(track.pose)].append(self._sighted(track, failed, frame, now))
        if tracks:
            self._pacing.note_faces(now, self._passing_since(faces[True], now))
        return Sighting(
            now,
            tuple(faces[True]),
            self.bounds.threshold,
            self.bounds.live_bound,
            self._tracker.scanned,
            self._tracker.crowded,
            tuple(faces[False]),
            None if faces[True] else self._lit(frame, now),
        )

    def catch_up(self) -> None:
        """Use the time until the next frame. Calling this changes no result."""
        self._tracker.catch_up()

    def _scoring_of(self, face: Scored) -> Scoring:
        return self._night if face.night and self._night else self.scoring

    def _may_ask(self, track: Track, now: float) -> bool:
        confirmed = self._faces[track.number].confirmation.time(clean=True) > -math.inf
        urgent = confirmed or self.scoring.eager or self.always_challenges
        return not track.strayed and (urgent or self._pacing.allows(now, track.changed))

    def _passing_since(self, faces: list[FaceSighting], now: float) -> float:
        """Return when a lone face was confirmed, if it has all that `live` needs but time."""
        if (
            len(faces) != 1
            or faces[0].gate
            or faces[0].score < self.bounds.live_bound + _NEAR_BOUNDS
        ):
            return math.inf
        ready = min(faces[0].confirmed, faces[0].depth_seen) > now - Settings.depth_age
        return faces[0].confirmed if ready else math.inf

    def _ask(self, embed: Embed, image: Image, now: float, pose: Pose) -> Future[Array]:
        self._pacing.note_question(now)
        return self._run(embed, Window.around(image, pose))

    def _judge_texture(self, track: Track, whole: Frame, frame: Frame, now: float) -> _Gates:
        """Score one face, and return the gates that it fails."""
        face, inside = self._faces[track.number], self._view.holds(track.pose)
        if not track.strayed and is_night(whole, track.template) != face.night:
            night = not face.night
            if self._night:  # what one model has confirmed does not count for the other
                face = self._faces[track.number] = Scored(doubted=face.doubted)
            face.night = night
        scoring = self._scoring_of(face)
        reason = self._gate(track, whole, needs_colour=scoring is self.scoring)
        face.clean, face.embedding, face.raw_embedding = inside and reason is None, b"", b""
        face.lit = reason not in BADLY_LIT
        if self._pure or (inside and reason != "too_small" and face.is_face):
            scoring.judge_texture(face, frame, self._view.in_region(track.pose), now)
        else:
            scoring.skip_texture(face)
        return reason, self._gate(track, whole, needs_colour=False) if face.night else None

    def _gate(self, track: Track, whole: Frame, needs_colour: bool) -> str | None:
        if track.strayed:
            return "moving"
        return gate(whole, track.pose, track.template, track.confidence >= FAIR, needs_colour)

    def _sighted(self, track: Track, gates: _Gates, frame: Frame, now: float) -> FaceSighting:
        face, pose = self._faces[track.number], self._view.in_region(track.pose)
        scoring = self._scoring_of(face)
        score = scoring.score(face)
        if scoring is not self.scoring:  # a frame has one pair of bounds, which are the day's
            score = scoring.bounds.translated(score, self.bounds)
        doubted = (
            self.bounds.threshold - _NEAR_BOUNDS < score < self.bounds.live_bound + _NEAR_BOUNDS
        )
        track.may_be_challenged = self.always_challenges or doubted
        return FaceSighting(
            track.number,
            pose.box(frame.width, frame.height),
            score,
            gates[0],
            confirmed=now if self._pure else face.confirmation.time(clean=True),
            assessed=now if self._pure else face.confirmation.time(clean=False),
            depth_seen=track.depth.seen,
            turn=track.turn,
            points=tuple((point.real, point.imag) for point in pose.points),
            vector=face.vector,
            embedding=face.embedding,
            raw_embedding=face.raw_embedding,
            opinion=face.opinions.mean,
            night=face.night,
            night_gate=gates[1],
        )

    def _lit(self, frame: Frame, now: float) -> str | None:
        if now >= self._lighting[0]:
            reason = lighting(frame)
            will_do = reason == "monochrome" and self._night
            self._lighting = now + _LIGHTING_EVERY, None if will_do else reason
        return self._lighting[1]
