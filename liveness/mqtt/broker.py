"""The connection to an MQTT broker, which comes back by itself."""

import logging
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from liveness.errors import LivenessError

log = logging.getLogger(__name__)
_PORTS = {"mqtt": 1883, "mqtts": 8883}
KEEPALIVE = 5
CONNECT_TIMEOUT = 15.0


@dataclass(frozen=True)
class BrokerConfig:
    """`url` is mqtt://host[:port], or mqtts:// for TLS."""

    url: str
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    ca_file: Path | None = None

    def address(self) -> tuple[str, int, bool]:
        """Return the host, the port and whether to use TLS. No error repeats the URL."""
        if "@" in self.url:
            raise LivenessError("the broker's URL takes no login: use --username, --password-file")
        try:
            url = urlsplit(self.url)
            port = url.port or _PORTS[url.scheme]
        except (ValueError, KeyError):
            url = urlsplit("")
        if url.scheme not in _PORTS or not url.hostname or url.path.strip("/") or url.query:
            raise LivenessError(
                "the broker's URL must be mqtt://host[:port] or mqtts://host[:port]"
            )
        if self.ca_file and url.scheme != "mqtts":
            raise LivenessError("--ca-file is for TLS, so the broker's URL must begin mqtts://")
        if self.password is not None and not self.username:
            raise LivenessError("an MQTT password needs a --username")
        return url.hostname, port, url.scheme == "mqtts"


def read_password(path: Path) -> str:
    """Return the one line of a password file, without the spaces around it."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            password = file.read(4096).strip()
    except UnicodeError:
        password = ""
    if not password or not password.isprintable():
        raise LivenessError(f"{path}: expected the password alone, on one line of UTF-8 text")
    return password


class Broker:
    """A context manager that keeps `status` at online, with offline as its last will.

    A first connection that fails is an error, since it is most likely a mistake in the settings.
    """

    def __init__(self, config: BrokerConfig, status: str) -> None:
        self.connections = 0
        """Rises with each connection, after which the broker may have forgotten everything."""
        self._host, self._port, tls = config.address()
        self._status = status
        self._topics: list[str] = []
        self._answered = threading.Event()
        self._refusal = "no answer; does the port expect TLS (mqtts://)?"
        # A fixed id makes the broker drop a dead connection, whose will could otherwise come late.
        self._client = client = Client(CallbackAPIVersion.VERSION2, client_id=status)
        client.will_set(status, "offline", qos=1, retain=True)
        client.reconnect_delay_set(min_delay=1, max_delay=4)
        client.on_connect, client.on_disconnect = self._connected, self._disconnected
        if config.username:
            client.username_pw_set(config.username, config.password)
        if tls:
            try:
                client.tls_set_context(ssl.create_default_context(cafile=config.ca_file))
            except OSError as error:
                raise LivenessError(f"{config.ca_file}: no PEM certificate: {error}") from error

    def listen(self, topic: str, on_message: Callable[[bytes], None]) -> None:
        """Before entering, ask for a topic's new messages. They come in another thread."""

        def receive(_client: Client, _data: Any, message: MQTTMessage) -> None:
            if not message.retain:
                on_message(bytes(message.payload))

        self._topics.append(topic)
        self._client.message_callback_add(topic, receive)

    def __enter__(self) -> Self:
        where = f"MQTT broker {self._host}:{self._port}"
        try:
            self._client.connect(self._host, self._port, KEEPALIVE)
        except (OSError, UnicodeError) as error:
            raise LivenessError(f"{where}: {error}") from error
        self._client.loop_start()
        self._answered.wait(CONNECT_TIMEOUT)
        if not self.connections:
            self.__exit__()
            raise LivenessError(f"{where}: {self._refusal}")
        return self

    def __exit__(self, *_: object) -> None:
        self._client.on_disconnect = None
        self.publish(self._status, "offline", retain=True)
        self._client.disconnect()
        self._client.loop_stop()

    def publish(self, topic: str, payload: str | bytes, retain: bool = False) -> None:
        """Send now or never: at QoS 0 nothing is stored and sent again when it is stale."""
        if self._client.is_connected():
            self._client.publish(topic, payload, qos=0, retain=retain)

    def _connected(self, client: Client, _data: Any, _flags: Any, code: ReasonCode, _: Any) -> None:
        if code.is_failure:
            self._refusal = f"refused the connection: {code}"
            if self.connections:
                log.warning("the broker %s", self._refusal)
        else:
            for topic in self._topics:
                client.subscribe(topic)
            client.publish(self._status, "online", retain=True)
            self.connections += 1
            log.info("connected to the broker at %s:%d", self._host, self._port)
        self._answered.set()

    def _disconnected(self, *_: Any) -> None:
        if self.connections:
            log.warning("lost the broker; trying again")
        self._answered.set()
