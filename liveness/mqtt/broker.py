"""The connection to an MQTT broker, which comes back by itself."""

import logging
import secrets
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from liveness.config.mqtt import PASSWORD_VARIABLE, MqttConfig
from liveness.config.secrets import read_secret
from liveness.errors import LivenessError

log = logging.getLogger(__name__)
KEEPALIVE = 5
CONNECT_TIMEOUT = 15.0


@dataclass(frozen=True)
class Credentials:
    """What the settings' files and the environment hold, read once."""

    password: str | None = field(repr=False)
    tls: ssl.SSLContext | None

    @classmethod
    def read(cls, config: MqttConfig) -> Self:
        password = read_secret(config.password_file, PASSWORD_VARIABLE)
        if password and not config.username:
            raise LivenessError("an MQTT password needs a username")
        _, _, tls = config.address()
        try:
            return cls(password, ssl.create_default_context(cafile=config.ca_file) if tls else None)
        except OSError as error:
            raise LivenessError(f"{config.ca_file}: no PEM certificate: {error}") from error


class Broker:
    """A context manager whose last will sets the topic `status` to offline.

    A first connection that fails is an error, since it is most likely a mistake in the settings.
    """

    def __init__(self, config: MqttConfig, credentials: Credentials, status: str) -> None:
        self.connections = 0
        """Rises with each connection, after which the broker may have forgotten everything."""
        self._host, self._port, _ = config.address()
        self._topics: list[str] = []
        self._answered = threading.Event()
        self._refusal = "no answer; does the port expect TLS (mqtts://)?"
        # Two bridges with one id would throw each other off the broker, turn by turn.
        client_id = f"liveness{secrets.token_hex(7)}"
        self._client = client = Client(CallbackAPIVersion.VERSION2, client_id=client_id)
        client.will_set(status, "offline", qos=1, retain=True)
        client.reconnect_delay_set(min_delay=1, max_delay=4)
        client.on_connect, client.on_disconnect = self._connected, self._disconnected
        if config.username:
            client.username_pw_set(config.username, credentials.password)
        if credentials.tls:
            client.tls_set_context(credentials.tls)

    def listen(self, topic: str, on_message: Callable[[bytes, bool], None]) -> None:
        """Before entering, ask for a topic. Another thread gives each payload and retain flag."""

        def receive(_client: Client, _data: Any, message: MQTTMessage) -> None:
            on_message(bytes(message.payload), message.retain)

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
            self.connections += 1
            log.info("connected to the broker at %s:%d", self._host, self._port)
        self._answered.set()

    def _disconnected(self, *_: Any) -> None:
        if self.connections:
            log.warning("lost the broker; trying again")
        self._answered.set()
