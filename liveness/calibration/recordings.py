"""Takes from files, through the same pipeline and in the same order as the daemon sees frames."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tqdm import tqdm

from liveness.calibration.footage import Collector, Footage
from liveness.errors import LivenessError
from liveness.images import Image
from liveness.pipeline import Pipeline
from liveness.training.takes import Take


@dataclass
class Extracted:
    takes: list[Footage] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """A sentence for each take that is of no use."""
    size: tuple[int, int] | None = None


def extract(
    takes: Sequence[Take], pipeline: Pipeline, shape: Callable[[Image], Image], night: bool = False
) -> Extracted:
    """`shape` turns and crops a frame as the camera's config says."""
    found = Extracted()
    pipeline.scoring.eager = True
    for take in tqdm(takes, "takes", leave=False, mininterval=0.5, disable=None):
        collector = Collector(take.name, take.kind, strict=False, night=night)
        pipeline.reset()
        for frame in take.frames():
            image = shape(frame.image)
            size = image.shape[1], image.shape[0]
            if size != (first := found.size or size):
                raise LivenessError(
                    "{}: has frames of {}x{}, and earlier ones were {}x{}; a calibration is for"
                    " one camera at one size".format(take.name, *size, *first)
                )
            found.size = size
            collector.add(pipeline.see(image, frame.time))
        if collector.usable:
            found.takes.append(collector.footage())
        else:
            found.skipped.append(f"{take.name} ({take.kind}) is left out. {collector.trouble}")
    return found
