"""The sections for subscribers on other hosts, for pictures and for the audit trail."""

from typing import Annotated

from msgspec import Meta, Struct

from liveness.client.endpoints import tcp_address
from liveness.client.keyfile import is_key
from liveness.errors import LivenessError


class RemoteConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[remote]` section: subscribers on other hosts, encrypted and authenticated."""

    endpoint: str
    key: str
    """The daemon's key file, from `liveness keygen`."""
    clients: tuple[str, ...] = ()
    """The public keys that may subscribe."""
    pictures: bool = False
    """Whether these clients may also have what `[pictures]` allows, on the next port up."""

    def __post_init__(self) -> None:
        try:
            tcp_address(self.endpoint)
        except LivenessError:
            raise ValueError("`endpoint` must look like tcp://0.0.0.0:5570") from None
        for index, key in enumerate(self.clients):
            if not is_key(key):
                raise ValueError(f"`clients[{index}]` is not a public key from `liveness keygen`")


class PicturesConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[pictures]` section: which pictures may leave the daemon."""

    faces: bool = False
    """The face that was judged live."""
    frames: bool = False
    """Whole frames, in every state."""


class AuditConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[audit]` section."""

    enabled: bool = True
    max_megabytes: Annotated[float, Meta(ge=0.001, le=10_000)] = 10
    snapshots: bool = False
    """Whether to keep one picture of each visit."""
    snapshot_days: Annotated[float, Meta(gt=0, le=3650)] = 7
    snapshot_megabytes: Annotated[float, Meta(ge=1, le=10_000)] = 100

    def __post_init__(self) -> None:
        if self.snapshots and not self.enabled:
            raise ValueError("`snapshots` belong to the trail, so they need `enabled = true`")
