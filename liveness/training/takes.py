"""Takes, and the layout of own recordings: DATA/<camera>/<label>/<take>."""

import logging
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
_LIVE_WORD = re.compile(r"(?<![a-z])(live|real|genuine|bona[ _-]?fide)(?![a-z])")
_NOT_LIVE = re.compile(r"(not|non)[ _-]?(live|real)")
_ATTACK_WORD = re.compile(
    r"attack|fake|spoof|impost[eo]r|print|paper|photo|screen|phone|tablet|monitor|display"
    rf"|replay|mask|{_NOT_LIVE.pattern}"
)
_SYSTEM_ENTRIES = {"__macosx", "@eadir", "thumbs.db", "desktop.ini"}
_LAYOUT = "the layout is <camera>/<live or attack kind>/<take>"

log = logging.getLogger(__name__)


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
            if any(entry.is_dir() or is_video(entry) for entry in _entries(path)):
                raise LivenessError(
                    f"{path}: the folder holds no images, but videos or folders, which lie one"
                    " level too deep; a take is one video or one folder of frames"
                )
            raise LivenessError(f"{path}: the folder holds no images")
        person = re.search(r"-(p0*[1-9]\d*)$", path.name if path.is_dir() else path.stem, re.I)
        return cls(camera, kind, path.name, files, person[1].lower() if person else "", fps)

    @property
    def live(self) -> bool:
        return self.kind == LIVE

    @property
    def path(self) -> str:
        """What a report calls the take."""
        return f"{self.camera}/{self.kind}/{self.name}"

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
    """List the takes under `root`, which holds cameras or is one. `fps` is for folders of frames.

    Every label but `live` is an attack, so a misread folder would count people as attacks. Where
    the layout leaves that in doubt, this raises a LivenessError.
    """
    if not root.is_dir():
        raise LivenessError(f"{root}: no such folder")
    cameras = _cameras(root)
    labels = [(name, folder) for name, camera in cameras for folder in _folders(camera)]
    _check_depth(root, [folder for _, folder in labels])
    _check_labels(root, [folder for _, folder in labels])
    above_labels = {root, *(folder for _, folder in cameras)}
    takes, unused = [], [file for folder in above_labels for file in _loose_media(folder)]
    for camera, label in labels:
        for path in _entries(label):
            if path.is_dir() or is_video(path) or is_image(path):
                takes.append(Take.at(path, camera, _kind(label), fps if path.is_dir() else None))
            elif path.suffix.lower() not in (".txt", ".md", ".json", ".csv"):
                unused.append(path)
    if not takes:
        raise LivenessError(f"{root}: no takes; {_LAYOUT}")
    if unused:
        log.warning(
            "Skipped %d file(s) outside a label's folder or of an unknown format, such as %s",
            len(unused),
            min(unused),
        )
    return takes


def _cameras(root: Path) -> list[tuple[str, Path]]:
    """`root` is itself a camera if it holds the label `live`, and not a camera of that name."""
    folders = _folders(root)
    for live in filter(_is_live, folders):
        if not (_is_camera(live) and any(map(_is_attack, _folders(live)))):
            return [(root.resolve().name, root)]
    return [(folder.name, folder) for folder in folders]


def _check_depth(root: Path, labels: Sequence[Path]) -> None:
    for label in labels:
        if _is_camera(label) and not _is_live(label):
            live = next(filter(_is_live, _folders(label)))
            raise LivenessError(
                f"{live} lies one level too deep below {root}: {_LAYOUT};"
                f" name {label.parent} instead, or move the folders"
            )


def _check_labels(root: Path, labels: Sequence[Path]) -> None:
    for label in labels:
        words = _NOT_LIVE.sub("", label.name.casefold())
        if _LIVE_WORD.search(words) and not _is_live(label):
            raise LivenessError(
                f"{label}: this folder would count as an attack; name it `live` if it shows live"
                " people, or else after the attack alone, such as `print`"
            )
    if any(map(_is_live, labels)):
        return
    if _is_live(root.resolve()):
        raise LivenessError(f"{root}: this is one label's folder; name the folder above it")
    if unknown := [label for label in labels if not _is_attack(label)]:
        raise LivenessError(
            f"{root}: no folder is named `live`, so {unknown[0]} would count as an attack;"
            f" {_LAYOUT}. If there are only attacks, put `attack` in each kind's name"
        )


def _kind(label: Path) -> str:
    name = label.name.casefold().strip()
    return LIVE if _LIVE_WORD.fullmatch(name) else name


def _is_live(folder: Path) -> bool:
    return _kind(folder) == LIVE


def _is_attack(folder: Path) -> bool:
    return bool(_ATTACK_WORD.search(_kind(folder)))


def _is_camera(folder: Path) -> bool:
    return any(map(_is_live, _folders(folder)))


def _loose_media(folder: Path) -> list[Path]:
    return [entry for entry in _entries(folder) if is_video(entry) or is_image(entry)]


def _entries(folder: Path) -> list[Path]:
    return [e for e in visible_entries(folder) if e.name.casefold() not in _SYSTEM_ENTRIES]


def _folders(folder: Path) -> list[Path]:
    return [entry for entry in _entries(folder) if entry.is_dir()]
