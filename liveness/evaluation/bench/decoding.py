"""What decoding costs, which every contender has to pay besides."""

import logging
import shutil
import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np

from liveness.capture.recording import read_frames
from liveness.evaluation.bench.clips import SIZE, Clip, as_jpeg
from liveness.evaluation.bench.timing import Contender, Result, compare

log = logging.getLogger(__name__)


def decoding(clips: list[Clip], rounds: int) -> list[Result]:
    images = [frame.image for clip in clips for frame in clip]
    jpegs = [np.frombuffer(as_jpeg(image), np.uint8) for image in images]

    def decode_jpegs() -> int:
        for jpeg in jpegs:
            cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
        return 0

    contenders = [Contender("MJPEG, quality 80", decode_jpegs, len(images))]
    with tempfile.TemporaryDirectory() as folder:
        video = Path(folder, "clips.mp4")

        def decode_video() -> int:
            for _ in read_frames(video):
                pass
            return 0

        if shutil.which("ffmpeg"):
            source = "-f rawvideo -pix_fmt bgr24 -s {}x{} -r 30 -i -".format(*SIZE).split()
            coding = ["-c:v", "libx264", "-preset", "veryfast", "-b:v", "1M", "-pix_fmt", "yuv420p"]
            command = ["ffmpeg", "-v", "error", *source, *coding, str(video)]
            subprocess.run(command, input=b"".join(map(bytes, images)), check=True)
            contenders.append(Contender("H.264, 1 Mbit/s", decode_video, len(images)))
        else:
            log.warning("no H.264: ffmpeg is not installed")
        return compare("decoding, 640x480", contenders, rounds)
