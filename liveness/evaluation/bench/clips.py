"""The frames that `liveness bench` works on, decoded beforehand."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from liveness.capture.recording import DEFAULT_FPS, RecordedFrame, read_frames
from liveness.images import Image
from liveness.simulation.scene import Act, Scene

Clip = list[RecordedFrame]
FRAMES = 150
SIZE, LARGE = (640, 480), (1920, 1080)
_CROWD = 2, 5


def clips_of(takes: Sequence[Path]) -> list[Clip]:
    """Return the first 5 s of each take, or the simulated person if there is none."""
    return [_resized(read_frames(take), SIZE) for take in takes] or [simulated("person")]


def simulated(kind: str) -> Clip:
    scene = Scene([Act(kind, FRAMES / DEFAULT_FPS)])
    times = [number / DEFAULT_FPS for number in range(FRAMES)]
    return [RecordedFrame(np.array(scene.frame_at(t)), number, t) for number, t in enumerate(times)]


def widened(clip: Clip) -> Clip:
    """Enlarge to 1080 rows and mirror out to 16:9, so the face keeps its share of the height."""
    width = SIZE[0] * LARGE[1] // SIZE[1]
    side = (LARGE[0] - width) // 2
    return [
        replace(frame, image=cv2.copyMakeBorder(frame.image, 0, 0, side, side, cv2.BORDER_REFLECT))
        for frame in _resized(clip, (width, LARGE[1]))
    ]


def crowded(clip: Clip) -> Clip:
    """Show ten copies of the frames' middle in a picture of 1280x720."""
    rows, columns = _CROWD
    size = 1280 // columns, 720 // rows
    side = (SIZE[0] - SIZE[1] * size[0] // size[1]) // 2
    return [
        replace(frame, image=np.tile(cv2.resize(frame.image[:, side:-side], size), (*_CROWD, 1)))
        for frame in clip
    ]


def there_and_back(clips: Sequence[Clip]) -> list[Image]:
    """Join the clips into a loop, with each played forwards and then backwards."""
    return [frame.image for clip in clips for frame in (*clip, *clip[-2:0:-1])]


def as_jpeg(image: Image) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()


def _resized(frames: Iterable[RecordedFrame], size: tuple[int, int]) -> Clip:
    return [replace(f, image=cv2.resize(f.image, size)) for f in itertools.islice(frames, FRAMES)]
