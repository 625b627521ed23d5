"""Each interface at a usual size and at ten times that, on the simulated scene.

    python benchmarks/scaling.py

Commands are timed as whole processes, start included, from an empty cache. For the MQTT bridge,
see mqtt_doors.py.
"""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import psutil
from view_latency import ask_like_the_page, daemon

from liveness.evaluation.bench.cameras import LIVENESS
from liveness.evaluation.bench.clips import FRAMES, as_jpeg, crowded, simulated, there_and_back
from liveness.model.network_store import alone_in

TAKE = 30
SECONDS = 6


class Stock:
    """Frames of each kind, written once, and takes that are links to them."""

    def __init__(self, root: Path) -> None:
        self.root, person = root, simulated("person")
        clips = {"live": person, "screen": simulated("phone"), "crowd": crowded(person)}
        for kind, clip in clips.items():
            (root / kind).mkdir()
            for number, image in enumerate(there_and_back([clip])):
                (root / kind / f"{number}.jpg").write_bytes(as_jpeg(image))

    def take(self, name: str, kind: str, frames: int, start: int = 0) -> Path:
        (folder := self.root / name).mkdir(parents=True)
        for number in range(frames):
            source = self.root / kind / f"{(start + number) % (2 * FRAMES - 2)}.jpg"
            (folder / f"{number}.jpg").hardlink_to(source)
        return folder

    def recordings(self, cameras: int) -> Path:
        for camera in range(cameras):
            for kind in "live", "screen":
                self.take(f"data{cameras}/cam{camera}/{kind}/take", kind, TAKE, 4 * camera)
        return self.root / f"data{cameras}"


def whole_process(*arguments: object) -> str:
    """Return the CPU time, and the most resident memory in a look every 20 ms."""
    with tempfile.TemporaryDirectory() as home:
        folders = dict.fromkeys(("LIVENESS_CACHE", "XDG_STATE_HOME"), home) | alone_in(Path(home))
        command = [*LIVENESS, *map(str, arguments)]
        with Path(home, "log").open("w+") as log:
            process = subprocess.Popen(
                command, stdout=subprocess.DEVNULL, stderr=log, env=os.environ | folders
            )
            peak = 0  # not `ru_maxrss`, which a child inherits from this larger process
            while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
                peak = max(peak, psutil.Process(process.pid).memory_info().rss)
                time.sleep(0.02)
            _, status, used = ended
            if status:
                raise SystemExit(Path(log.name).read_text())
    return f"{used.ru_utime + used.ru_stime:.1f} s, {peak / 1e6:.0f} MB"


def while_running(stock: Stock, faces: int, pages: int) -> tuple[str, str]:
    """Return the share of a core that the supervisor and one `watch --json` take."""
    folder = Path(tempfile.mkdtemp(dir=stock.root))
    (folder / "person").symlink_to(stock.root / ("live" if faces == 1 else "crowd"))
    watch = [*LIVENESS, "watch", "--json", "--connect", f"ipc://{folder}/door.sock"]
    with daemon(folder, []) as url:
        (supervisor,), stop = psutil.Process().children(), threading.Event()
        for _ in range(pages):
            threading.Thread(target=ask_like_the_page, args=(url, stop, [0])).start()
        with psutil.Popen(watch, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as client:
            time.sleep(2)
            for process in supervisor, client:
                process.cpu_percent()
            time.sleep(SECONDS)
            shares = f"{supervisor.cpu_percent():.1f}%", f"{client.cpu_percent():.1f}%"
            client.terminate()
        stop.set()
        time.sleep(0.5)
    return shares


def main() -> None:
    with tempfile.TemporaryDirectory() as root:
        stock = Stock(Path(root))

        def row(title: str, measure: Callable[[int], str]) -> None:
            print(f"| {title} | {measure(1)} | {measure(10)} |", flush=True)

        def calibration(times: int) -> str:
            takes = sorted(stock.recordings(2 * times).glob("*/*/take"))
            live, attacks = takes[::2], takes[1::2]
            out = stock.root / f"door{times}.npz"
            return whole_process("calibrate", "--live", *live, "--attack", *attacks, "--out", out)

        data = {n: stock.recordings(3 * n) for n in (1, 10)}
        fit = "--jobs", 1, "--frames", 4, "--out", stock.root / "model.npz"
        for command, frames in ("score", 15), ("replay", 300):
            long = {n: stock.take(f"{command}{n}", "live", frames * n) for n in (1, 10)}
            faces = {1: long[1], 10: stock.take(f"{command} ten", "crowd", frames)}
            for title, takes in (f"{frames} frames", long), ("one face", faces):
                row(f"`{command}`, {title}", lambda n, c=command, t=takes: whole_process(c, t[n]))
        row("`train`, 3 cameras", lambda n: whole_process("train", data[n], *fit))
        row("`evaluate`, the same", lambda n: whole_process("evaluate", data[n], "--jobs", 1))
        row("`calibrate`, 4 takes, 120 frames", calibration)
        running = {size: while_running(stock, *size) for size in ((1, 1), (10, 1), (1, 10))}
        row("client, one face", lambda n: running[n, 1][1])
        row("supervisor with the view, one face", lambda n: running[n, 1][0])
        row("supervisor with the view, one page", lambda n: running[1, n][0])


if __name__ == "__main__":
    main()
