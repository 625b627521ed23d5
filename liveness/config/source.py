"""What a source string means, and how to speak of it without giving a password away.

Nothing here loads NumPy or OpenCV, so the supervisor and the config can use it.
"""

import re
from typing import Annotated, Literal
from urllib.parse import SplitResult, quote, urlsplit

import msgspec

from liveness.client.protocol import Origin
from liveness.config.secrets import read_secret
from liveness.errors import LivenessError

Kind = Literal["device", "stream", "recording", "simulated"]
SIMULATED = "simulated:"
SCHEMES = ("rtsp", "rtsps", "rtmp", "http", "https", "tcp", "udp")
PASSWORD, PASSWORD_VARIABLE = "{password}", "LIVENESS_CAMERA_PASSWORD"
MAX_FRAME_PIXELS = 20_000_000
"""The largest frame that the daemon takes: above 4K video and 16-megapixel cameras."""
FINGERPRINT = r"(?i)\A(sha256:)?([0-9a-f]{2}:?){32}\Z"
_MISTYPED = re.compile(
    r"""^\s*(rtsps?|rtmp|https?)(:|\W?(//|\\\\))  # rtsp//host, rtsp:/host
    | :.*@                                      # admin:secret@host
    | [?&].*=                                   # host/video.cgi?pwd=secret
    | (pass|passwd|password|pwd|token)=         # host/user=admin_password=secret
    | ^[\w.-]+:\d+/                             # host:7441/secret""",
    re.IGNORECASE | re.VERBOSE,
)

Side = Annotated[int, msgspec.Meta(ge=32, le=8192)]
Offset = Annotated[int, msgspec.Meta(ge=0, le=8192)]


class CameraError(LivenessError):
    """A camera gives no frames. `reason` is the code that subscribers get with `camera_down`."""

    def __init__(self, reason: str, text: str) -> None:
        super().__init__(text)
        self.reason = reason


class Capture(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where frames come from and how they are cut. docs/configuration.md explains each field."""

    source: Annotated[int, msgspec.Meta(ge=0)] | str = 0
    format: Annotated[str, msgspec.Meta(pattern=r"\A[ -~]{4}\Z")] | None = None
    size: tuple[Side, Side] | None = None
    fps: Annotated[float, msgspec.Meta(ge=1, le=120)] | None = None
    rotation: Literal[0, 90, 180, 270] = 0
    region: tuple[Offset, Offset, Side, Side] | None = None
    loop: bool = False
    realtime: bool = True
    password_file: str | None = None
    certificate: Annotated[str, msgspec.Meta(pattern=FINGERPRINT)] | None = None
    ffmpeg_options: dict[str, str | bool | int | float] | None = None

    @property
    def kind(self) -> Kind:
        return kind_of(str(self.source))

    @property
    def origin(self) -> Origin:
        kind = self.kind
        return kind if kind == "recording" or kind == "simulated" else "camera"

    def url(self) -> str:
        """Return a stream's address as FFmpeg wants it, password included."""
        scheme, _, rest = str(self.source).partition("://")
        if PASSWORD in rest:
            password = read_secret(self.password_file, PASSWORD_VARIABLE)
            if password is None:
                mend = f"set password_file or {PASSWORD_VARIABLE}"
                raise LivenessError(f"`source` holds {PASSWORD}; {mend}")
            rest = rest.replace(PASSWORD, quote(password, safe=""))
        elif self.password_file:
            raise LivenessError(f"password_file is set; write {PASSWORD} in `source` for it")
        return f"{scheme.lower()}://{rest}"

    @property
    def label(self) -> str:
        """The source as it may appear in logs and errors."""
        source = str(self.source)
        return f"/dev/video{source}" if _is_index(source) else masked(source)

    def __repr__(self) -> str:
        return f"<capture from {self.label}>"


def too_large(label: str) -> CameraError:
    return CameraError(
        "unusable", f"{label}: frames are over the limit of {MAX_FRAME_PIXELS:,} pixels"
    )


def kind_of(source: str) -> Kind:
    if source.startswith(SIMULATED):
        return "simulated"
    if _is_index(source) or (source.startswith("/dev/") and not source.startswith("/dev/shm/")):
        return "device"
    return "stream" if _looks_like_url(source) else "recording"


def masked(source: str) -> str:
    """Cut a URL down to its host: cameras take passwords before it, in the path or in the query."""
    if not _looks_like_url(source):
        return source
    # A host is shown only if no later "@" could mean that it is really part of a password.
    found = re.fullmatch(r"(\w+://)(?:[^/?#]*@)?([\w.-]+|\[[\w:.]+\])(:\d+)?([/?][^@]*)?", source)
    if found is None:
        return "(a URL, not shown)"
    scheme, host, port, rest = found.groups("")
    return f"{scheme}{host}{port}{'/...' if len(rest) > 1 else ''}"


def check_source(source: str) -> None:
    """Raise ValueError, without quoting the source, if it cannot name any camera."""
    if not source or re.search(r"[\x00-\x1f]", source):
        raise ValueError("is empty or holds a control character")
    if kind_of(source) != "stream":
        return
    if source.partition("://")[0].lower() not in SCHEMES:
        starts = ", ".join(f"{scheme}://" for scheme in SCHEMES)
        raise ValueError(f"a URL must start with one of {starts}; for a file, start with ./")
    try:
        parts = urlsplit(source)
        whole = bool(parts.hostname) and parts.port != 0 and not _cuts_a_password(source, parts)
    except ValueError:
        whole = False
    if not whole:
        raise ValueError(
            "the URL has no valid host and port; in a password, write / ? # @ as %2F %3F %23 %40"
        )


def _cuts_a_password(source: str, parts: SplitResult) -> bool:
    """In `admin:2024/x@camera` a parser sees the host `admin`, and would send it the rest."""
    before, at, _ = source.partition("://")[2].removeprefix(parts.netloc).partition("@")
    host = parts.hostname or ""
    numeric = re.fullmatch(r"(\d+\.){3}\d+|.*:.*|localhost", host)
    return bool(at) and ":" in parts.netloc and not (numeric or ("." in host and "=" in before))


def _is_index(source: str) -> bool:
    return source.isascii() and source.isdigit()


def _looks_like_url(source: str) -> bool:
    """Include mistyped ones, which must not be echoed as paths."""
    if "://" in source:
        return True
    return not re.match(r"(~|\.{0,2})/(?!/)", source) and _MISTYPED.search(source) is not None
