"""The CPU and memory that reading an RTSP stream takes, beside OpenCV's own capture.

python benchmarks/stream_decoding.py [SECONDS]
"""

import multiprocessing
import sys
import tempfile
import time
from pathlib import Path

import cv2
import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from liveness.capture.camera import Camera
from liveness.config.source import Capture


def ours(url):
    with Camera(Capture(source=url)) as camera:
        yield from camera.frames()


def opencvs(url):
    video = cv2.VideoCapture(url, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    while (read := video.read())[0]:
        yield read[1]


def measure(reader, url, seconds):
    frames = reader(url)
    for _ in range(40):
        next(frames)
    began, cpu, count = time.monotonic(), time.process_time(), 0
    while time.monotonic() - began < seconds:
        next(frames)
        count += 1
    memory = psutil.Process().memory_info()
    return (
        f"{count / seconds:.1f} fps, {(time.process_time() - cpu) / count * 1000:.2f} ms a frame,"
        f" {(memory.rss - memory.shared) / 1e6:.0f} MB private, {memory.rss / 1e6:.0f} MB resident"
    )


def main(seconds):
    from support.stream import RtspCamera, pattern_video

    for size in ("640x480", "1920x1080"):
        with tempfile.TemporaryDirectory() as name:
            clip = pattern_video(Path(name, "clip.mp4"), "-preset veryfast -g 20 -bf 0", size)
            with RtspCamera(Path(name), clip) as stream:
                for reader in (ours, opencvs):
                    with multiprocessing.get_context("spawn").Pool(1) as pool:
                        result = pool.apply(measure, (reader, stream.url, seconds))
                    print(f"{size} {reader.__name__}: {result}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 20.0)
