"""The images and videos below a folder."""

from collections.abc import Callable, Iterator
from pathlib import Path

from liveness.capture.recording import is_image, is_video, visible_entries


def media_in(folder: Path, failed: Callable[[str], None]) -> Iterator[Path]:
    """Yield the images and videos in a folder and below it, in natural order.

    `failed` is told of each folder that cannot be listed, and the others are still searched.
    """
    pending: list[tuple[Path, tuple[tuple[int, int], ...]]] = [(folder, ())]
    found = False
    while pending:
        path, above = pending.pop()
        try:
            if is_image(path) or is_video(path):
                found = True
                yield path
            elif path.is_dir() and (identity := _identity(path)) not in above:
                below = (*above, identity)  # a link may lead back up
                pending += [(entry, below) for entry in reversed(visible_entries(path))]
        except OSError as error:
            failed(f"{path}: {error.strerror}")
    if not found:
        failed(f"{folder}: the folder holds no images or videos")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
