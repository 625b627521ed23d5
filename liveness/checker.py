"""Recordings through the daemon's pipeline: frame by frame alone, or as the door would see them."""

from collections.abc import Iterable, Iterator

from liveness.capture.recording import RecordedFrame
from liveness.images import Image
from liveness.pipeline import Pipeline
from liveness.verdict.policy import Decision, Policy
from liveness.verdict.sighting import Sighting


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
