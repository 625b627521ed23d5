"""Scores and time in, verdict out. No I/O and no clock.

Each track gathers evidence against itself, as in a CUSUM test: the time integral of how far its
score falls short of the live bound. It turns `live` only once that sum is below zero, so one lucky
moment does not outweigh a long failure. What a track gathered itself is remembered after it is
lost, and every new track starts with a part of it: a small part, once the network has shown it to
be unlike the refused face. A live person's outweighing that does not clear it for the next face.
"""

import math
from dataclasses import dataclass

import msgspec

from liveness.client.protocol import LIFETIME, FaceVerdict, Origin, State, Verdict
from liveness.verdict.likeness import likeness
from liveness.verdict.sighting import FaceSighting, Sighting

_SAY_NOTHING = ("moving", "monochrome")
"""Gates under which a score means nothing: there may be no face, or the light is unknown."""


@dataclass(frozen=True)
class Settings:
    """Durations are in seconds; evidence is in score times seconds."""

    min_frames: int = 3
    min_span: float = 0.2
    max_gap: float = LIFETIME
    """A track that is unseen, or does not pass, for longer has to earn `live` again."""
    scan_age: float = 0.75
    """Scans are due twice a second; this allows for the frame interval of a slow camera."""
    confirmation_age: float = 3.0
    depth_age: float = 2.3
    max_evidence: float = 2.0
    max_inherited: float = 0.5
    max_inherited_if_unlike: float = 0.05
    alike: float = 0.5
    """The least cosine between the embeddings of one picture in two tries."""
    min_lead: float = 0.06
    """How far below zero the sum must be, so a face that only just passes needs longer."""
    max_lead: float = 0.16
    memory: float = 15.0
    """How long the evidence against a face outlives its track."""
    company: float = 0.75
    """How long a second face that may be a picture still counts after the detector loses it."""
    clear_bystander: float = 0.65
    """How far above the live bound a second face must score if it has shown no depth."""
    bystander_evidence: float = 0.15
    """A second face with more against it counts as a picture, whatever it scores now."""


class Decision(msgspec.Struct, frozen=True):
    """The verdict on one frame. `captured` is on the clock that the policy was given."""

    state: State
    reason: str
    captured: float
    faces: tuple[FaceVerdict, ...] = ()

    def message(
        self, camera: str, run: str, seq: int, origin: Origin, calibrated: bool, clock_offset: float
    ) -> Verdict:
        """Address the decision. `clock_offset` is Unix time minus the policy's time."""
        at = self.captured + clock_offset
        return Verdict(
            camera, run, seq, at, at + LIFETIME, self.state, self.reason, origin, calibrated,
            self.faces,
        )  # fmt: skip


@dataclass(slots=True)
class _Track:
    began: float
    seen: float
    evidence: float
    own_evidence: float = 0.0
    passing_frames: int = 0
    passing_since: float = 0.0
    passed_last: float = -math.inf
    embedding: bytes = b""
    """The last one, or the last one on which it failed."""


def judge_alone(face: FaceSighting, threshold: float, live_bound: float) -> tuple[State, str]:
    """Return the state and reason of one face in one frame, with no history."""
    if face.gate:
        return "undecided", face.gate
    if face.confirmed == -math.inf:
        return "undecided", "confirming"
    if face.score >= live_bound:
        return "live", "passed"
    return ("undecided", "uncertain") if face.score >= threshold else ("spoof", "low_score")


