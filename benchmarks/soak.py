"""Soak a real daemon: moving faces as fast as it can judge them, faults, and 50 subscribers.

    python benchmarks/soak.py [--frames 1000000] [--model F]

Exits with 1 if memory or open files grow, or on a wrong `live`. The first camera's worker is never
harmed, so a leak in it has the whole run to show. The faults fall on the subscribers, the config,
the control socket and a second camera: a real stream, which stalls, freezes and shows a print.
Without --model, one is fitted to the simulated scene, so that its person is `live`.
"""

import json
import math
import signal
import socket
import statistics
import sys
import tempfile
import time
from pathlib import Path

import click
import cv2
import psutil
import zmq

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from liveness.errors import LivenessError
from liveness.model.file import save_model
from liveness.simulation.scene import Act, Scene, parse_acts
from liveness.training import scene as scene_training

from support.daemon import Daemon, camera_table
from support.stream import MjpegCamera

SCENE = "person=12,print=6,stranger=6,phone=6"
SIZE = (320, 240)
SUBSCRIBERS = 50
SAMPLES = 50
GRACE = {"stalled": 0.5, "frozen": 4.0, "print": 0.5}
"""Seconds for which `live` may outlast each fault. A picture takes some time to arrive."""
MEGABYTES_ALLOWED, FILES_ALLOWED = 5, 2


class Doorstep:
    """What the stream shows, and every `live` that it should not have got."""

    def __init__(self):
        self.scenes = {kind: Scene([Act(kind, 1e9)], SIZE) for kind in ("person", "print")}
        self.showing, self.since, self.moment, self.spans = "person", 0.0, 0.0, []
        self.live_at = []

    def show(self, what):
        if self.showing in GRACE:
            self.spans.append((self.since + GRACE[self.showing], time.time()))
        self.showing, self.since = what, time.time()

    def draw(self, moment):
        if self.showing != "frozen":
            self.moment = moment
        image = self.scenes["print" if self.showing == "print" else "person"].frame_at(self.moment)
        return cv2.add(image, (math.floor(10 * moment) % 3,) * 3)  # never quite the same frame

    def wrong(self):
        return sum(start < at < end for start, end in self.spans for at in self.live_at)


class Soak:
    def __init__(self, daemon, stream, doorstep, config):
        self.daemon, self.stream, self.doorstep, self.config = daemon, stream, doorstep, config
        self.context = zmq.Context()
        # Subscriber 0 counts the faces; 1 to 24 never read, like paused ones.
        self.subscribers = [self.subscribe() for _ in range(SUBSCRIBERS)]
        self.scored = 0

    def subscribe(self):
        subscriber = self.context.socket(zmq.SUB)
        subscriber.linger = 0
        subscriber.subscribe(b"verdict/")
        subscriber.connect(self.daemon.endpoint)
        return subscriber

    def read(self):
        last = None
        while self.subscribers[0].poll(0):
            topic, body = self.subscribers[0].recv_multipart()
            if topic == b"verdict/stream" and (verdict := json.loads(body))["state"] == "live":
                self.doorstep.live_at.append(verdict["captured_at"])
            if topic == b"verdict/door" and b'"track"' in body:
                captured = body.partition(b'"captured":')[2].partition(b",")[0]
                self.scored += captured != last  # a heartbeat repeats its frame
                last = captured
        for subscriber in self.subscribers[25:]:
            try:
                while True:
                    subscriber.recv(zmq.DONTWAIT)
            except zmq.Again:
                pass

    def faults(self):
        """Do one harm, or undo one, at each step."""
        while True:
            for fault in GRACE:
                self.doorstep.show(fault)
                yield fault == "stalled" and self.stream.flowing.clear()
                self.doorstep.show("person")
                yield self.stream.flowing.set()
            for blow in (signal.SIGKILL, signal.SIGSTOP):
                if worker := self.daemon.camera("stream").worker:
                    yield psutil.Process(worker).send_signal(blow)
            for index in range(20, 30):
                self.subscribers[index].close()
                self.subscribers[index] = self.subscribe()
            yield self.garbage()
            yield self.reload("nonsense")
            yield self.reload(self.config)
            with self.daemon.control.record("door"):
                yield

    def garbage(self):
        for path in (self.daemon.control.path, self.daemon.folder / "verdicts.sock"):
            with socket.socket(socket.AF_UNIX) as peer:
                peer.connect(str(path))
                peer.send(bytes(range(255, 0, -1)))

    def reload(self, config):
        self.daemon.write_config(config)
        try:
            self.daemon.control.reload()
        except LivenessError:
            if config == self.config:
                raise

    def sample(self):
        pids = self.daemon.process.pid, self.daemon.camera("door").worker
        processes = [psutil.Process(pid) for pid in pids]
        return [p.memory_info().rss / 1e6 for p in processes] + [p.num_fds() for p in processes]

    def run(self, frames):
        samples, faults, count = [], self.faults(), 0
        due = time.monotonic()
        print("scored frames, supervisor MB, worker MB, supervisor files, worker files")
        while self.scored < frames:
            time.sleep(0.1)
            self.read()
            if time.monotonic() > due:
                next(faults)
                due, count = time.monotonic() + 6, count + 1
            if self.scored >= (len(samples) + 1) * frames / SAMPLES:
                samples.append(self.sample())
                print(self.scored, *(f"{value:.1f}" for value in samples[-1]), flush=True)
        faults.close()
        self.context.destroy()
        return samples, count


