"""The settings of the MQTT bridge: the `[mqtt]` section, and the options of `liveness mqtt`."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from liveness.config.camera import Text

PASSWORD_VARIABLE = "LIVENESS_MQTT_PASSWORD"
_PORTS = {"mqtt": 1883, "mqtts": 8883}


class MqttConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """Raises ValueError for a bad setting. No error repeats the URL, which may hold a password."""

    broker: str = "mqtt://localhost"
    """mqtt://host[:port], or mqtts:// for TLS."""
    username: Text | None = None
    password_file: Text | None = None
    ca_file: Text | None = None
    site: Text | None = None
    """Tells this bridge from others. By default the host's name, unless another host has it."""
    prefix: str = "liveness"
    discovery_prefix: str = "homeassistant"
    names: str | None = None
    """The topic on which a recogniser sends names."""
    window: Annotated[float, Meta(ge=0.2, le=5)] = 1.0
    """Seconds by which the recogniser's picture may be older than its timestamp."""
    min_score: Annotated[float, Meta(ge=0, le=1)] = 0.9
    """Frigate sends its best guess after every attempt, however poor."""
    allow_recording: bool = False
    snapshots: bool = False
    """Whether the audit trail's snapshot of each visit also goes to the broker."""

    def __post_init__(self) -> None:
        _, _, tls = self.address()
        if self.ca_file and not tls:
            raise ValueError("a CA file is for TLS, so the broker's URL must begin mqtts://")
        for topic in (self.prefix, self.discovery_prefix, self.names):
            if topic is not None and not _is_topic(topic):
                raise ValueError(f"{topic!r}: an MQTT topic is printable text without # or +")

    def address(self) -> tuple[str, int, bool]:
        """Return the host, the port and whether to use TLS."""
        if "@" in self.broker:
            raise ValueError(
                "the broker's URL takes no login: use --username and --password-file, "
                "or the keys username and password_file"
            )
        try:
            url = urlsplit(self.broker)
            port = url.port or _PORTS[url.scheme]
        except (ValueError, KeyError):
            url = urlsplit("")
        if url.scheme not in _PORTS or not url.hostname or url.path.strip("/") or url.query:
            raise ValueError("the broker's URL must be mqtt://host[:port] or mqtts://host[:port]")
        return url.hostname, port, url.scheme == "mqtts"


def _is_topic(text: str) -> bool:
    return text.isprintable() and re.fullmatch(r"[^#+$][^#+]{0,255}", text) is not None
