"""Publishers that say what a test tells them to, on real sockets."""

import json
import os
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue

import pytest
import zmq

from liveness.client.protocol import LIFETIME, FaceVerdict, Scores, Verdict, Visit
from liveness.config.outputs import PicturesConfig
from liveness.service.publish.publisher import Publisher

from support.daemon import LIVENESS, PATIENCE, wait_until

BOX = (100, 80, 120, 120)
HOSTILE_NAME = "<b>front/#+ door"
wall_time = time.time
"""The true wall clock, for a publisher in a test that skews the subscriber's."""


@pytest.fixture
def endpoint():
    with tempfile.TemporaryDirectory(prefix="wire-") as folder:  # short enough for a socket
        yield f"ipc://{folder}/v.sock"


def face(track=1, state="live", box=BOX):
    return FaceVerdict(track, box, state, "passed", 1.5, 0.0, 0.5)


def verdict(
    state="live", camera="door", run="run", seq=1, age=0.0, origin="camera", faces=None, **added
):
    at = wall_time() - age
    if faces is None:
        faces = [] if state in ("no_face", "camera_down") else [face(state=state)]
    reason = "passed" if state == "live" else state
    fields = camera, run, seq, at, at + LIFETIME, state, reason, origin, False, tuple(faces)
    return Verdict(*fields, **added)


def visit(**changes):
    scores = Scores(0.2, 1.0, 1.5)
    usual = Visit("door", "v-1", 1.7e9, 3.0, "live", "passed", scores, 0.8, "abc123", "camera")
    return replace(usual, **changes)


def plain(message=None, **changes):
    """Return the frames of a message with only the fields that every publisher sends."""
    body = (message or verdict()).to_dict() | changes
    return [f"verdict/{body['camera']}".encode(), json.dumps(body).encode()]


def liveness(*arguments, **options):
    command = [*LIVENESS, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)


def holds_for(seconds, condition):
    """Whether `condition()` is true each time that it is tried."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if not condition():
            return False
        time.sleep(0.005)
    return True


class _Repeater:
    """Sends 50 times a second from a thread, which alone touches the sockets."""

    def __enter__(self):
        self.sent, self._stopping = 0, False
        self._thread = threading.Thread(target=self._repeat)
        self._open()
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping = True
        self._thread.join()
        self._close()

    def _repeat(self):
        while not self._stopping:
            self.sent += 1
            self._turn()

    def settle(self):
        """Wait until a whole turn has used the present settings."""
        sent = self.sent
        wait_until(lambda: self.sent > sent + 1)


class Scripted(_Repeater):
    """The real Publisher. `show` sets what it says of a camera."""

    def __init__(self, endpoint, cameras=("door",), remote=None, pictures=None, **fields):
        self.publisher = Publisher(endpoint, list(cameras), remote, pictures or PicturesConfig())
        self.pictures = lambda camera, captured: None
        self.silent = False
        self._run, self._calls = os.urandom(4).hex(), SimpleQueue()
        self._fields = dict.fromkeys(cameras, fields)
        self._open, self._close = self.publisher.__enter__, self.publisher.__exit__

    def show(self, state, camera="door", **fields):
        self._fields[camera] = {"state": state, **fields}
        self.settle()

    def reload(self, remote):
        """Reload in the publisher's thread, and return the error if there is one."""
        result = SimpleQueue()
        self._calls.put((remote, result))
        return result.get(timeout=PATIENCE)

    def _turn(self):
        while not self._calls.empty():
            remote, result = self._calls.get()
            try:
                result.put(self.publisher.reload(remote, list(self._fields)))
            except Exception as error:
                result.put(error)
        due = time.monotonic() + 0.02
        while (left := due - time.monotonic()) > 0:
            zmq.select(self.publisher.sockets, [], [], left)
            self.publisher.serve()
        for camera, fields in [] if self.silent else self._fields.items():
            captured = time.monotonic() - fields.get("age", 0.0)
            message = verdict(camera=camera, run=self._run, seq=self.sent, **fields)
            self.publisher.publish(message, captured)
            if pictures := self.pictures(camera, captured):
                self.publisher.illustrate(message, captured, pictures)


class PlainPub(_Repeater):
    """A bare PUB socket that sends the messages that `script()` returns."""

    def __init__(self, endpoint, script=lambda: [plain()]):
        self.script, self._endpoint = script, endpoint

    def _open(self):
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.PUB)
        self._socket.bind(self._endpoint)

    def _close(self):
        self._context.destroy(linger=0)

    def _turn(self):
        time.sleep(0.02)
        for frames in self.script():
            self._socket.send_multipart(frames)


@contextmanager
def subscriber(endpoint, *topics, kind=zmq.SUB):
    with zmq.Context() as context, context.socket(kind) as socket:
        socket.linger, socket.rcvtimeo = 0, int(PATIENCE * 1000)
        for topic in topics:
            socket.subscribe(topic)
        socket.connect(endpoint)
        yield socket


class Program:
    """A child process whose output, both streams, collects in `lines`."""

    def __init__(self, *command, **options):
        self._command, self._options = list(map(str, command)), options

    def __enter__(self):
        self._output = tempfile.NamedTemporaryFile()
        if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
            # A script's `pytest &` ignores Ctrl-C, and the child would inherit that.
            signal.signal(signal.SIGINT, signal.default_int_handler)
        self.process = subprocess.Popen(
            self._command, stdout=self._output, stderr=subprocess.STDOUT, **self._options
        )
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._output.close()

    @property
    def lines(self):
        return Path(self._output.name).read_text(encoding="utf-8").split("\n")[:-1]

    def wait_for(self, text, after=0):
        """Return the first line past `after` that holds `text`."""
        return wait_until(
            lambda: next((line for line in self.lines[after:] if text in line), None),
            explain=lambda: "\n".join(self.lines),
        )
