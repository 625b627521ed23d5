"""Recordings through the daemon's pipeline: frame by frame alone, or as the door would see them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from liveness.capture.recording import RecordedFrame, is_image, is_video, visible_entries
from liveness.errors import LivenessError
from liveness.images import Image
from liveness.pipeline import Pipeline
from liveness.policy import Decision, Policy
from liveness.sighting import Sighting


def see_alone(pipeline: Pipeline, image: Image) -> Sighting:
    """Score one frame with no knowledge of any other."""
    pipeline.reset()
    return pipeline.see(image, 0.0)


def replay(
    pipeline: Pipeline, frames: Iterable[RecordedFrame]
) -> Iterator[tuple[RecordedFrame, Sighting, Decision]]:
    """Run the pipeline and the policy from fresh state, on the recording's clock."""
    pipeline.reset()
    policy = Policy()
    for frame in frames:
        sighting = pipeline.see(frame.image, frame.time)
        yield frame, sighting, policy.step(sighting, frame.time)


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