def film(folder):
    """Draw the frames once, as drawing one costs about as much as judging it."""
    scene = Scene(parse_acts(SCENE), SIZE)
    folder.mkdir()
    for number in range(int(scene.seconds * 30)):
        cv2.imwrite(f"{folder}/{number}.bmp", scene.frame_at(number / 30))
    return folder


def fitted(folder):
    scene_training.film(folder / "takes", 6)
    save_model(scene_training.fit_scene(folder / "takes"), folder / "scene.npz")
    return folder / "scene.npz"


def stays_flat(samples):
    """Compare the second fifth of the run, when buffers have filled, with the last."""
    fifth, flat = max(len(samples) // 5, 1), True
    names = ("supervisor MB", "worker MB", "supervisor files", "worker files")
    for name, values in zip(names, zip(*samples, strict=True), strict=True):
        early, late = (statistics.median(v) for v in (values[fifth : 2 * fifth], values[-fifth:]))
        print(f"{name}: {early:.1f} -> {late:.1f}")
        flat &= late - early <= (MEGABYTES_ALLOWED if "MB" in name else FILES_ALLOWED)
    return flat


@click.command(help=__doc__)
@click.option("--frames", default=1_000_000)
@click.option("--model", type=click.Path(exists=True, resolve_path=True))
def main(frames, model):
    doorstep = Doorstep()
    with tempfile.TemporaryDirectory() as folder, MjpegCamera(doorstep.draw, 10) as stream:
        files = {"model": model or fitted(Path(folder))}
        config = camera_table(film(Path(folder, "film")), loop=True, realtime=False, **files)
        config += camera_table(stream.url, "stream", **files) + "[metrics]\nport = 0\n"
        with Daemon(config) as daemon:
            worker, began = daemon.camera("door").worker, time.monotonic()
            samples, faults = Soak(daemon, stream, doorstep, config).run(frames)
            print(
                f"{frames / 30 / 3600:.1f} h of video in {(time.monotonic() - began) / 3600:.2f} h"
            )
            print(f"{faults} fault steps, {daemon.camera('stream').outages} outages of the stream")
            unharmed = daemon.camera("door").worker == worker
            print("one worker judged every frame" if unharmed else "the worker was replaced")
    lives, wrong = len(doorstep.live_at), doorstep.wrong()
    print(f"{lives} live verdicts on the stream, {wrong} of them in {len(doorstep.spans)} faults")
    sys.exit(0 if stays_flat(samples) and unharmed and lives and not wrong else 1)


if __name__ == "__main__":
    main()
