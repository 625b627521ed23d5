"""Keeps two bridges from publishing under one site's name, as hosts with one name would."""

import hashlib
import math
import secrets
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from liveness.client.clock import now
from liveness.errors import LivenessError
from liveness.files import write_atomically
from liveness.mqtt.broker import Broker
from liveness.mqtt.topics import Topics

ANSWER_SECONDS = 1.0
"""How long a bridge that holds the site has to say so."""
ECHO_SECONDS = 5.0
MACHINE_ID = Path("/etc/machine-id")
INTERFACES = Path("/sys/class/net")


class SiteTaken(LivenessError):
    """Another bridge has the site's name."""

    def __init__(self, site: str, by_twin: bool) -> None:
        super().__init__(
            f"another bridge on this broker is the site {site!r}; "
            "give this one a name of its own with --site or the key site"
        )
        self.by_twin = by_twin
        """The other one has this one's identity, so a name made from that would not help."""


class Identity:
    """What tells one bridge from all others, and is the same at its next start."""

    def __init__(self, state: Path, endpoint: str, camera: str | None) -> None:
        self._folder = state / "mqtt"
        # Copies of one disk image share the machine id, but not the network card.
        parts = (_read(MACHINE_ID) or self._token(), _hardware_address(), endpoint, camera)
        self.id = hashlib.sha256(repr(("liveness", *parts)).encode()).hexdigest()[:16]

    def site(self, host_name: str) -> str:
        """Return the host's name, with a suffix if that name was ever found taken."""
        return f"{host_name}-{self.id[:6]}" if self.has_moved else host_name

    @property
    def has_moved(self) -> bool:
        return (self._folder / f"moved-{self.id}").exists()

    def move(self) -> None:
        """Take the suffix for good: a broker that restarts may forget who was there first."""
        self._write(f"moved-{self.id}", "")

    def _token(self) -> str:
        """Stands in for the machine id, which containers lack."""
        return _read(self._folder / "host") or self._write("host", secrets.token_hex(16))

    def _write(self, name: str, text: str) -> str:
        with suppress(OSError):  # writing then fails too, and says why
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(self._folder / name, text.encode())
        return text


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="ascii", errors="replace").strip()
    except OSError:
        return ""


def _hardware_address() -> str:
    """Return the permanent address of the first physical network interface, if there is one."""
    interfaces = (device.parent for device in sorted(INTERFACES.glob("*/device")))
    permanent = (path for path in interfaces if _read(path / "addr_assign_type") == "0")
    return next((_read(path / "address") for path in permanent), "")


class _Word(msgspec.Struct):
    says: Literal["ask", "mine"]
    bridge: str
    run: str


class SiteClaim:
    """Asks on the site's `owner` topic whether the name is free, after every connection.

    The owner's claim is retained, so it holds while that host is off. Of two claims at once, the
    one that the broker delivers first wins. A name that the operator has `chosen` may be taken
    from a bridge that does not answer, as when a host is replaced.
    """

    def __init__(self, broker: Broker, topics: Topics, bridge: str, chosen: bool) -> None:
        self._broker, self._topics, self._bridge, self._chosen = broker, topics, bridge, chosen
        self._run = secrets.token_hex(8)
        self._inbox: deque[tuple[bytes, bool]] = deque(maxlen=64)
        self._connection = 0
        self._phase: Literal["asking", "claiming", "held"] = "asking"
        self._since = math.inf
        self._ever_held = self._shown_offline = False
        self.grants = 0
        """Rises each time that the site is won, after which the broker must be told everything."""
        broker.listen(topics.owner, lambda *message: self._inbox.append(message))
        broker.listen(topics.status, self._hear_status)

    @property
    def held(self) -> bool:
        """Whether this bridge may publish under the site's name."""
        return self._phase == "held" and self._connection == self._broker.connections

    def step(self) -> None:
        """Call it often. Raises SiteTaken."""
        if self._connection != self._broker.connections:
            self._connection = self._broker.connections
            self._ask()
        while self._inbox:
            payload, retained = self._inbox.popleft()
            with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
                self._hear(msgspec.json.decode(payload, type=_Word), retained)
        waited = now() - self._since
        if self._phase == "asking" and waited > ANSWER_SECONDS:
            self._phase, self._since = "claiming", now()
            self._say("mine")
        elif self._phase == "claiming" and waited > ECHO_SECONDS:
            self._go_on_unheard()
        if self.held and self._shown_offline:
            self._shown_offline = False
            self._broker.publish(self._topics.status, "online", retain=True)

    def release(self) -> None:
        if self.held:
            self._broker.publish(self._topics.status, "offline", retain=True)

    def _hear(self, word: _Word, retained: bool) -> None:
        twin = word.bridge == self._bridge
        if word.run == self._run:
            if self._phase == "claiming" and word.says == "mine" and not retained:
                self._hold()
        elif word.says == "ask":
            if self._phase == "held":
                self._say("mine")
        elif self._phase == "held":
            self._ask()
        elif not retained or not (twin or self._chosen):
            raise SiteTaken(self._topics.site, twin)

    def _hear_status(self, payload: bytes, _retained: bool) -> None:
        """The last will of an earlier run may come late."""
        self._shown_offline |= payload == b"offline"

    def _go_on_unheard(self) -> None:
        """The broker's access rules hide the topic, or the broker has stalled."""
        if self._chosen:
            self._hold()
        elif self._ever_held:
            self._ask()
        else:
            raise LivenessError(
                f"cannot tell whether the site's name is free: let this login read and write "
                f"{self._topics.owner}, or choose the name with --site or the key site"
            )

    def _ask(self) -> None:
        self._phase, self._since = "asking", now()
        self._say("ask")

    def _hold(self) -> None:
        self._phase = "held"
        self._ever_held = self._shown_offline = True
        self.grants += 1

    def _say(self, says: Literal["ask", "mine"]) -> None:
        word = msgspec.json.encode(_Word(says, self._bridge, self._run))
        self._broker.publish(self._topics.owner, word, retain=says == "mine")
