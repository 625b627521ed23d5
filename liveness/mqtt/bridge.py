"""Carries verdicts to an MQTT broker, and passes on the names of faces that were live."""

import logging
import math
import time
from collections import deque
from dataclasses import dataclass
from typing import Any

import msgspec

from liveness.client.clock import now
from liveness.client.feed import Feed
from liveness.client.reading import Reading
from liveness.mqtt.broker import Broker
from liveness.mqtt.names import Claim, NamesConfig, read_claim
from liveness.mqtt.topics import Topics, check_topic

log = logging.getLogger(__name__)
HEARTBEAT = 1.0
LIVE_HEARTBEAT = 0.15
"""Short enough that each `live` is renewed before it expires."""


@dataclass
class _Told:
    """What the broker was last told about a camera."""

    connection: int = 0
    gist: object = None
    at: float = -math.inf


class Bridge:
    """Call `step` in a loop. Make it before entering `broker`."""

    def __init__(
        self, feed: Feed, broker: Broker, topics: Topics, names: NamesConfig | None
    ) -> None:
        self._feed, self._broker, self._topics = feed, broker, topics
        self._with_names = names is not None
        self._told: dict[str, _Told] = {}
        self._claims: deque[Claim] = deque(maxlen=256)
        if names is not None:
            check_topic(names.topic)
            broker.listen(names.topic, lambda payload: self._hear(read_claim(payload, names)))

    def step(self) -> None:
        """Wait briefly for verdicts, and send what is due."""
        self._feed.wait()
        self._feed.read()
        for camera, door in self._feed.doors.items():
            self._tell(camera, door.latest())
        for _ in range(len(self._claims)):
            self._settle(self._claims.popleft())

    def withdraw(self) -> None:
        """Send a last "not live" for every camera."""
        for camera in self._told:
            self._tell(camera, Reading(None, "bridge_stopped"))

    def _tell(self, camera: str, reading: Reading) -> None:
        told = self._told.setdefault(camera, _Told())
        if told.connection != self._broker.connections:
            told.connection, told.gist = self._broker.connections, None
            for topic, entity in self._topics.announcements(camera, self._with_names).items():
                self._broker.publish(topic, msgspec.json.encode(entity), retain=True)
        state, reason = reading.status
        gist, live = (state, reason, reading.identity), state == "live"
        if gist != told.gist or now() - told.at >= (LIVE_HEARTBEAT if live else HEARTBEAT):
            told.gist, told.at = gist, now()
            self._send(camera, "state", reading, live=live, state=state, reason=reason)

    def _send(self, camera: str, leaf: str, reading: Reading, **fields: Any) -> None:
        expires_at = time.time() + reading.remaining
        body = {"camera": camera, **fields, "track": reading.track, "expires_at": expires_at}
        self._broker.publish(self._topics.of(camera, leaf), msgspec.json.encode(body))

    def _hear(self, claim: Claim | None) -> None:
        if claim:
            self._claims.append(claim)

    def _settle(self, claim: Claim) -> None:
        door = self._feed.doors.get(claim.camera)
        holds = claim.holds_at(door)
        if holds is None:
            self._claims.append(claim)
        elif holds and door:
            self._send(claim.camera, "person", door.latest(), name=claim.name)
        else:
            log.info("held back a name at %r: %s", claim.camera, claim.objection(door))
