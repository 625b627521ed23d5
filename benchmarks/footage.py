"""Changed copies of recordings: other streams, other framings, and stills that are made to move.

Whatever is drawn here tests a rule or a robustness. None of it stands in for a real attack.
"""

import itertools
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from liveness.capture.recording import RecordedFrame, read_frames
from liveness.checker import see_alone
from liveness.detection.pose import Pose
from liveness.images import Image
from liveness.pipeline import Pipeline
from liveness.training.augmentation.conditions import face_masked


def encoded(
    images: Iterable[Image], fps: float, kbit: int, key_every: int = 30
) -> Iterator[RecordedFrame]:
    """Pass pictures through H.264, as a doorbell codes it."""
    images = iter(images)
    first = next(images)
    height, width = (side & ~1 for side in first.shape[:2])
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, "take.mp4")
        command = (
            f"ffmpeg -v error -f rawvideo -pix_fmt yuv420p -s {width}x{height} -r {fps} -i -"
            f" -c:v libx264 -preset veryfast -tune zerolatency -threads 1 -g {key_every}"
            f" -b:v {kbit}k -maxrate {kbit}k -bufsize {kbit}k"
        )
        with subprocess.Popen([*command.split(), target], stdin=subprocess.PIPE) as ffmpeg:
            for image in itertools.chain([first], images):
                ffmpeg.stdin.write(cv2.cvtColor(image[:height, :width], cv2.COLOR_BGR2YUV_I420))
        yield from read_frames(target, fps)


def still(image: Image, count: int, sway: bool, flicker: bool, seed: int) -> Iterator[Image]:
    """Show one picture at 30 fps. Each corner sways by 2 to 8 pixels; the light flickers by 4%."""
    rng, (height, width) = np.random.default_rng(seed), image.shape[:2]
    corners = np.float32([[0, 0], [width, 0], [width, height], [0, height]])
    reach, hertz, phase = (
        rng.uniform(2, 8),
        rng.uniform(0.3, 1.5, (4, 2)),
        rng.uniform(0, 7, (4, 2)),
    )
    grain = rng.normal(128, 2, (height + 64, width + 64, 3)).round().astype(np.uint8)
    for number in range(count):
        shown = image
        if sway:
            moved = corners + reach * np.sin(2 * np.pi * hertz * number / 30 + phase)
            matrix = cv2.getPerspectiveTransform(corners, np.float32(moved))
            shown = cv2.warpPerspective(image, matrix, (width, height), None, 1, cv2.BORDER_REFLECT)
        if sway or flicker:
            gain, (y, x) = 1 + flicker * rng.uniform(-0.04, 0.04), rng.integers(64, size=2)
            shown = cv2.addWeighted(shown, gain, grain[y : y + height, x : x + width], 1, -128)
        yield shown


def at_five_fps(frames: Iterable[RecordedFrame], fps: float) -> Iterator[RecordedFrame]:
    return itertools.islice(frames, 0, None, max(1, round(fps / 5)))


def doorbell(frames: Iterable[RecordedFrame], fps: float) -> Iterator[RecordedFrame]:
    return encoded((frame.image for frame in frames), fps, 300)


def changed(frames: list[RecordedFrame], change: str, finder: Pipeline) -> list[RecordedFrame]:
    """Change all the frames of an attempt in the same way, about where its face mostly is."""
    if change == "blurred":
        return [replace(f, image=cv2.GaussianBlur(f.image, (0, 0), 1.2)) for f in frames]
    faces = [next(iter(see_alone(finder, f.image).faces), None) for f in frames[:: _step(change)]]
    if not any(faces):
        return frames
    if change == "face mask":
        poses = [face and Pose.of_landmarks([complex(*p) for p in face.points]) for face in faces]
        return [
            replace(f, image=face_masked(f.image, pose, np.random.default_rng(frames[0].number)))
            for f, pose in zip(frames, poses, strict=True)
            if pose
        ]
    box = np.median([face.box for face in faces if face], axis=0)
    return [replace(frame, image=_FRAMINGS[change](frame.image, *box)) for frame in frames]


def _step(change: str) -> int:
    return 1 if change == "face mask" else 12


def _cut(image: Image, x: float, y: float, width: float, height: float) -> Image:
    """Cut round a centre, shifted to lie inside the picture."""
    rows, columns = min(round(height), len(image)), min(round(width), image.shape[1])
    top = min(max(round(y - rows / 2), 0), len(image) - rows)
    left = min(max(round(x - columns / 2), 0), image.shape[1] - columns)
    return image[top : top + rows, left : left + columns].copy()


def _privacy_masks(image: Image, x: float, y: float, width: float, height: float) -> Image:
    """Black out both sides of the picture, from 0.4 face widths beside the face."""
    masked = image.copy()
    masked[:, : max(round(x - 0.4 * width), 0)] = 0
    masked[: len(image) * 2 // 3, round(x + 1.4 * width) :] = 0
    return masked


_FRAMINGS = {
    "9:16": lambda i, x, y, w, h: _cut(i, x + w / 2, y, len(i) * 9 / 16, len(i)),
    "1.8 faces square": lambda i, x, y, w, h: _cut(i, x + w / 2, y + h / 2, 1.8 * w, 1.8 * w),
    "1.8 faces wide": lambda i, x, y, w, h: _cut(i, x + w / 2, y + h / 2, 1.8 * w, 2.4 * w),
    "privacy masks": _privacy_masks,
}
