"""What the API takes and gives. The checks and the OpenAPI document both come from these types."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from liveness.client.protocol import Box, FaceVerdict, Origin, Outcome, State, Visit
from liveness.service.web.recent import MAX_VISITS

MAX_WAIT = 60
MAX_CLIP_FRAMES = 600
JUDGING_SECONDS = 120

_Camera = Annotated[str, Meta(description="A camera's name. Needed if there are several.")]
_AllowRecording = Annotated[
    bool, Meta(description="Let a recording or a simulation be `live`. For tests only.")
]


class Query(Struct, forbid_unknown_fields=True):
    pass


class EventsQuery(Query):
    camera: _Camera = ""
    allow_recording: _AllowRecording = False


class VerdictQuery(EventsQuery):
    wait: Annotated[float, Meta(ge=0, le=MAX_WAIT, description="Seconds to wait for `live`.")] = 0


class VisitsQuery(Query):
    camera: Annotated[str, Meta(description="A camera's name. Left out, every camera.")] = ""
    limit: Annotated[int, Meta(ge=1, le=MAX_VISITS)] = 20


class Error(Struct):
    """Why a request was refused."""

    error: str


class TimedVerdict(Struct):
    """A camera's verdict. It holds until `expires_after` seconds after the request was sent."""

    protocol: str
    camera: str
    run: str
    seq: int
    captured_at: float
    expires_at: float
    expires_after: float
    state: State
    reason: str
    origin: Origin
    calibrated: bool
    faces: list[FaceVerdict]
    visit: str | None
    hint: str | None
    challenge: str | None
    drift: bool


class Visits(Struct):
    """Finished visits since the daemon started, newest first."""

    visits: list[Visit]


class CameraHealth(Struct):
    name: str
    state: State
    reason: str
    origin: Origin
    model_id: str
    calibrated: bool
    drift: bool


class Health(Struct):
    """`ok` if verdicts are being published and there are no `problems`."""

    status: Literal["ok", "failing"]
    version: str
    problems: list[str]
    cameras: list[CameraHealth]


class PictureVerdict(Struct, tag="picture"):
    """One picture judged alone, which is weaker evidence than video. Faces come largest first."""

    state: State
    reason: str
    faces: list[FaceVerdict]
    caveat: str


class LiveFrame(Struct):
    """The first frame that was `live`, counted from 0. Recognise the face in this box of it."""

    frame: int
    seconds: float
    box: Box


class ClipVerdict(Struct, tag="clip"):
    """A clip judged as a camera's video: `live` if every visit was, and no face was `spoof`."""

    outcome: Outcome
    reason: str
    frames: int
    first_live: LiveFrame | None
    visits: list[Visit]


class Job(Struct):
    """A posted file, on its way to the process that judges it."""

    kind: Literal["picture", "clip"]
    content: bytes
    model: str | None


class Failure(Struct, tag=True):
    """That process's refusal, with the HTTP status to give."""

    status: int
    text: str


Answer = PictureVerdict | ClipVerdict | Failure
