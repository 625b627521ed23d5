"""The supervisor: one loop around the cameras' workers, their policies and the sockets."""

import logging
import os
import resource
import signal
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import zmq

from liveness.capture.device import probe
from liveness.capture.source import CameraError
from liveness.errors import LivenessError
from liveness.policy import Decision
from liveness.service.config import Config, control_path, load_config
from liveness.service.control import Done, Refused, Status
from liveness.service.control_server import ControlServer
from liveness.service.outputs import Outputs
from liveness.service.reports import Orders, Pictured
from liveness.service.station import HEARTBEAT, Station
from liveness.service.systemd import Notifier
from liveness.service.worker_process import reap

log = logging.getLogger(__name__)
_READ, _WRITE = int(zmq.POLLIN), int(zmq.POLLOUT)


@dataclass
class _Reload:
    """A new config on trial. The old one serves until the new workers have loaded their files."""

    config: Config
    stations: list[Station]
    fresh: list[Station]


class Daemon:
    """`overrides` are those of `load_config`. Run it in the main thread."""

    def __init__(self, path: Path | None = None, **overrides: Any) -> None:
        self._path, self._overrides = path, overrides
        self._config = load_config(path, **overrides)
        self._notifier = Notifier()
        self._outputs = Outputs(self._config, self.status)
        self._control = ControlServer(control_path(self._config.publish), self.status)
        self._stations: list[Station] = []
        self._reload: _Reload | None = None
        self._ready = self._stopping = False

    def run(self) -> None:
        """Serve until a signal or the end of every recording. Raises LivenessError on failure."""
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold faces and keys
        self._handle_signals()
        with ExitStack() as stack:
            stack.enter_context(self._outputs)
            stack.enter_context(self._control)
            self._probe_devices()
            stack.callback(self._shut_down)
            self._stations.extend(Station(camera) for camera in self._config.camera)
            while not self._stopping:
                self._turn()

    def status(self) -> Status:
        path = str(self._path.absolute()) if self._path else None
        cameras = [station.status() for station in self._stations]
        return Status(self._outputs.run, os.getpid(), path, self._config.publish, cameras)

    def _turn(self) -> None:
        ready = self._wait()
        if not ready.isdisjoint(self._outputs.publisher.sockets):
            self._outputs.publisher.serve()
        self._control.serve(ready)
        for station in self._stations:
            self._attend(station)
        self._check_stations()
        if self._reload:
            self._continue_reload(self._reload)
        elif self._control.reload_asked and self._ready:
            self._begin_reload()
        reap()
        self._notifier.feed_watchdog(time.monotonic())

    def _wait(self) -> set[object]:
        stations = [*self._stations, *(self._reload.fresh if self._reload else ())]
        readers = [
            *self._outputs.publisher.sockets,
            *self._control.descriptors,
            *(station.worker.fileno() for station in stations if station.worker),
        ]
        watched = [(r, _READ) for r in readers] + [(w, _WRITE) for w in self._control.unsent]
        seconds = min(station.due for station in self._stations) - time.monotonic()
        timeout = int(1000 * min(max(seconds, 0), HEARTBEAT)) + 1
        return {source for source, _ in zmq.zmq_poll(watched, timeout)}

    def _attend(self, station: Station) -> None:
        recordings = [r for r in self._control.recordings.values() if r.camera == station.name]
        station.hold(any(recording.hold for recording in recordings))
        for seen in station.attend():
            if isinstance(seen, Pictured):
                self._outputs.illustrate(station.name, seen)
                continue
            self._outputs.send(station, station.decide(seen), seen)
            if recordings and seen.brightness is not None:  # the worker knows of the recording
                self._control.relay(station.name, seen)
        if time.monotonic() >= station.due:
            self._outputs.send(station, station.decide(None))
        faces = any(recording.faces for recording in recordings)
        station.order(Orders(self._outputs.wanted(station.name), bool(recordings), faces))

    def _check_stations(self) -> None:
        """A failure at the start ends the daemon. Later, only that of every camera does."""
        failure = next((station.failure for station in self._stations if station.failure), None)
        self._stopping |= all(station.over for station in self._stations)
        if failure and (self._stopping or not self._ready):
            raise LivenessError(failure)
        if not self._ready and all(station.loaded for station in self._stations):
            self._ready = True
            self._outputs.announce()
            self._notifier.tell("READY=1")
        for station in self._stations:
            if station.failure:
                log.error("%s: %s", station.name, station.failure)
                station.failure = None

    def _probe_devices(self) -> None:
        """Tell a person at once that their one camera cannot be had. A service waits for it."""
        camera, *others = self._config.camera
        if camera.kind == "device" and not others and not self._notifier.present:
            try:
                probe(camera.label)
            except CameraError as error:
                if error.reason != "unplugged" or self._path is None:
                    raise

    def _begin_reload(self) -> None:
        self._control.reload_asked = False
        self._reload = trial = _Reload(self._config, [], [])
        try:
            trial.config = load_config(self._path, **self._overrides)
            for camera in trial.config.camera:
                station = next((old for old in self._stations if old.name == camera.name), None)
                if station is None or not station.serves(camera):
                    trial.fresh.append(station := Station(camera, predecessor=station))
                trial.stations.append(station)
        except (LivenessError, OSError) as error:
            self._refuse_reload(trial, str(error))

    def _continue_reload(self, trial: _Reload) -> None:
        for station in trial.fresh:
            list(station.attend())  # no frames come before a worker's first orders
            if station.failure:
                return self._refuse_reload(trial, station.failure)
        if all(station.loaded for station in trial.fresh):
            try:
                stuck = self._outputs.reload(trial.config)
            except LivenessError as error:
                return self._refuse_reload(trial, str(error))
            self._switch_stations(trial.stations)
            note = f"only a restart changes {', '.join(stuck)}" if stuck else ""
            log.log(logging.WARNING if note else logging.INFO, "reloaded%s", note and f"; {note}")
            self._reload = None
            self._control.reloaded(Done(note))

    def _refuse_reload(self, trial: _Reload, cause: str) -> None:
        for station in trial.fresh:
            station.stop()
        self._reload = None
        log.error("reload refused, so the old config stays: %s", cause)
        self._control.reloaded(Refused(cause))

    def _switch_stations(self, stations: list[Station]) -> None:
        for old in self._stations:
            if old not in stations:
                self._say_goodbye(old, "restarting")
                old.stop()
        self._stations = stations

    def _say_goodbye(self, station: Station, reason: str) -> None:
        self._outputs.send(station, Decision("camera_down", reason, time.monotonic()))

    def _shut_down(self) -> None:
        self._notifier.tell("STOPPING=1")
        try:
            for station in self._stations:
                self._say_goodbye(station, "stopped")
        finally:
            for station in [*self._stations, *(self._reload.fresh if self._reload else ())]:
                station.stop()
            reap(patience=0.8)

    def _handle_signals(self) -> None:
        had_terminal = os.isatty(2)

        def stop(*_: object) -> None:
            self._stopping = True

        def hang_up(*_: object) -> None:
            # A closed terminal sends this too, and must not leave the camera running unseen.
            self._stopping |= had_terminal and not os.isatty(2)
            self._control.reload_asked = True

        signal.signal(signal.SIGTERM, stop)
        signal.signal(signal.SIGINT, stop)
        signal.signal(signal.SIGHUP, hang_up)
