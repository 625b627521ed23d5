"""The messages, written once for both ends. docs/protocol.md describes them."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeVar, get_args

from liveness.client.endpoints import default_endpoint as default_endpoint

PROTOCOL = "1.1"
LIFETIME = 0.5
"""Seconds for which a verdict holds, counted from the capture of its frame."""
MAX_MESSAGE_BYTES = 65_536
MAX_PICTURE_BYTES = 16_000_000
MAX_NAME_BYTES = 128

VERDICT, VISIT, FACE, FRAME, PING = b"verdict/", b"visit/", b"face/", b"frame/", b"clock/"
"""Topic prefixes. A camera's name follows, or in a ping a random token."""

State = Literal["live", "spoof", "undecided", "no_face", "camera_down"]
Origin = Literal["camera", "recording", "simulated"]
Outcome = Literal["live", "attack", "undecided"]
Box = tuple[int, int, int, int]
"""Left, top, width and height, in pixels of the frame."""


class MalformedError(ValueError):
    """A message breaks the protocol. It counts as "not live"."""


@dataclass(frozen=True, slots=True)
class FaceVerdict:
    """What the daemon makes of one face."""

    track: int
    box: Box
    state: State
    reason: str
    score: float
    threshold: float
    live_bound: float


@dataclass(frozen=True, slots=True)
class Verdict:
    """What the daemon makes of one frame of one camera. Faces come largest first."""

    camera: str
    run: str
    seq: int
    captured_at: float
    expires_at: float
    state: State
    reason: str
    origin: Origin
    calibrated: bool
    faces: tuple[FaceVerdict, ...]
    visit: str | None = None
    """Stays the same for one person's stay. It is bookkeeping, and says nothing of liveness."""
    hint: str | None = None
    """One short sentence for the visitor."""
    challenge: str | None = None
    """The way in which the visitor is asked to turn: their own "left" or "right", or "ahead"."""
    drift: bool = False
    """Whether the picture has drifted from the camera's calibration."""
    protocol: str = PROTOCOL
    """The version that the sender speaks."""

    def to_dict(self) -> dict[str, Any]:
        """Return the message's JSON object."""
        # Spelt out, because `dataclasses.asdict` copies deeply and this runs for every frame.
        return {
            "protocol": self.protocol,
            "camera": self.camera,
            "run": self.run,
            "seq": self.seq,
            "captured_at": self.captured_at,
            "expires_at": self.expires_at,
            "state": self.state,
            "reason": self.reason,
            "origin": self.origin,
            "calibrated": self.calibrated,
            "faces": [
                {name: getattr(face, name) for name in FaceVerdict.__slots__} for face in self.faces
            ],
            "visit": self.visit,
            "hint": self.hint,
            "challenge": self.challenge,
            "drift": self.drift,
        }


@dataclass(frozen=True, slots=True)
class Scores:
    """The scores of those frames of a visit that were good enough to judge."""

    lowest: float
    mean: float
    highest: float


@dataclass(frozen=True, slots=True)
class Visit:
    """One person's stay, after it has ended. It is a record, and never opens a door."""

    camera: str
    visit: str
    """As in the verdicts of that stay."""
    start: float
    """Unix seconds."""
    duration: float
    outcome: Outcome
    reason: str
    scores: Scores | None
    """None if no frame was good enough to judge."""
    seconds_to_live: float | None
    model_id: str
    origin: Origin

    def to_dict(self) -> dict[str, Any]:
        """Return the message's JSON object."""
        return {"protocol": PROTOCOL, **asdict(self)}


@dataclass(frozen=True, slots=True)
class Delivery:
    """What lets a subscriber time a verdict with no wall clock, and see what it has missed.

    The times are seconds on the daemon's monotonic clock.
    """

    captured: float
    sent: float
    pings: dict[str, float]
    """When each ping since this camera's previous verdict arrived, by token."""
    count: int
    """Rises by exactly one with each verdict of this camera."""
    cameras: Sequence[str]
    """All the cameras of the daemon."""
    pictures: Sequence[str] | None = None
    """Which of "faces" and "frames" this socket offers. A daemon of protocol 1.0 does not say."""


