"""A real daemon in a process of its own, and a plain subscriber, for tests."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import zmq

from liveness.service.control.client import Control

LIVENESS = [sys.executable, "-m", "liveness"]
PATIENCE = 40.0


def wait_until(condition, timeout=PATIENCE, explain=lambda: ""):
    """Return the first true result of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"not true after {timeout} s\n{explain()}"
        time.sleep(0.02)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def camera_table(source, name="door", **keys):
    """Return a `[[camera]]` table as text. Paths may be given as they are."""
    keys = {"name": name, "source": source, **keys}
    lines = [f"{key} = {json.dumps(value, default=str)}\n" for key, value in keys.items()]
    return "[[camera]]\n" + "".join(lines)


class Daemon:
    """Runs `liveness run` on config text, with a socket and a state folder of its own.

    with Daemon(camera_table("simulated:person=9", model=scene_model, loop=True)) as daemon:
        daemon.listen().wait_for(state="live")
    """

    def __init__(self, config, *arguments, env=None, prefix=()):
        self.folder = Path(tempfile.mkdtemp(prefix="liveness-"))  # short enough for a socket
        self.endpoint = f"ipc://{self.folder}/verdicts.sock"
        self.config, self.state = self.folder / "service.toml", self.folder / "state"
        self.control = Control(self.endpoint, timeout=PATIENCE)
        self.process = None
        self._command = [*prefix, *LIVENESS, "run", "--config", self.config, *arguments]
        self._env = os.environ | (env or {})
        self._listeners = []
        self.write_config(config)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    def close(self):
        for listener in self._listeners:
            listener.close()
        if self.process:
            self.process.kill()
            self.process.wait()
        shutil.rmtree(self.folder)

    def write_config(self, text):
        head = f'publish = "{self.endpoint}"\nstate_dir = "state"\n'
        self.config.write_text(head + text, encoding="utf-8")

    def start(self, wait=True):
        """Start, or start again, and wait until the models are loaded."""
        earlier = self.log.count("publishing on")
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(self._command, stderr=log, env=self._env)
        if not wait:
            return self
        wait_until(
            lambda: self.log.count("publishing on") > earlier or self.process.poll() is not None,
            explain=lambda: self.log,
        )
        assert self.log.count("publishing on") > earlier, self.log
        return self

    def stop(self):
        """Send SIGTERM, and return the exit code."""
        self.process.terminate()
        return self.process.wait(PATIENCE)

    @property
    def log(self):
        path = self.folder / "log"
        return path.read_text(encoding="utf-8") if path.exists() else ""

    def wait_for_log(self, text):
        wait_until(lambda: text in self.log, explain=lambda: self.log)

    def trail(self, kind=None):
        """Return the audit trail's records, or those of one kind."""
        lines = (self.state / "audit.jsonl").read_bytes().split(b"\n")[:-1]
        return [record for record in map(json.loads, lines) if kind in (None, record["kind"])]

    def camera(self, name=None):
        """Return a camera's status."""
        return self.control.status().camera(name)

    def listen(self):
        """Return a new subscriber, which is closed with the daemon."""
        self._listeners.append(Listener(self.endpoint, lambda: self.log))
        return self._listeners[-1]


class Listener:
    """Collects each verdict in `messages` as its JSON object, plus `received` in Unix time."""

    def __init__(self, endpoint, explain=lambda: ""):
        self.messages = []
        self._explain, self._open = explain, True
        self._thread = threading.Thread(target=self._collect, args=[endpoint], daemon=True)
        self._thread.start()

    def _collect(self, endpoint):
        with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
            subscriber.linger = 0
            subscriber.subscribe(b"verdict/")
            subscriber.connect(endpoint)
            while self._open:
                if subscriber.poll(50):
                    _, body = subscriber.recv_multipart()
                    self.messages.append(json.loads(body) | {"received": time.time()})

    def wait_for(self, since=None, timeout=PATIENCE, **fields):
        """Return the first message with these fields after Unix time `since`, by default now."""
        since = time.time() if since is None else since
        return wait_until(
            lambda: next(iter(self.matching(since, **fields)), None),
            timeout,
            lambda: f"wanted {fields}, last got {self.messages[-1:]}\n{self._explain()}",
        )

    def matching(self, since=0, **fields):
        wanted = fields.items()
        return [m for m in self.messages[:] if m["received"] >= since and wanted <= m.items()]

    def close(self):
        self._open = False
        self._thread.join()
