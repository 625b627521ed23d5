"""The sections for what is served over HTTP."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from liveness.config.camera import Text


class ViewConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The `[view]` section. Without one, no page is served."""

    host: Annotated[str, msgspec.Meta(min_length=1)] = "127.0.0.1"
    port: Annotated[int, msgspec.Meta(ge=0, le=65535)] = 8765
    """0 takes any free port."""
    token_file: str | None = None
    """Holds a lasting token. Without it, each start makes up a new one."""
    names: tuple[str, ...] = ()
    """Host names under which browsers may ask, besides `localhost` and the address itself."""


class MetricsConfig(Struct, frozen=True, forbid_unknown_fields=True):
    host: Text = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 9477
