"""The bridge's topics. docs/mqtt.md lists them."""

import hashlib
import re
from dataclasses import dataclass


def slug(name: str) -> str:
    """Return a name as one topic level and Home Assistant id, distinct from every other name's."""
    plain = "_".join(re.findall(r"[A-Za-z0-9_]+(?:-[A-Za-z0-9_]+)*", name))
    if name and plain == name:
        return name
    return f"{plain[:40]}--{hashlib.sha256(name.encode()).hexdigest()[:12]}"


@dataclass(frozen=True)
class Topics:
    """The topics of one bridge. `site` tells it from the others on the broker."""

    site: str
    prefix: str = "liveness"
    discovery: str = "homeassistant"

    @property
    def status(self) -> str:
        return f"{self.prefix}/{slug(self.site)}/status"

    @property
    def owner(self) -> str:
        return f"{self.prefix}/{slug(self.site)}/owner"

    def of(self, camera: str, leaf: str) -> str:
        return f"{self.prefix}/{slug(self.site)}/{slug(camera)}/{leaf}"
