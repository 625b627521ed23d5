"""Images, folders of frames and video files, read in order with no frame dropped."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from liveness.config.source import kind_of
from liveness.errors import LivenessError
from liveness.images import MAX_PIXELS, Image

if TYPE_CHECKING:
    from liveness.capture.video import Video

IMAGE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm"),
    *(".heic", ".heif"),
}
VIDEO_SUFFIXES = {".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mjpeg", ".mjpg", ".ts", ".mpg"}
DEFAULT_FPS = 30.0
MAX_PICTURE_BYTES = 200 << 20
"""Room for the largest picture that is read, uncompressed."""
_HEIF = re.compile(rb"....ftyp(hei[cxms]|mif1)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class RecordedFrame:
    """One BGR frame, its number from 0, and its time in seconds on the recording's clock."""

    image: Image
    number: int
    time: float


def natural_order(path: Path) -> list[tuple[str, int]]:
    """Sort key that puts `2.jpg` before `10.jpg`."""
    parts = re.findall(r"([^0-9]*)([0-9]*)", str(path).casefold())
    return [(text, int(digits or -1)) for text, digits in parts]


def visible_entries(folder: Path) -> list[Path]:
    """List a folder in natural order, without hidden files such as macOS's `._` copies."""
    return sorted((p for p in folder.iterdir() if not p.name.startswith(".")), key=natural_order)


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.is_dir()


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


def read_image(path: Path) -> Image:
    """Decode one image to BGR, upright by its EXIF rotation."""
    _require_file(path)
    if path.stat().st_size > MAX_PICTURE_BYTES:
        raise LivenessError(f"{path}: too large; the limit is {MAX_PICTURE_BYTES >> 20} MB")
    try:
        return decode_image(path.read_bytes())
    except MemoryError:
        raise LivenessError(f"{path}: too large for the memory that is free") from None
    except LivenessError as error:
        raise LivenessError(f"{path}: {error}") from error


def decode_image(content: bytes) -> Image:
    """Like `read_image`, for a file's content, whose kind is told by that content alone."""
    if _HEIF.match(content):
        from liveness.capture.heic import decode_heic  # loads FFmpeg

        return decode_heic(content)
    try:
        image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)
    except cv2.error as error:
        text = f"the image is damaged or too large; the limit is {MAX_PIXELS:,} pixels"
        raise LivenessError(text) from error
    if image is None:
        raise LivenessError("not an image, or a truncated one")
    return image


def read_frames(path: Path, fps: float | None = None) -> Iterator[RecordedFrame]:
    """Yield the frames of a video, a folder or one image. `fps` overrides a video's own clock."""
    if not path.is_dir() and not is_image(path) and not _is_heif(path):
        with _open_video(path) as video:
            yield from _timed(video, fps)
        return
    files = [p for p in visible_entries(path) if is_image(p)] if path.is_dir() else [path]
    if not files:
        raise LivenessError(f"{path}: the folder holds no images")
    for number, file in enumerate(files):
        yield RecordedFrame(read_image(file), number, number / (fps or DEFAULT_FPS))


def frame_rate(path: Path) -> float:
    """Return the rate that a video states, or the default for anything else."""
    if path.is_dir() or is_image(path):
        return DEFAULT_FPS
    with _open_video(path) as video:
        return video.rate or DEFAULT_FPS


def frame_count(path: Path) -> int:
    """Return the number of frames that a video states, or count them if it states none."""
    with _open_video(path) as video:
        return video.count or sum(1 for _ in video.frames())


def _require_file(path: Path) -> None:
    if not path.exists() and kind_of(str(path)) == "stream":
        raise LivenessError("a file is needed, not a stream's address; try `liveness doctor`")
    if not path.is_file():
        raise LivenessError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
    if path.stat().st_size == 0:
        raise LivenessError(f"{path}: the file is empty")


def _is_heif(path: Path) -> bool:
    """Under another name, FFmpeg would take one of its tiles for a video."""
    _require_file(path)
    with path.open("rb") as file:
        return bool(_HEIF.match(file.read(12)))


def _open_video(path: Path) -> "AbstractContextManager[Video]":
    from liveness.capture.video import open_video  # loads FFmpeg

    _require_file(path)
    return open_video(path)


def _timed(video: "Video", fps: float | None) -> Iterator[RecordedFrame]:
    interval = 1 / (fps or video.rate or DEFAULT_FPS)
    time = -interval
    for number, (image, stamp) in enumerate(video.frames()):
        stamp = number * interval if fps else stamp
        time = stamp if stamp is not None and stamp > time else time + interval
        yield RecordedFrame(image, number, time)
