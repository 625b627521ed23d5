"""Scores and time in, verdict out. No I/O and no clock.

Each track keeps a debt: the time integral of how far its score falls short of the live bound.
It turns `live` only in credit, so one lucky moment does not outweigh a long failure.
The debt that a track ran up itself is remembered after it is lost, and every new track starts with
it, capped so that a live person soon pays. Their paying does not clear it for the next face.
"""

import math
from dataclasses import dataclass

import msgspec

from liveness.client.protocol import LIFETIME, FaceVerdict, Origin, State, Verdict
from liveness.verdict.sighting import FaceSighting, Sighting


@dataclass(frozen=True)
class Settings:
    """Durations are in seconds; debts are in score times seconds."""

    min_frames: int = 3
    min_span: float = 0.2
    max_gap: float = LIFETIME
    """A track that is unseen or unchanged for longer has to earn `live` again."""
    scan_age: float = 0.75
    """Scans are due twice a second; this allows for the frame interval of a slow camera."""
    max_debt: float = 2.0
    max_inherited: float = 1.0
    min_credit: float = 0.06
    """A face that only just passes has to do so for longer."""
    max_credit: float = 0.16
    memory: float = 15.0
    """How long the evidence against a face outlives its track."""
    company: float = 0.75
    """How long a second face that was not live still counts after the detector loses it."""
    flat_from: float = 0.15
    flat_cost: float = 1.5
    max_flat_cost: float = 0.5
    """A face that moves like a picture has to score higher, by this much at the most."""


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
    debt: float
    own_debt: float = 0.0
    passing_frames: int = 0
    passing_since: float = 0.0
    passed_last: float = -math.inf


def judge_alone(face: FaceSighting, threshold: float, live_bound: float) -> tuple[State, str]:
    """Return the state and reason of one face in one frame, with no history."""
    if face.gate:
        return "undecided", face.gate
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
        """When several faces were last in view but not all live, and how many they were."""

    def step(self, sighting: Sighting | None, now: float) -> Decision:
        """Judge a new frame or, given None, say what still holds of the last one."""
        if sighting is not None and (self._last is None or sighting.captured > self._last.captured):
            self._last = self._judge(sighting)
        if self._last is None:
            return Decision("camera_down", "starting", now)
        if now < self._last.captured + LIFETIME:
            return self._last
        if sighting is not None:
            return Decision("undecided", "stale", now)
        return Decision("camera_down", "no_frames", now)

    def _judge(self, sighting: Sighting) -> Decision:
        now = sighting.captured
        present = {face.track for face in sighting.faces}
        for number, track in list(self._tracks.items()):
            unseen = now - track.seen
            if unseen > (self._settings.memory if track.own_debt > 0 else self._settings.max_gap):
                del self._tracks[number]
            elif number not in present:
                track.passing_frames = 0
        faces = tuple(self._judge_face(face, sighting) for face in sighting.faces)
        if not faces:
            return Decision("no_face", "no_face", now)
        all_live = all(face.state == "live" for face in faces)
        since, count = self._company
        if sighting.crowded or (len(faces) > 1 and not all_live):
            self._company = now, len(faces) + sighting.crowded
        elif not (all_live and len(faces) < count and now - since < self._settings.company):
            return Decision(faces[0].state, faces[0].reason, now, faces)
        return Decision("undecided", "other_face", now, faces)

    def _judge_face(self, face: FaceSighting, sighting: Sighting) -> FaceVerdict:
        state, reason = judge_alone(face, sighting.threshold, sighting.live_bound)
        shortfall = sighting.live_bound + self._flat_cost(face) - face.score
        if state == "live" and shortfall > 0:
            state, reason = "undecided", "moves_flat"
        track = self._weigh(face, sighting, state, 1.0 if math.isnan(shortfall) else shortfall)
        if state == "live" and (doubt := self._doubt(track, sighting)):
            state, reason = "undecided", doubt
        return FaceVerdict(
            face.track, face.box, state, reason, face.score, sighting.threshold, sighting.live_bound
        )

    def _flat_cost(self, face: FaceSighting) -> float:
        limits = self._settings
        cost = limits.flat_cost * max(face.flatness - limits.flat_from, 0)
        return min(cost, limits.max_flat_cost)

    def _weigh(
        self, face: FaceSighting, sighting: Sighting, alone: State, shortfall: float
    ) -> _Track:
        """Add one frame to the evidence on its track."""
        limits, now = self._settings, sighting.captured
        track = self._tracks.get(face.track)
        if track is None:
            track = self._tracks[face.track] = _Track(now, now, self._inherited_debt())
        if now - track.passed_last > limits.max_gap or face.gate or alone == "spoof":
            track.passing_frames = 0
        if face.changed and not face.gate:
            charge = shortfall * min(now - track.seen, limits.min_span)
            track.debt, track.own_debt = (
                min(max(debt + charge, -limits.max_credit), limits.max_debt)
                for debt in (track.debt, track.own_debt)
            )
        if alone == "live" and face.changed:
            if not track.passing_frames:
                track.passing_since = now
            track.passing_frames += 1
            track.passed_last = now
        track.seen = now
        return track

    def _inherited_debt(self) -> float:
        worst = max([0.0, *(track.own_debt for track in self._tracks.values())])
        return min(worst, self._settings.max_inherited)

    def _doubt(self, track: _Track, sighting: Sighting) -> str | None:
        """Say why a track whose current frame passes is not live yet."""
        limits, now = self._settings, sighting.captured
        if now - max(track.passed_last, track.began) > limits.max_gap:
            return "motionless"
        span = track.passed_last - track.passing_since
        if track.passing_frames < limits.min_frames or span < limits.min_span - 1e-9:
            return "collecting"
        if track.debt > 0:
            return "recent_spoof"
        if track.debt > -limits.min_credit:
            return "collecting"
        if sighting.scanned < max(track.began, now - limits.scan_age):
            return "scanning"
        return None
