"""The images and videos below a folder."""

from collections.abc import Iterator
from pathlib import Path

from liveness.capture.recording import is_image, is_video, visible_entries
from liveness.errors import LivenessError


def media_in(folder: Path) -> list[Path]:
    """List the images and videos in a folder and below it, in natural order."""
    found = list(_walk(folder, frozenset()))
    if not found:
        raise LivenessError(f"{folder}: the folder holds no images or videos")
    return found


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:
        return
    for entry in visible_entries(folder):
        if entry.is_dir():
            yield from _walk(entry, above | {real})
        elif is_image(entry) or is_video(entry):
            yield entry
