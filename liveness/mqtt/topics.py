"""The bridge's topics, and how Home Assistant discovers them. docs/mqtt.md lists them."""

import hashlib
import re
from dataclasses import dataclass
from typing import Any

from liveness.errors import LivenessError

EXPIRE_AFTER = 3
"""Seconds of silence after which Home Assistant shows an entity as unavailable."""
# A stalled broker delivers its backlog later, so the receiver has to check the expiry too.
_FRESH = "value_json.expires_at > as_timestamp(now())"
_ENTITIES = {
    "live": ("binary_sensor", "state", f"'ON' if value_json.live and {_FRESH} else 'OFF'"),
    "state": (
        "sensor",
        "state",
        f"'undecided' if value_json.live and not {_FRESH} else value_json.state",
    ),
    "reason": ("sensor", "state", "value_json.reason"),
    "person": ("sensor", "person", f"value_json.name if {_FRESH} else 'None'"),
}


def slug(name: str) -> str:
    """Return a name as one topic level and Home Assistant id, distinct from every other name's."""
    plain = "_".join(re.findall(r"[A-Za-z0-9_]+(?:-[A-Za-z0-9_]+)*", name))
    if name and plain == name:
        return name
    return f"{plain[:40]}--{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def check_topic(topic: str) -> None:
    """Refuse what cannot begin a topic that is published to."""
    if not re.fullmatch(r"[^#+$][^#+]{0,255}", topic) or not topic.isprintable():
        raise LivenessError(f"{topic!r}: an MQTT topic is printable text without # or +")


@dataclass(frozen=True)
class Topics:
    """The topics of one bridge. `site` tells it from the others on the broker."""

    site: str
    prefix: str = "liveness"
    discovery: str = "homeassistant"

    def __post_init__(self) -> None:
        check_topic(self.prefix)
        check_topic(self.discovery)

    @property
    def status(self) -> str:
        return f"{self.prefix}/{slug(self.site)}/status"

    def of(self, camera: str, leaf: str) -> str:
        return f"{self.prefix}/{slug(self.site)}/{slug(camera)}/{leaf}"

    def announcements(self, camera: str, with_person: bool) -> dict[str, dict[str, Any]]:
        """Return the discovery messages for one camera, by topic."""
        device = f"liveness/{slug(self.site)}/{slug(camera)}"
        node = f"liveness_{slug(self.site)}/{slug(camera)}"
        return {
            f"{self.discovery}/{component}/{node}_{entity}/config": {
                "name": entity.capitalize(),
                "unique_id": f"{device}/{entity}",
                "state_topic": self.of(camera, leaf),
                "value_template": f"{{{{ {template} }}}}",
                "expire_after": EXPIRE_AFTER,
                "availability_topic": self.status,
                "device": {"identifiers": [device], "name": camera, "model": "liveness"},
                # Turns it off if the bridge hangs. Home Assistant takes only whole seconds.
                **({"off_delay": 1} if entity == "live" else {}),
            }
            for entity, (component, leaf, template) in _ENTITIES.items()
            if with_person or entity != "person"
        }
