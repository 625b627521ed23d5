"""Names from a recogniser, such as Frigate, that says who and when but not where in the frame."""

import math
import time
from dataclasses import dataclass
from typing import Annotated

import msgspec

from liveness.client.camera_state import Door
from liveness.client.clock import now

MAX_BYTES = 16_384
MAX_AGE = 10.0
MAX_AHEAD = 1.0


class _Message(msgspec.Struct):
    camera: str
    name: Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
    timestamp: float
    type: str = "face"
    score: float = 1.0


@dataclass(frozen=True)
class NamesConfig:
    """Where the names come, and what it takes to pass one on."""

    topic: str
    window: float
    """Seconds before a name's timestamp from which the face must have been live."""
    min_score: float
    """Frigate sends its best guess after every attempt, however poor."""


@dataclass(frozen=True)
class Claim:
    """`name` was seen by `camera` at some moment between `start` and `end`, on our clock."""

    camera: str
    name: str
    start: float
    end: float

    @property
    def timely(self) -> bool:
        return self.end - MAX_AGE <= self.start <= self.end

    def holds_at(self, door: Door | None) -> bool | None:
        """Whether one track was live and alone all that time, and still is. None means wait."""
        if door is None or not self.timely:
            return False
        latest = door.latest()
        return latest.live and door.history.was_live(
            None, self.start, max(self.end, latest.captured)
        )

    def objection(self, door: Door | None) -> str:
        """Say why the claim does not hold."""
        if door is None:
            return "the daemon has no camera of that name"
        if not self.timely:
            return "its timestamp is far from now; do the clocks agree?"
        return "no one face was live and alone throughout"


def read_claim(payload: bytes, config: NamesConfig) -> Claim | None:
    """Read a message that has just arrived. None means that it is sure of no face."""
    if len(payload) > MAX_BYTES:
        return None
    try:
        message = msgspec.json.decode(payload, type=_Message)
    except (ValueError, RecursionError):
        return None
    if message.type != "face" or not message.name.isprintable() or message.name == "unknown":
        return None
    if message.score < config.min_score:
        return None
    # The span runs on to the arrival, so that a recogniser whose clock is behind cannot pin a
    # photo's name on a live face that was there earlier.
    age, arrived = time.time() - message.timestamp, now()
    start = math.inf if age < -MAX_AHEAD else arrived - max(age, 0.0) - config.window
    return Claim(message.camera, message.name, start, arrived)
