"""The administrator's connection to a running daemon: status, reload, and recording.

control = Control()
camera = control.status().camera(None)
with control.record(camera.name) as recording:  # the door sees `undecided`, `calibrating`
    for result in recording.take():
        print(result.sighting)
"""

import contextlib
import socket
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from liveness.client.protocol import Origin, State
from liveness.config.loading import choose_camera, control_path
from liveness.errors import LivenessError
from liveness.service.channel import Channel, ChannelClosed
from liveness.service.worker.messages import FrameResult

VERSION = 1
Expected = TypeVar("Expected")


class CameraStatus(Struct, kw_only=True):
    name: str
    source: str
    """Without anything that could be a password."""
    origin: Origin
    state: State
    reason: str
    problem: str
    """What is wrong and how to mend it, or nothing."""
    warning: str = ""
    """Says that a calibration has gone. The camera goes on without it."""
    granted: str
    size: tuple[int, int] | None
    """Width and height as judged, after rotation and region. None before the first frame."""
    rotation: int
    pipeline: str
    """`Pipeline.kind`."""
    model: str | None
    """The model file in use. None is the shipped one."""
    model_id: str = ""
    base_model: str | None
    """The configured model, which a calibration stands in for. None is the shipped one."""
    detector: str | None
    second_opinion: str | None
    calibration: str
    """Where the daemon looks for this camera's calibration. The daemon's user must be able to
    read what is put there."""
    calibrated: bool
    drift: bool
    frames: int
    busy_seconds: float
    """Spent on judging those frames."""
    outages: int
    worker: int | None
    """The worker's process id."""


class Status(Struct, tag=True):
    run: str
    pid: int
    config: str | None
    publish: str
    cameras: list[CameraStatus]
    problems: list[str] = []
    """What is wrong outside the cameras: a failing audit trail, or a full or missing socket."""
    state_dir: str = ""

    def camera(self, name: str | None) -> CameraStatus:
        """Return the camera of this name, or the only one."""
        return choose_camera({camera.name: camera for camera in self.cameras}, name)


class Done(Struct, tag=True):
    note: str = ""


class Refused(Struct, tag=True):
    text: str


class _Request(Struct, tag=True, kw_only=True):
    version: int = VERSION


class StatusRequest(_Request):
    pass


class ReloadRequest(_Request):
    pass


class RecordRequest(_Request):
    camera: str | None = None
    faces: bool = False
    hold: bool = True


Request = StatusRequest | ReloadRequest | RecordRequest
Reply = Status | Done | Refused | FrameResult


class NoDaemon(LivenessError):
    """Nothing listens on the control socket."""


class Recording:
    """A camera's sightings, each face with its `vector`. Their times are `time.monotonic()`."""

    def __init__(self, connection: "_Connection") -> None:
        self._connection = connection

    def take(self) -> Iterator[FrameResult]:
        """Yield every frame captured from now on. Leave the loop to end the take."""
        began = time.monotonic()
        while True:
            result = self._connection.expect(FrameResult, "the camera gives no frames")
            if result.sighting.captured >= began:
                yield result


class Control:
    """Talks to the daemon that publishes on `endpoint`. Every failure is a LivenessError."""

    def __init__(self, endpoint: str | None = None, timeout: float = 10.0) -> None:
        self.path = control_path(endpoint)
        self._timeout = timeout

    def status(self) -> Status:
        with self._ask(StatusRequest()) as connection:
            return connection.expect(Status)

    def reload(self) -> str:
        """Have the config read again, and wait for the result. Returns a note, or nothing."""
        with self._ask(ReloadRequest()) as connection:
            connection.channel.socket.settimeout(180)  # new workers load their models first
            return connection.expect(Done).note

    @contextlib.contextmanager
    def record(
        self, camera: str | None = None, faces: bool = False, hold: bool = True
    ) -> Iterator[Recording]:
        """Receive a camera's sightings and, with `faces`, pictures of the faces.

        With `hold`, the camera's verdict is `undecided`, `calibrating` until the block ends, this
        process dies, or it takes nothing for five minutes.
        """
        with self._ask(RecordRequest(camera, faces, hold)) as connection:
            connection.expect(Done)
            yield Recording(connection)

    @contextlib.contextmanager
    def _ask(self, request: Request) -> Iterator["_Connection"]:
        with socket.socket(socket.AF_UNIX) as peer:
            peer.settimeout(self._timeout)
            connection = _Connection(Channel(peer, Reply), self.path)
            try:
                peer.connect(str(self.path))
                connection.channel.send(request)
            except (FileNotFoundError, ConnectionRefusedError) as error:
                raise NoDaemon(f"no daemon listens on {self.path}") from error
            except PermissionError as error:
                raise LivenessError(f"{self.path}: for the administrator only; use sudo") from error
            except (OSError, ChannelClosed) as error:
                raise LivenessError(f"{self.path}: {error}") from error
            yield connection


class _Connection:
    def __init__(self, channel: Channel[Reply], path: Path) -> None:
        self.channel, self._path = channel, path
        self._replies: deque[Reply] = deque()

    def expect(self, kind: type[Expected], silence: str = "the daemon does not answer") -> Expected:
        while not self._replies:
            try:
                self._replies.extend(self.channel.receive(wait=True))
            except ChannelClosed as error:
                timed_out = isinstance(error.__cause__, TimeoutError)
                raise LivenessError(silence if timed_out else f"{self._path}: {error}") from error
        reply = self._replies.popleft()
        if isinstance(reply, kind):
            return reply
        raise LivenessError(reply.text if isinstance(reply, Refused) else "an unexpected answer")
