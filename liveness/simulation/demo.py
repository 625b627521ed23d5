"""The demo: the real daemon on the simulated camera, and a subscriber that follows it."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from liveness.client.connection import Daemon
from liveness.client.feed import Feed
from liveness.client.protocol import Verdict
from liveness.client.reading import Reading
from liveness.config.acts import Act, act_at
from liveness.errors import LivenessError

_FPS = 30
_STOP_SECONDS = 5
_LONGEST_TEMP_FOLDER = 60
"""In bytes. Below a longer one, a socket's path would not fit."""


@dataclass(frozen=True, slots=True)
class Moment:
    """One verdict of the demo, and what the camera was showing."""

    act: int
    """An index into the demo's acts. The daemon is never told which act is which."""
    seconds: float
    verdict: Verdict
    reading: Reading


@contextmanager
def private_folder() -> Iterator[Path]:
    """Yield a temporary folder whose path is short enough to hold a socket."""
    roomy = len(tempfile.gettempdirb()) <= _LONGEST_TEMP_FOLDER
    with tempfile.TemporaryDirectory(prefix="liveness-", dir=None if roomy else "/tmp") as folder:
        yield Path(folder)


class Demo:
    """Runs `liveness run` in a folder, on the simulated camera, and stops it on leaving."""

    def __init__(
        self,
        folder: Path,
        acts: Sequence[Act],
        view: bool,
        options: Sequence[str],
        variables: Mapping[str, str],
    ) -> None:
        """With no acts, `options` name the source."""
        self._folder, self._acts, self._view = folder, acts, view
        self._options, self._variables = options, variables

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._log, config = self._folder / "log", self._folder / "service.toml"
            config.write_text(self._config(), "utf-8")
            endpoint = f"ipc://{self._folder}/demo.sock"
            self._feed = stack.enter_context(Feed(Daemon(endpoint), allow_recording=True))
            command = [sys.executable, "-P", "-m", "liveness", "run", *self._options]
            with self._log.open("wb") as log:
                self._daemon = subprocess.Popen(
                    [*command, f"--config={config}", f"--publish={endpoint}"],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env={**os.environ, **self._variables},
                )
            stack.callback(self._stop)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def view_url(self) -> str | None:
        """Return the live view's address. The daemon logs it before its first frame."""
        found = re.search(r"http://\S+", self._log.read_text("utf-8"))
        return found[0] if found else None

    def moments(self) -> Iterator[Moment]:
        """Yield each verdict from the first frame on, until the scene is over."""
        start, act = None, 0
        for reading in self._readings():
            verdict = reading.verdict
            if verdict is None or verdict.reason in ("ended", "stopped"):
                continue
            waiting = verdict.reason == "starting" or self._acts
            if start is None and verdict.state == "camera_down" and waiting:
                continue
            start = verdict.captured_at if start is None else start
            seconds = verdict.captured_at - start
            # Half a frame, so that rounding cannot put an act's first frame into the one before.
            act = max(act, act_at(self._acts, seconds + 0.5 / _FPS)[0]) if self._acts else 0
            yield Moment(act, seconds, verdict, reading)

    def _readings(self) -> Iterator[Reading]:
        while self._daemon.poll() is None:
            self._feed.wait()
            yield from self._feed.read()
        if code := self._daemon.returncode:
            errors = re.findall(r"^\w*Error: (.+)", self._log.read_text("utf-8"), re.MULTILINE)
            raise LivenessError(errors[-1] if errors else f"the daemon ended with status {code}")

    def _config(self) -> str:
        script = ",".join(f"{act.kind}={act.seconds}" for act in self._acts)
        simulated = f'source = "simulated:{script}"\nfps = {_FPS}\n'
        camera = '[[camera]]\nname = "demo"\n' + simulated * bool(script)
        return f'version = 1\nstate_dir = "."\n{camera}' + ("[view]\nport = 0\n" * self._view)

    def _stop(self) -> None:
        self._daemon.terminate()
        try:
            self._daemon.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._daemon.kill()
            self._daemon.wait()
