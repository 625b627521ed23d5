"""Time a real daemon on a real RTSP stream: faults, recovery, stopping, and large or slow streams.

python benchmarks/recovery.py
"""

import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from liveness.model.file import shipped_model_path

from support.daemon import Daemon, camera_table
from support.fault import moving_person, save_lenient
from support.stream import RtspCamera, encoding

STREAMS = (((640, 480), 5), ((640, 480), 30), ((2560, 1920), 5), ((2560, 1920), 30))


def filmed(folder, size, fps):
    """Encode two seconds beforehand, as a camera's encoder takes none of the daemon's CPU."""
    draw, path = moving_person(size), folder / "clip.mp4"
    command = ["ffmpeg", "-v", "error", "-y", *encoding(draw(0), fps, crf=26), path]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as encoder:
        for number in range(2 * fps):
            encoder.stdin.write(draw(number / fps).tobytes())
    return path


def time_faults(folder, model):
    with (
        RtspCamera(folder, filmed(folder, (640, 480), 15)) as stream,
        Daemon(camera_table(stream.url, model=model)) as daemon,
    ):
        listener = daemon.listen()

        def until(what, state):
            began = time.time()
            print(
                f"{what}: {state} after {listener.wait_for(state=state)['received'] - began:.2f} s"
            )

        listener.wait_for(state="live")
        for seconds in (1.5, 8):
            stream.server.send_signal(signal.SIGSTOP)
            until("server frozen", "camera_down")
            time.sleep(seconds)
            stream.server.send_signal(signal.SIGCONT)
            until(f"server thawed {seconds} s later", "live")
        stream.stop()
        until("server killed", "camera_down")
        time.sleep(5)
        stream.start()
        until("server restarted", "live")
        psutil.Process(daemon.camera().worker).kill()
        until("worker killed", "camera_down")
        until("worker replaced", "live")
        began = time.monotonic()
        daemon.stop()
        print(f"SIGTERM: exit after {time.monotonic() - began:.2f} s")


def time_stream(folder, model, size, fps):
    with (
        RtspCamera(folder, filmed(folder, size, fps)) as stream,
        Daemon(camera_table(stream.url, model=model)) as daemon,
    ):
        listener = daemon.listen()
        time.sleep(4)
        began, frames = time.time(), daemon.camera().frames
        time.sleep(4)
        rate = (daemon.camera().frames - frames) / (time.time() - began)
        live = len(listener.matching(began, state="live")) / len(listener.matching(began))
        print(
            f"{size[0]}x{size[1]} at {fps} fps: {rate:.1f} fps judged, {live:.0%} of verdicts live"
        )


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = save_lenient(shipped_model_path(), folder / "lenient.npz")
        time_faults(folder, model)
        for size, fps in STREAMS:
            time_stream(folder, model, size, fps)


if __name__ == "__main__":
    main()