class Policy:
    """The verdict rules for one camera. Keep it across restarts of that camera's pipeline."""

    def __init__(self, settings: Settings | None = None) -> None:
        self._settings = settings or Settings()
        self._tracks: dict[int, _Track] = {}
        self._last: Decision | None = None
        self._company = -math.inf, 0
        """When a second face that may be a picture was last in view, and how many faces were."""

    def step(self, sighting: Sighting | None, now: float) -> Decision:
        """Judge a new frame or, given None, say what still holds of the last one."""
        if sighting is not None:
            if self._last is None or sighting.captured > self._last.captured:
                self._last = self._judge(sighting)
            else:
                # It may show another face, so the last verdict does not answer for it.
                self._last = Decision("undecided", "stale", self._last.captured)
                for track in self._tracks.values():
                    track.passing_frames = 0
        if self._last is None:
            return Decision("camera_down", "starting", now)
        if now < self._last.captured + LIFETIME:
            return self._last
        if sighting is not None:
            return Decision("undecided", "stale", now)
        return Decision("camera_down", "no_frames", now)

    def _judge(self, sighting: Sighting) -> Decision:
        limits, now = self._settings, sighting.captured
        present = {face.track for face in sighting.faces}
        for number, track in list(self._tracks.items()):
            unseen = now - track.seen
            if unseen > (limits.memory if track.own_evidence > 0 else limits.max_gap):
                del self._tracks[number]
            elif number not in present:
                track.passing_frames = 0
        faces = tuple(self._judge_face(face, sighting) for face in sighting.faces)
        if not faces:
            return Decision("no_face", sighting.lighting or "no_face", now)
        others = (*sighting.faces[1:], *sighting.beyond)
        suspect = faces[0].state == "spoof" or not all(self._is_person(f, sighting) for f in others)
        since, count = self._company
        if sighting.crowded or (others and suspect):
            self._company = now, 1 + len(others) + sighting.crowded
        elif not (
            faces[0].state == "live" and len(others) < count - 1 and now - since < limits.company
        ):
            return Decision(faces[0].state, faces[0].reason, now, faces)
        return Decision("undecided", "other_face", now, faces)

    def _is_person(self, face: FaceSighting, sighting: Sighting) -> bool:
        """Whether a second face is no picture. It may be too poor to open the door itself."""
        limits, track = self._settings, self._tracks.get(face.track)
        flat = face.depth_seen == -math.inf
        bound = sighting.live_bound + limits.clear_bystander if flat else sighting.threshold
        fresh = sighting.captured - face.assessed <= limits.confirmation_age
        failed = track is not None and track.own_evidence > limits.bystander_evidence
        return fresh and face.score >= bound and face.gate != "moving" and not failed

    def _judge_face(self, face: FaceSighting, sighting: Sighting) -> FaceVerdict:
        state, reason = judge_alone(face, sighting.threshold, sighting.live_bound)
        track = self._weigh(face, sighting, state)
        if state == "live" and (doubt := self._doubt(face, track, sighting)):
            state, reason = "undecided", doubt
        return FaceVerdict(
            face.track, face.box, state, reason, face.score, sighting.threshold, sighting.live_bound
        )

    def _weigh(self, face: FaceSighting, sighting: Sighting, alone: State) -> _Track:
        """Add one frame to the evidence on its track."""
        limits, now = self._settings, sighting.captured
        track = self._tracks.get(face.track)
        if track is None:
            track = self._tracks[face.track] = _Track(now, now, self._inherited_evidence())
        if face.embedding:
            if not track.embedding:
                track.evidence -= self._not_its_own(face.embedding, track)
            if not track.embedding or face.score < sighting.live_bound:
                track.embedding = face.embedding
        if now - track.passed_last > limits.max_gap or face.gate or alone == "spoof":
            track.passing_frames = 0
        step = _shortfall(face, sighting) * min(now - track.seen, limits.min_span)
        track.evidence, track.own_evidence = (
            min(max(evidence + step, -limits.max_lead), limits.max_evidence)
            for evidence in (track.evidence, track.own_evidence)
        )
        if alone == "live":
            if not track.passing_frames:
                track.passing_since = now
            track.passing_frames += 1
            track.passed_last = now
        track.seen = now
        return track

    def _inherited_evidence(self) -> float:
        worst = max([0.0, *(track.own_evidence for track in self._tracks.values())])
        return min(worst, self._settings.max_inherited)

    def _not_its_own(self, embedding: bytes, track: _Track) -> float:
        """Return how much of what a track has inherited was about other pictures than this."""
        limits = self._settings
        refused = [t.embedding for t in self._tracks.values() if t.own_evidence > 0 and t.embedding]
        if likeness(embedding, refused) >= limits.alike:
            return 0.0
        return max(track.evidence - track.own_evidence - limits.max_inherited_if_unlike, 0.0)

    def _doubt(self, face: FaceSighting, track: _Track, sighting: Sighting) -> str | None:
        """Say why a track whose current frame passes is not live yet."""
        limits, now = self._settings, sighting.captured
        if now - face.confirmed > limits.confirmation_age:
            return "confirming"
        span = track.passed_last - track.passing_since
        if track.passing_frames < limits.min_frames or span < limits.min_span - 1e-9:
            return "collecting"
        if track.evidence > 0:
            return "recent_spoof"
        if track.evidence > -limits.min_lead:
            return "collecting"
        if now - face.depth_seen > limits.depth_age:
            return "motionless" if now - track.began > limits.max_gap else "collecting"
        if sighting.scanned < max(track.began, now - limits.scan_age):
            return "scanning"
        return None


def _shortfall(face: FaceSighting, sighting: Sighting) -> float:
    """Return how much one frame speaks against its face. A poor frame never speaks for it."""
    if math.isnan(face.score):
        return 1.0
    if face.assessed == -math.inf or face.gate in _SAY_NOTHING:
        return 0.0
    if face.gate or face.confirmed == -math.inf:
        return max(sighting.threshold - face.score, 0.0)
    return sighting.live_bound - face.score