@dataclass(frozen=True, slots=True)
class Picture:
    """Pixels of the frame behind the verdict with this camera, run and seq."""

    camera: str
    run: str
    seq: int
    width: int
    height: int
    data: bytes
    """Rows of RGB for a face, a JPEG file for a whole frame."""
    track: int | None = None
    box: Box | None = None
    """Where the face is within this picture. Whole frames have no track or box."""


def check_camera_name(name: str) -> None:
    """Raise ValueError unless `name` can name a camera."""
    if not name.strip() or not name.isprintable() or len(name.encode()) > MAX_NAME_BYTES:
        raise ValueError(f"a camera's name must be 1 to {MAX_NAME_BYTES} bytes of printable text")


def encode(verdict: Verdict, delivery: Delivery | None = None) -> list[bytes]:
    """Return the two frames of a verdict."""
    body = verdict.to_dict()
    if delivery:
        body["delivery"] = {name: getattr(delivery, name) for name in Delivery.__slots__}
    return [VERDICT + verdict.camera.encode(), _to_json(body).encode()]


def decode(frames: Sequence[bytes]) -> tuple[Verdict, Delivery | None]:
    """Read a verdict, or raise MalformedError."""
    body = _body(frames, 2, VERDICT)
    verdict = Verdict(
        body["camera"],
        _text(body.get("run")),
        _typed(body.get("seq"), int),
        _number(body.get("captured_at")),
        _number(body.get("expires_at")),
        _one_of(body.get("state"), _STATES),
        _reason(body),
        _one_of(body.get("origin"), _ORIGINS),
        _typed(body.get("calibrated"), bool),
        tuple(_face(_typed(face, dict)) for face in _typed(body.get("faces"), list)),
        _optional(_text, body.get("visit")),
        _optional(_text, body.get("hint")),
        _optional(_text, body.get("challenge")),
        _typed(body.get("drift", False), bool),
        body["protocol"],
    )
    return verdict, _delivery(_typed(body["delivery"], dict)) if "delivery" in body else None


def encode_visit(visit: Visit) -> list[bytes]:
    """Return the two frames of a finished visit."""
    return [VISIT + visit.camera.encode(), _to_json(visit.to_dict()).encode()]


def decode_visit(frames: Sequence[bytes]) -> Visit:
    """Read a finished visit, or raise MalformedError."""
    body = _body(frames, 2, VISIT)
    return Visit(
        body["camera"],
        _text(body.get("visit")),
        _number(body.get("start")),
        _number(body.get("duration")),
        _one_of(body.get("outcome"), _OUTCOMES),
        _reason(body),
        _optional(_scores, body.get("scores")),
        _optional(_number, body.get("seconds_to_live")),
        _text(body.get("model_id")),
        _one_of(body.get("origin"), _ORIGINS),
    )


def encode_picture(picture: Picture) -> list[bytes]:
    """Return the three frames of a judged face or of a whole frame."""
    body = {name: getattr(picture, name) for name in Picture.__slots__ if name != "data"}
    topic = (FACE if picture.box else FRAME) + picture.camera.encode()
    return [topic, _to_json({"protocol": PROTOCOL, **body}).encode(), picture.data]


def decode_picture(frames: Sequence[bytes]) -> Picture:
    """Read a judged face or a whole frame, or raise MalformedError."""
    is_face = bool(frames) and frames[0].startswith(FACE)
    body = _body(frames, 3, FACE if is_face else FRAME)
    width, height = _typed(body.get("width"), int), _typed(body.get("height"), int)
    if min(width, height) < 1 or (is_face and len(frames[2]) != width * height * 3):
        raise MalformedError("the picture's size does not match its pixels")
    run, seq = _text(body.get("run")), _typed(body.get("seq"), int)
    face = (_typed(body.get("track"), int), _box(body.get("box"))) if is_face else (None, None)
    return Picture(body["camera"], run, seq, width, height, frames[2], *face)


