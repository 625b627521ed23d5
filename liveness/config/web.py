"""The sections for what is served over HTTP."""

from typing import Annotated

from msgspec import Meta, Struct

from liveness.config.camera import Text

Port = Annotated[int, Meta(ge=0, le=65535)]
"""0 takes any free port."""


class ViewConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[view]` section. Without one, no page is served."""

    host: Text = "127.0.0.1"
    port: Port = 8765
    token_file: str | None = None
    """Holds a lasting token. Without it, each start makes up a new one."""
    names: tuple[str, ...] = ()
    """Host names under which browsers may ask, besides `localhost` and the address itself."""


class MetricsConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[metrics]` section."""

    host: Text = "127.0.0.1"
    port: Port = 9477


class ApiConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[api]` section. Without one, there is no HTTP API."""

    host: Text = "127.0.0.1"
    port: Port = 8766
    token_file: Text | None = None
    """Without it the token is `LIVENESS_API_TOKEN`, or else one made once in the state folder."""
    model: Text | None = None
    """Judges posted pictures and clips. None is the shipped model."""
    max_megabytes: Annotated[float, Meta(gt=0, le=50)] = 10.0
    """The largest picture or clip that may be posted."""
    requests_per_second: Annotated[int, Meta(ge=1, le=1000)] = 100
