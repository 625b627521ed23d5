"""The boxes and regions that explain a verdict, for the live view and for annotated videos.

The daemon's supervisor uses `marks`, so NumPy and OpenCV are imported only where they are used.
"""

import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from liveness.client.protocol import Box, Verdict
from liveness.errors import LivenessError
from liveness.verdict.reasons import STATES, explain
from liveness.verdict.sighting import Sighting

if TYPE_CHECKING:
    import cv2

    from liveness.images import Image

Outline = list[tuple[int, int]]

COLOURS = {
    "live": "#3fdc7a",
    "spoof": "#ff6b61",
    "undecided": "#ffc93c",
    "no_face": "#9da7b3",
    "camera_down": "#c9a0ff",
    "region": "#6cd4ff",
}
_CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}
"""OpenCV's wheels have no H.264 encoder."""


@dataclass(frozen=True, slots=True)
class Mark:
    """What is drawn on one face, in pixels of the frame."""

    box: Box
    label: str
    colour: str
    regions: dict[str, Outline]


def marks(verdict: Verdict, sighting: Sighting | None) -> list[Mark]:
    """Describe the drawing. Regions need the landmarks, which only the sighting has."""
    landmarks = {face.track: face.points for face in sighting.faces} if sighting else {}
    return [
        Mark(
            face.box,
            f"{STATES[face.state]} {face.score:+.2f}",
            COLOURS[face.state],
            _regions(points) if (points := landmarks.get(face.track)) else {},
        )
        for face in verdict.faces
    ]


def _regions(points: tuple[tuple[float, float], ...]) -> dict[str, Outline]:
    from liveness.detection.pose import Pose
    from liveness.detection.regions import REGIONS

    pose = Pose.of_landmarks([complex(x, y) for x, y in points])
    return {
        name: [(round(corner.real), round(corner.imag)) for corner in region.outline(pose)]
        for name, region in REGIONS.items()
    }


def annotate(image: "Image", verdict: Verdict, sighting: Sighting | None) -> "Image":
    """Return a copy of a BGR frame with its marks, and the verdict in words along the bottom."""
    import cv2
    import numpy as np

    canvas = image.copy()
    height, width = canvas.shape[:2]
    zoom = max(min(width, height) / 480, 0.7)
    line, row = round(zoom), round(22 * zoom)
    for mark in marks(verdict, sighting):
        outlines = [np.array(outline) for outline in mark.regions.values()]
        cv2.polylines(canvas, outlines, True, _bgr(COLOURS["region"]), line, cv2.LINE_AA)
        cv2.rectangle(canvas, mark.box, _bgr(mark.colour), 2 * line)
        _label(canvas, mark.label, mark.box[0], max(mark.box[1] - row, 0), row, mark.colour)
    words = f"{STATES[verdict.state]}. {explain(verdict.reason)}"
    rows = textwrap.wrap(words, max(round(2.3 * width / row), 1))
    for below, text in enumerate(reversed(rows), 1):
        _label(canvas, text, 0, height - below * row, row, COLOURS[verdict.state])
    return canvas


def _label(canvas: "Image", text: str, left: int, top: int, height: int, colour: str) -> None:
    import cv2

    font, scale, margin = cv2.FONT_HERSHEY_SIMPLEX, height / 42, height // 4
    width = cv2.getTextSize(text, font, scale, 1)[0][0] + 2 * margin
    cv2.rectangle(canvas, (left, top, width, height), _bgr(colour), cv2.FILLED)
    baseline = left + margin, top + height - margin
    cv2.putText(canvas, text, baseline, font, scale, (0, 0, 0), 1, cv2.LINE_AA)


def _bgr(colour: str) -> tuple[int, ...]:
    return tuple(reversed(bytes.fromhex(colour.removeprefix("#"))))


class AnnotatedVideo:
    """Writes annotated frames to a video. `path` is replaced only by a complete one."""

    def __init__(self, path: Path | str, fps: float) -> None:
        self._path = Path(path)
        self._fps = max(round(fps, 2), 0.01)  # MPEG-4 keeps the rate as a 16-bit fraction
        self._writer: cv2.VideoWriter | None = None
        self._frames = 0
        if self._path.suffix.lower() not in _CODECS:
            raise LivenessError(f"{path}: a video's name must end in {', '.join(_CODECS)}")

    def __enter__(self) -> Self:
        try:
            self._folder = tempfile.TemporaryDirectory(dir=self._path.parent, prefix=".writing-")
        except OSError as error:
            raise LivenessError(f"{self._path}: cannot be written: {error.strerror}") from error
        # Absolute, so that FFmpeg cannot take the start of it for a protocol.
        self._draft = Path(self._folder.name, f"draft{self._path.suffix.lower()}").absolute()
        return self

    def write(self, image: "Image", verdict: Verdict, sighting: Sighting | None) -> None:
        """Add a frame. One of another size is fitted into the size of the first."""
        if self._writer is None:
            # The codecs want even sides.
            self._size = (image.shape[1] + 1) & ~1, (image.shape[0] + 1) & ~1
            self._writer = self._open()
        self._writer.write(_fitted(annotate(image, verdict, sighting), *self._size))
        self._frames += 1

    def __exit__(self, failure: object, *_: object) -> None:
        with self._folder:
            if self._writer is not None:
                self._writer.release()
                if failure is None:
                    self._check_complete()
                    self._draft.replace(self._path)

    def _open(self) -> "cv2.VideoWriter":
        import cv2

        codec = cv2.VideoWriter.fourcc(*_CODECS[self._draft.suffix])
        writer = cv2.VideoWriter(str(self._draft), cv2.CAP_FFMPEG, codec, self._fps, self._size)
        if not writer.isOpened():
            width, height = self._size
            raise LivenessError(f"{self._path}: cannot hold {width}x{height} at {self._fps:g} fps")
        return writer

    def _check_complete(self) -> None:
        """OpenCV raises nothing when a write fails, so count the packets that reached the file."""
        import cv2

        video = cv2.VideoCapture(str(self._draft), cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1])
        stored = sum(iter(video.grab, False))
        video.release()
        if stored != self._frames:
            raise LivenessError(
                f"{self._path}: only {stored} of {self._frames} frames stored; is the disk full?"
            )


def _fitted(image: "Image", width: int, height: int) -> "Image":
    import cv2

    scale = min(width / image.shape[1], height / image.shape[0])
    if scale < 1:
        size = max(int(image.shape[1] * scale), 1), max(int(image.shape[0] * scale), 1)
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    below, beside = height - image.shape[0], width - image.shape[1]
    return cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_CONSTANT)
