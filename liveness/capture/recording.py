"""Images, folders of frames and video files, read in order with no frame dropped."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from liveness.errors import LivenessError
from liveness.images import MAX_PIXELS, Image

IMAGE_SUFFIXES = {
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".bmp",
    ".webp",
    ".tif",
    ".tiff",
    ".ppm",
    ".pgm",
}
VIDEO_SUFFIXES = {".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mjpeg", ".mjpg", ".ts", ".mpg"}
DEFAULT_FPS = 30.0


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
    try:
        image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    except cv2.error as error:
        raise LivenessError(f"{path}: the image is damaged or too large") from error
    if image is None:
        raise LivenessError(f"{path}: not an image, or a truncated one")
    return image


def read_frames(path: Path, fps: float | None = None) -> Iterator[RecordedFrame]:
    """Yield the frames of a video, a folder or one image. `fps` overrides a video's own clock."""
    if not path.is_dir() and not is_image(path):
        with _open_video(path) as video:
            yield from _decode(video, path, fps)
        return
    files = [p for p in visible_entries(path) if is_image(p)] if path.is_dir() else [path]
    if not files:
        raise LivenessError(f"{path}: the folder holds no images")
    for number, file in enumerate(files):
        yield RecordedFrame(read_image(file), number, number / (fps or DEFAULT_FPS))


def _require_file(path: Path) -> None:
    if not path.is_file():
        raise LivenessError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
    if path.stat().st_size == 0:
        raise LivenessError(f"{path}: the file is empty")


def frame_rate(path: Path) -> float:
    """Return the rate that a video states, or the default for anything else."""
    if path.is_dir() or is_image(path):
        return DEFAULT_FPS
    with _open_video(path) as video:
        return _stated_rate(video)


def frame_count(path: Path) -> int:
    """Return the number of frames that a video states, or count them if it states none."""
    with _open_video(path) as video:
        stated = int(video.get(cv2.CAP_PROP_FRAME_COUNT))
    return stated if stated > 0 else sum(1 for _ in read_frames(path))


@contextmanager
def _open_video(path: Path) -> Iterator[cv2.VideoCapture]:
    _require_file(path)
    # A stream object keeps FFmpeg from reading the name as a URL or a numbered pattern.
    with path.open("rb") as file:
        video = cv2.VideoCapture(file, cv2.CAP_FFMPEG, [])  # type: ignore[call-overload]
        try:
            yield video
        finally:
            video.release()


def _stated_rate(video: cv2.VideoCapture) -> float:
    stated = video.get(cv2.CAP_PROP_FPS)
    return stated if 0 < stated < math.inf else DEFAULT_FPS


def _decode(video: cv2.VideoCapture, path: Path, fps: float | None) -> Iterator[RecordedFrame]:
    if video.get(cv2.CAP_PROP_FRAME_WIDTH) * video.get(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_PIXELS:
        raise LivenessError(f"{path}: frames are over the limit of {MAX_PIXELS:,} pixels")
    interval = 1 / (fps or _stated_rate(video))
    number, time = 0, -interval
    while (read := video.read())[0]:
        stamp = number * interval if fps else video.get(cv2.CAP_PROP_POS_MSEC) / 1000
        time = stamp if stamp > time else time + interval
        yield RecordedFrame(read[1], number, time)
        number += 1
    if number == 0:
        raise LivenessError(f"{path}: not an image or video, or a truncated one")
    # Some containers only estimate their frame count, so the clock has to fall short too.
    promised = video.get(cv2.CAP_PROP_FRAME_COUNT)
    if number < 0.9 * promised - 2 and (fps or time + interval < 0.9 * promised * interval):
        raise LivenessError(f"{path}: truncated after {number} of {promised:.0f} frames")
