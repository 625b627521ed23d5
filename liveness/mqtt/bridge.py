"""Carries verdicts and visits to an MQTT broker, and passes on the names of live faces."""

import logging
import math
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from liveness.client.clock import now
from liveness.client.feed import Feed
from liveness.client.protocol import Visit
from liveness.client.reading import Reading
from liveness.config.mqtt import MqttConfig
from liveness.mqtt.broker import Broker
from liveness.mqtt.discovery import announcements
from liveness.mqtt.names import Claim, ClaimReader, NameGate
from liveness.mqtt.site import SiteClaim
from liveness.mqtt.topics import Topics

log = logging.getLogger(__name__)
HEARTBEAT = 1.0
NAMES_HEARTBEAT = 0.25
"""The Person entity expires after one second of silence."""
LIVE_HEARTBEAT = 0.15
"""Short enough that each `live` is renewed before it expires."""
NEEDS_LIGHT = ("too_dark", "monochrome")

Snapshots = Callable[[Visit], bytes | None]
"""Returns the JPEG that was kept of a visit."""


@dataclass
class _Camera:
    """The names at a camera, and what the broker was last told about it."""

    names: NameGate
    grant: int = 0
    said: object = None
    said_at: float = -math.inf


class Bridge:
    """Call `step` in a loop. Make it before entering `broker`."""

    def __init__(
        self,
        feed: Feed,
        broker: Broker,
        site: SiteClaim,
        topics: Topics,
        config: MqttConfig,
        snapshots: Snapshots | None,
    ) -> None:
        self._feed, self._broker, self._site, self._topics = feed, broker, site, topics
        self._config, self._snapshots = config, snapshots
        self._cameras: dict[str, _Camera] = {}
        self._attacks: Counter[str] = Counter()
        self._reader = ClaimReader()
        self._claims: deque[Claim] = deque(maxlen=256)
        if config.names:
            broker.listen(config.names, self._hear)

    def step(self) -> None:
        """Wait briefly for verdicts, and send what is due."""
        self._feed.wait()
        for reading in self._feed.read():
            self._note(reading)
        self._site.step()
        for visit in self._feed.take_visits():
            self._send_visit(visit)
        while self._claims:
            self._route(self._claims.popleft())
        for name, state in self._feed.doors.items():
            reading = state.latest()
            self._pass_names(name, reading)
            self._send_state(name, reading)

    def withdraw(self) -> None:
        """Send a last "not live" for every camera, and go offline."""
        for name in self._cameras:
            self._send_state(name, Reading(None, "bridge_stopped"))
        self._site.release()

    def _camera(self, name: str) -> _Camera:
        if name not in self._cameras:
            self._cameras[name] = _Camera(NameGate(self._config.window))
        return self._cameras[name]

    def _publish(self, topic: str, payload: bytes, retain: bool = False) -> None:
        if self._site.held:
            self._broker.publish(topic, payload, retain)

    def _announce(self, name: str) -> None:
        person, snapshot = bool(self._config.names), self._snapshots is not None
        entities = announcements(self._topics, name, person=person, snapshot=snapshot)
        for topic, entity in entities.items():
            self._publish(topic, msgspec.json.encode(entity) if entity else b"", retain=True)

    def _send_state(self, name: str, reading: Reading) -> None:
        camera = self._camera(name)
        if camera.grant != self._site.grants:
            camera.grant, camera.said = self._site.grants, None
            self._announce(name)
        state, reason = reading.status
        live, verdict = state == "live", reading.verdict
        fields = {
            "live": live,
            "state": state,
            "reason": reason,
            "name": camera.names.name if live else None,
            "hint": verdict and verdict.hint,
            "needs_light": reason in NEEDS_LIGHT,
            "drift": bool(verdict and verdict.drift),
            "attack_attempts": self._attacks[name],
        }
        said = (fields, reading.identity, verdict and verdict.visit)
        interval = LIVE_HEARTBEAT if live else NAMES_HEARTBEAT if self._config.names else HEARTBEAT
        if said != camera.said or now() - camera.said_at >= interval:
            camera.said, camera.said_at = said, now()
            self._send(name, "state", reading, **fields)

    def _send(self, camera: str, leaf: str, reading: Reading, **fields: Any) -> None:
        body = {
            "camera": camera,
            **fields,
            "track": reading.track,
            "visit": reading.verdict and reading.verdict.visit,
            "expires_at": time.time() + reading.remaining,
        }
        self._publish(self._topics.of(camera, leaf), msgspec.json.encode(body))

    def _send_visit(self, visit: Visit) -> None:
        if visit.origin != "camera" and not self._config.allow_recording:
            return
        self._attacks[visit.camera] += visit.outcome == "attack"
        # The picture goes first, so that an automation on the event finds it there.
        if self._snapshots and (jpeg := self._snapshots(visit)):
            self._publish(self._topics.of(visit.camera, "snapshot"), jpeg)
        body = msgspec.json.encode(visit.to_dict())
        self._publish(self._topics.of(visit.camera, "last_visit"), body, retain=True)
        self._publish(self._topics.of(visit.camera, "visit"), body)

    def _note(self, reading: Reading) -> None:
        if reading.verdict is None:
            for camera in self._cameras.values():
                camera.names.interrupt(now())
        elif reading.refusal:
            self._camera(reading.verdict.camera).names.interrupt(now())
        else:
            self._camera(reading.verdict.camera).names.note(reading.verdict, reading.captured)

    def _hear(self, payload: bytes, retained: bool) -> None:
        if not retained and (claim := self._reader.read(payload, now(), time.time())):
            self._claims.append(claim)

    def _route(self, claim: Claim) -> None:
        if claim.score < self._config.min_score:
            _held_back(claim, f"its score is missing or under {self._config.min_score}")
        elif camera := self._cameras.get(claim.camera):
            camera.names.hear(claim)
        else:
            _held_back(claim, "the daemon has no camera of that name")

    def _pass_names(self, name: str, reading: Reading) -> None:
        settled = self._camera(name).names.settle(reading.live)
        for claim, objection in settled:
            if objection:
                _held_back(claim, objection)
        for person in dict.fromkeys(claim.name for claim, objection in settled if not objection):
            self._send(name, "person", reading, name=person)


def _held_back(claim: Claim, why: str) -> None:
    log.info("held back a name at %r: %s", claim.camera, why)
