"""Takes, and the layout of own recordings: DATA/<camera>/<label>/<take>."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from liveness.capture.recording import (
    DEFAULT_FPS,
    RecordedFrame,
    frame_count,
    is_image,
    is_video,
    read_frames,
    read_image,
    visible_entries,
)
from liveness.errors import LivenessError

LIVE = "live"


@dataclass(frozen=True)
class Take:
    """One recording with one label. Its frames are near copies, so it is never split."""

    camera: str
    kind: str
    """`live`, or the attack's kind."""
    name: str
    files: tuple[Path, ...]
    """One video, or the frames in order."""
    person: str = ""
    """Empty if unknown, or if there are several."""
    fps: float | None = None
    session: str = ""
    """The recording session, where a public dataset names one."""

    @classmethod
    def at(cls, path: Path, camera: str, kind: str, fps: float | None = None) -> "Take":
        """Make a take of a video, a still or a folder of frames. A name like `x-p3` is person 3."""
        files = tuple(filter(is_image, visible_entries(path))) if path.is_dir() else (path,)
        if not files:
            raise LivenessError(f"{path}: the folder holds no images")
        person = re.search(r"-(p0*[1-9]\d*)$", path.name if path.is_dir() else path.stem, re.I)
        return cls(camera, kind, path.name, files, person[1].lower() if person else "", fps)

    @property
    def live(self) -> bool:
        return self.kind == LIVE

    def length(self) -> int:
        """Return the number of frames; for a video, as its header states it."""
        return len(self.files) if is_image(self.files[0]) else frame_count(self.files[0])

    def frames(self, numbers: Sequence[int] | None = None) -> Iterator[RecordedFrame]:
        """Yield all frames, or those with the given ascending numbers."""
        if is_image(self.files[0]):
            for n in range(len(self.files)) if numbers is None else numbers:
                yield RecordedFrame(read_image(self.files[n]), n, n / (self.fps or DEFAULT_FPS))
        else:
            wanted = None if numbers is None else set(numbers)
            for frame in read_frames(self.files[0], self.fps):
                if wanted is None or frame.number in wanted:
                    yield frame

    def stamp(self) -> list[tuple[str, int, int]]:
        """Return something that changes when any of the files does, for cache keys."""
        return [(str(f.absolute()), (s := f.stat()).st_size, s.st_mtime_ns) for f in self.files]


def own_recordings(root: Path, fps: float | None = None) -> list[Take]:
    """List the takes under `root`. `fps` is the rate of folders of frames."""
    if not root.is_dir():
        raise LivenessError(f"{root}: no such folder")
    takes = [
        Take.at(path, camera.name, label.name.casefold(), fps if path.is_dir() else None)
        for camera in _folders(root)
        for label in _folders(camera)
        for path in visible_entries(label)
        if path.is_dir() or is_video(path) or is_image(path)
    ]
    if not takes:
        raise LivenessError(
            f"{root}: no takes; the layout is <camera>/<live or attack kind>/<take>"
        )
    return takes


def _folders(folder: Path) -> list[Path]:
    return [entry for entry in visible_entries(folder) if entry.is_dir()]
