"""Verdict latency, from a decoded frame to a subscriber, with the live view closed and open.

    python benchmarks/view_latency.py [--seconds 80] [any options of `liveness run`]

One daemon plays a 640x480, 30 fps recording of the simulated person, which it decodes ahead of
each frame's time. Spells of the two conditions alternate, so that drift hits both alike. In an
"open" spell another process takes the judged faces, and asks for the view as the page does. It
draws nothing, as a browser usually runs on another device. Only live faces are sent, so the model
is one fitted to the simulated camera, as in the demo.
"""

import argparse
import http.client
import json
import multiprocessing
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from urllib.parse import urlsplit

import cv2
import numpy as np
import zmq

from liveness.client import Client
from liveness.model.file import save_model
from liveness.simulation.scene import Act, Scene
from liveness.training.scene import film, fit_scene

FPS = 30
SPELL_SECONDS = 5
PAGE_INTERVAL = 0.1
CONFIG = """\
publish = "ipc://door.sock"
state_dir = "."
[[camera]]
source = "person"
loop = true
"""
VIEW = "[pictures]\nfaces = true\n[view]\nport = 0\n"


def record_person(folder: Path) -> None:
    """Frames that are cheap to decode, forwards and back, so that the face never jumps."""
    scene, last = Scene([Act("person", 2)]), 2 * FPS
    folder.mkdir()
    for number in range(last + 1):
        cv2.imwrite(folder / f"{number}.bmp", scene.frame_at(number / FPS))
    for number in range(1, last):
        (folder / f"{last + number}.bmp").hardlink_to(folder / f"{last - number}.bmp")


@contextmanager
def daemon(folder: Path, sections: str, options: list[str]) -> Iterator[str]:
    """Run the daemon, and yield the first address that it logs."""
    config, log = folder / "service.toml", folder / "log"
    config.write_text(CONFIG + sections)
    command = [sys.executable, "-m", "liveness", "run", "--config", str(config), *options]
    with log.open("w") as stderr, subprocess.Popen(command, stderr=stderr) as process:
        try:
            while not (found := re.search(r"(http://\S+)\n", log.read_text())):
                if process.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.1)
            yield found[1]
        finally:
            process.terminate()


def ask_like_the_page(url: str, stop: threading.Event, counts: list[int]) -> None:
    address, since = urlsplit(url), 0
    with closing(http.client.HTTPConnection(address.netloc)) as connection:
        while not stop.wait(PAGE_INTERVAL):
            connection.request("GET", f"/state?{address.query}&camera=door&since={since}")
            report = json.load(connection.getresponse())
            since = report["now"]
            counts[0] += report["picture"] is not None


def take_pictures(endpoint: str, url: str, pipe: Connection) -> None:
    """From one message to the next, take previews and faces; then say how many came."""
    while pipe.recv():
        counts, stop = [0, 0], threading.Event()
        page = threading.Thread(target=ask_like_the_page, args=(url, stop, counts))
        page.start()
        with Client(endpoint, allow_recording=True, faces=True) as client:
            while not pipe.poll():
                counts[1] += client.wait_for_face(0.5) is not None
        stop.set()
        page.join()
        pipe.recv()
        pipe.send(counts)


def latencies(subscriber: zmq.Socket, seconds: float) -> list[float]:
    """Return the milliseconds from capture to arrival of each frame's first verdict."""
    newest, found = time.time() + 1, []  # a second for the new condition to settle
    end = newest + seconds
    while time.time() < end:
        _, body = subscriber.recv_multipart()
        arrived, verdict = time.time(), json.loads(body)
        if verdict["faces"] and verdict["captured_at"] > newest:
            newest = verdict["captured_at"]
            found.append(1000 * (arrived - newest))
    return found


def measure(endpoint: str, url: str, seconds: float) -> None:
    processes = multiprocessing.get_context("spawn")
    pipe, far_end = processes.Pipe()
    taker = processes.Process(target=take_pictures, args=(endpoint, url, far_end), daemon=True)
    taker.start()
    closed, opened, counts = [], [], np.zeros(2, int)
    with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        subscriber.rcvtimeo = 10_000
        subscriber.subscribe(b"verdict/")
        subscriber.connect(endpoint)
        latencies(subscriber, 1)
        for _ in range(max(round(seconds / (2 * SPELL_SECONDS)), 1)):
            closed += latencies(subscriber, SPELL_SECONDS)
            pipe.send(True)
            opened += latencies(subscriber, SPELL_SECONDS)
            pipe.send(True)
            counts += pipe.recv()
    pipe.send(False)
    taker.join()
    if not counts.all():
        sys.exit(f"{counts[0]} previews and {counts[1]} faces came: is the person judged live?")
    before, after = (np.percentile(spell, [50, 99]) for spell in (closed, opened))
    print(f"{'':24}{'frames':>8}{'median':>11}{'99th':>11}")
    print(f"{'view closed':24}{len(closed):8}{before[0]:8.2f} ms{before[1]:8.2f} ms")
    print(f"{'view open, faces sent':24}{len(opened):8}{after[0]:8.2f} ms{after[1]:8.2f} ms")
    print(f"{'rise':32}{after[0] / before[0] - 1:+11.0%}{after[1] / before[1] - 1:+11.0%}")
    print(f"{counts[0]} previews and {counts[1]} faces were received.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0], allow_abbrev=False)
    parser.add_argument("--seconds", type=float, default=80, help="measured time, in all")
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory(prefix="liveness-") as name:
        record_person(Path(name, "person"))
        film(takes := Path(name, "takes"), 4)
        save_model(fit_scene(takes), model := Path(name, "scene.npz"))
        with daemon(Path(name), VIEW, [f"--model={model}", *options]) as url:
            measure(f"ipc://{name}/door.sock", url, arguments.seconds)


if __name__ == "__main__":
    main()
