"""Names from a recogniser, such as Frigate, that says who and when but not where in the frame."""

import math
from collections import OrderedDict, deque
from dataclasses import dataclass
from typing import Annotated

import msgspec

from liveness.client.protocol import LIFETIME, Verdict

MAX_BYTES = 16_384
MAX_AGE = 10.0
MAX_AHEAD = 1.0
HEAD_START = 0.3
"""Seconds by which the recogniser may find a face sooner than the daemon does."""
GONE = 2.0
"""Seconds without a face after which no name waits any longer."""
_REMEMBERED = 256


class _Message(msgspec.Struct):
    camera: str
    name: Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
    timestamp: float
    type: str = "face"
    score: float = 0.0
    id: str | int | None = None


@dataclass(frozen=True)
class Claim:
    """A recogniser's word that `name` was at `camera`. The times are on the bridge's clock."""

    camera: str
    name: str
    score: float
    seen: float
    """When the name was last recognised."""
    first_seen: float
    """When it was first recognised on this person. The score is an average since then."""
    arrived: float
    timely: bool = True


class ClaimReader:
    """Reads the recogniser's messages, in the order in which they came.

    Frigate repeats a person's running average after every attempt, also after one that recognised
    nobody. So only a score that has changed is a new sighting of that name.
    """

    def __init__(self) -> None:
        self._earlier: OrderedDict[tuple[str, str | int, str], Claim] = OrderedDict()

    def read(self, payload: bytes, arrived: float, unix_time: float) -> Claim | None:
        """`unix_time` is the moment of `arrived`. None means that the message names no face."""
        if len(payload) > MAX_BYTES:
            return None
        try:
            message = msgspec.json.decode(payload, type=_Message)
        except (ValueError, RecursionError):
            return None
        if message.type != "face" or not message.name.isprintable() or message.name == "unknown":
            return None
        age = unix_time - message.timestamp
        seen = first_seen = arrived - max(age, 0.0)
        key = (message.camera, message.id, message.name) if message.id is not None else None
        if key and (earlier := self._earlier.pop(key, None)):
            first_seen = earlier.first_seen
            seen = earlier.seen if earlier.score == message.score else seen
        timely = -MAX_AHEAD <= age <= MAX_AGE
        claim = Claim(
            message.camera, message.name, message.score, seen, first_seen, arrived, timely
        )
        if key:
            self._earlier[key] = claim
            if len(self._earlier) > _REMEMBERED:
                self._earlier.popitem(last=False)
        return claim


class NameGate:
    """Holds one camera's names until the very face that bore them is live. It reads no clock.

    A name belongs to the one track that was in view when it was recognised. A visit is not enough:
    whoever lowers a photo to show their own face stays in the same visit.
    """

    def __init__(self, window: float) -> None:
        self._window = window
        self._waiting: deque[Claim] = deque(maxlen=_REMEMBERED)
        self._passed: Claim | None = None
        self._track: tuple[str, int] | None = None
        self._visit: str | None = None
        self._attacked_visit: str | None = None
        self._captured = self._track_began = self._track_seen = self._attacked = -math.inf
        self._doubted = math.inf
        """The last moment at which another face was there, or may have been."""

    @property
    def name(self) -> str | None:
        """The name that has been passed for the face now in view."""
        return self._passed.name if self._passed else None

    def hear(self, claim: Claim) -> None:
        self._waiting.append(claim)

    def interrupt(self, at: float) -> None:
        """Note a message that could not be trusted."""
        self._doubted = at

    def note(self, verdict: Verdict, captured: float) -> None:
        """Take in every verdict of the camera, in order."""
        missed = captured - self._captured > LIFETIME
        if missed or verdict.state == "camera_down" or len(verdict.faces) > 1:
            self._doubted = captured
        self._captured = max(self._captured, captured)
        if verdict.state == "spoof" or any(face.state == "spoof" for face in verdict.faces):
            self._attacked, self._attacked_visit = captured, verdict.visit
        if verdict.faces:
            track = (verdict.run, verdict.faces[0].track)
            if track != self._track or self._visit not in (None, verdict.visit):
                self._doubted = max(self._doubted, self._track_seen)
                self._track_began, self._passed = captured, None
            self._track, self._visit, self._track_seen = track, verdict.visit, captured

    def settle(self, live: bool) -> list[tuple[Claim, str | None]]:
        """Return the names that wait no longer, each with the objection to it, or None to pass it.

        `live` says whether the last verdict is an unexpired `live`.
        """
        if self._passed and self._objection(self._passed):
            self._passed = None
        settled: list[tuple[Claim, str | None]] = []
        for _ in range(len(self._waiting)):
            claim = self._waiting.popleft()
            # A frame from after the arrival is needed, so that a recogniser whose clock is behind
            # cannot pin a photo's name on a live face that was there earlier.
            if objection := self._objection(claim):
                settled.append((claim, objection))
            elif live and self._captured >= claim.arrived:
                settled.append((claim, None))
                self._passed = claim
            else:
                self._waiting.append(claim)
        return settled

    def _objection(self, claim: Claim) -> str | None:
        if not claim.timely:
            return "its timestamp is far from now; do the clocks agree?"
        attacked_visit = self._visit is not None and self._visit == self._attacked_visit
        in_view = self._track_seen >= claim.seen
        if self._attacked >= claim.first_seen - self._window or (attacked_visit and in_view):
            return "an attack was seen in its visit"
        if self._doubted >= claim.seen - self._window:
            return "no one face was alone throughout"
        if self._track_began > claim.seen + HEAD_START:
            return "it was given before this face came into view"
        if self._captured - max(self._track_seen, claim.seen) > GONE:
            return "no live face came of it"
        return None