def _refuse_constant(name: str) -> None:
    raise MalformedError(f"{name} is not JSON")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Parsers differ on which of two equal keys counts, so neither does."""
    members = dict(pairs)
    if len(members) != len(pairs):
        raise MalformedError("a key is repeated")
    return members


_Value = TypeVar("_Value")
_STATES, _ORIGINS, _OUTCOMES = get_args(State), get_args(Origin), get_args(Outcome)
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode
_from_json = json.JSONDecoder(
    parse_constant=_refuse_constant, object_pairs_hook=_unique_keys
).decode
_SAME_MAJOR = re.compile(rf"{PROTOCOL.partition('.')[0]}\.[0-9]+")


def _body(frames: Sequence[bytes], count: int, prefix: bytes) -> dict[str, Any]:
    """Check what all messages share, and return the JSON object."""
    if len(frames) != count:
        raise MalformedError(f"expected {count} frames, got {len(frames)}")
    if len(frames[1]) > MAX_MESSAGE_BYTES:
        raise MalformedError(f"larger than {MAX_MESSAGE_BYTES} bytes")
    try:
        body: dict[str, Any] = _typed(_from_json(frames[1].decode()), dict)
        check_camera_name(_text(body.get("camera")))
    except (ValueError, RecursionError) as error:
        raise MalformedError(str(error)) from error
    if not _SAME_MAJOR.fullmatch(_text(body.get("protocol"))):
        raise MalformedError(f"protocol {body['protocol']} is not compatible with {PROTOCOL}")
    if frames[0] != prefix + body["camera"].encode():
        raise MalformedError("the topic does not match the camera")
    return body


def _face(face: dict[str, Any]) -> FaceVerdict:
    return FaceVerdict(
        _typed(face.get("track"), int),
        _box(face.get("box")),
        _one_of(face.get("state"), _STATES),
        _reason(face),
        _number(face.get("score")),
        _number(face.get("threshold")),
        _number(face.get("live_bound")),
    )


def _delivery(body: dict[str, Any]) -> Delivery:
    return Delivery(
        _number(body.get("captured")),
        _number(body.get("sent")),
        {token: _number(at) for token, at in _typed(body.get("pings"), dict).items()},
        _typed(body.get("count"), int),
        _texts(body.get("cameras")),
        _optional(_texts, body.get("pictures")),
    )


def _scores(value: object) -> Scores:
    return Scores(*(_number(_typed(value, dict).get(name)) for name in Scores.__slots__))


def _optional(read: Callable[[object], _Value], value: object) -> _Value | None:
    return None if value is None else read(value)


def _texts(value: object) -> tuple[str, ...]:
    return tuple(map(_text, _typed(value, list)))


def _typed(value: object, kind: type) -> Any:
    if type(value) is not kind:  # not isinstance, which would take true for a number
        raise MalformedError(f"expected {kind.__name__}, got {type(value).__name__}")
    return value


def _text(value: object) -> str:
    text: str = _typed(value, str)
    if not text.isprintable():
        raise MalformedError("text holds a control character")
    return text


def _reason(body: dict[str, Any]) -> str:
    return "" if body.get("reason", 0) is None else _text(body.get("reason"))


def _number(value: Any) -> float:
    if type(value) not in (int, float) or not -1e18 < value < 1e18:
        raise MalformedError("expected a finite number")
    return float(value)


def _one_of(value: object, choices: tuple[str, ...]) -> Any:
    if value not in choices:
        raise MalformedError(f"expected one of {', '.join(choices)}")
    return value


def _box(value: object) -> Box:
    if len(sides := _typed(value, list)) != 4:
        raise MalformedError("a box has four numbers")
    left, top, width, height = (round(_number(side)) for side in sides)
    return left, top, width, height
