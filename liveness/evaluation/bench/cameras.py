"""MJPEG cameras on loopback, and a real daemon with a subscriber."""

import contextlib
import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import zmq

from liveness.capture.recording import DEFAULT_FPS
from liveness.errors import LivenessError
from liveness.model import network_store
from liveness.pipeline import ModelFiles

LIVENESS = [sys.executable, "-m", "liveness"]
_PATIENCE = 90.0
_OUT_OF_STEP = 37
"""Frames by which each camera is ahead of the last, so that they do not all scan at once."""


@contextlib.contextmanager
def mjpeg_server(jpegs: Sequence[bytes]) -> Iterator[str]:
    """Serve the frames in a loop to each client, 30 a second, and yield the address."""
    head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
    parts, starts = [head % len(j) + j + b"\r\n" for j in jpegs], itertools.count(0, _OUT_OF_STEP)

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            began, first = time.monotonic(), next(starts)
            with contextlib.suppress(ConnectionError):
                for number in itertools.count():
                    time.sleep(max(began + number / DEFAULT_FPS - time.monotonic(), 0))
                    self.wfile.write(parts[(first + number) % len(parts)])

        def log_message(self, *_: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


class Door:
    """A context manager that runs `liveness run` on some sources, with only the given files."""

    def __init__(self, sources: Sequence[str], files: ModelFiles) -> None:
        self._sources, self._files = sources, files

    def __enter__(self) -> "Door":
        with contextlib.ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="liveness-")))
            self.endpoint, self._log = f"ipc://{folder}/verdicts.sock", folder / "log"
            (config := folder / "service.toml").write_text(self._config(), encoding="utf-8")
            self._subscriber: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.SUB)
            stack.enter_context(self._subscriber)
            self._subscriber.set(zmq.LINGER, 0)
            self._subscriber.set(zmq.RECONNECT_IVL, 5)
            self._subscriber.subscribe(b"verdict/")
            self._subscriber.connect(self.endpoint)
            command = [*LIVENESS, "run", "--config", str(config)]
            variables = os.environ | network_store.alone_in(folder)
            self.started = time.time()
            log = stack.enter_context(self._log.open("wb"))
            self.process = stack.enter_context(subprocess.Popen(command, stderr=log, env=variables))
            stack.callback(self.process.terminate)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def await_every_camera(self) -> None:
        waiting = {str(number) for number in range(len(self._sources))}
        for verdict in self.judged(_PATIENCE):
            waiting.discard(verdict["camera"])
            if not waiting:
                return
        raise LivenessError(f"the daemon judges no frames: {self._log.read_text('utf-8')}")

    def judged(self, seconds: float) -> Iterator[dict[str, Any]]:
        """Yield the first verdict on each frame, with its Unix time of arrival as `arrived`."""
        end, newest = time.time() + seconds, dict[str, float]()
        while time.time() < end and self.process.poll() is None:
            if self._subscriber.poll(100):
                body, arrived = self._subscriber.recv_multipart()[1], time.time()
                verdict = json.loads(body)
                camera, captured = verdict["camera"], verdict["delivery"]["captured"]
                judged = verdict["state"] != "camera_down" and verdict["reason"] != "stale"
                if judged and captured != newest.get(camera):
                    newest[camera] = captured
                    yield verdict | {"arrived": arrived}

    def _config(self) -> str:
        files = {key: str(path.absolute()) for key, path in vars(self._files).items() if path}
        lines = [f'publish = "{self.endpoint}"', 'state_dir = "."']
        for number, source in enumerate(self._sources):
            loop = {} if source.startswith("http") else {"loop": True}
            table = {"name": str(number), "source": source, **loop, **files}
            lines.append("[[camera]]")
            lines += [f"{key} = {json.dumps(v, ensure_ascii=False)}" for key, v in table.items()]
        return "\n".join(lines)
