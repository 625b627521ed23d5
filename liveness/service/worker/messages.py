"""What a worker and the supervisor say to each other."""

from msgspec import Struct

from liveness.config.camera import CameraConfig
from liveness.service.worker.pictures import Crop, Pictures, Wanted
from liveness.verdict.sighting import Sighting


class Job(Struct, tag=True):
    """The first message to a worker. It goes by socket, as a command line would show passwords."""

    camera: CameraConfig
    supervisor: int = 0


class WorkerConfig(Struct, tag=True, frozen=True):
    """A worker leaves the camera alone until its first config: another may still be using it."""

    wanted: Wanted
    vectors: bool
    """Whether sightings keep their faces' features, for calibration."""
    face: bool
    """Whether to send overviews, and the largest face whatever its score, to the administrator."""


class Setup(Struct, tag=True, frozen=True):
    """What a worker judges with. Sent whenever that changes, before the sightings it applies to."""

    pipeline: str = ""
    description: str = ""
    model: str | None = None
    granted: str = ""
    size: tuple[int, int] | None = None
    calibrated: bool = False
    drift: bool = False
    fault: str | None = None
    """A reason code: there is a calibration that cannot be used, so no verdict can be trusted."""
    advice: str = ""
    model_id: str = ""
    """A short hash of the model file."""


class FrameResult(Struct, tag=True):
    """One judged frame, and the seconds that judging it took."""

    sighting: Sighting
    seconds: float
    face: Crop | None = None
    brightness: float | None = None
    """The frame's mean level, from 0 to 255. Measured only while someone records."""
    overview: bytes | None = None
    """The whole upright picture as a grey JPEG file, now and then while `face` is wanted."""


class PictureResult(Struct, tag=True):
    """The wanted pictures of the last `FrameResult`. They follow, so that no verdict waits."""

    captured: float
    pictures: Pictures


class Alive(Struct, tag=True):
    """No frame has come, but the worker is well. `loading` announces a longer silence."""

    loading: bool = False
    behind: bool = False
    """The camera is sending, but the worker is too short of CPU to get to its frames in time."""


class Down(Struct, tag=True):
    """The camera has failed, and the worker will try it again."""

    reason: str
    text: str


class Finished(Struct, tag=True):
    """The worker's last word: its recording is over or, with an `error`, it cannot go on."""

    error: str | None = None
    crashed: bool = False


Report = Setup | FrameResult | PictureResult | Alive | Down | Finished
