"""The supervisor: one loop around the cameras' workers, their rules and the sockets."""

import logging
import os
import resource
import signal
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import zmq
from msgspec.structs import replace

from liveness.capture.device import probe
from liveness.config.camera import CameraConfig
from liveness.config.loading import control_path, load_config
from liveness.config.source import CameraError
from liveness.errors import LivenessError
from liveness.service.audit.records import EventRecord
from liveness.service.camera_events import CameraEvents
from liveness.service.camera_supervisor import HEARTBEAT, CameraMemory, CameraSupervisor
from liveness.service.control.client import Done, Refused, Status
from liveness.service.control.server import ControlServer
from liveness.service.outputs import RELOADED, Outputs
from liveness.service.publish.admission import raise_descriptor_limit
from liveness.service.reload import Reload
from liveness.service.systemd import Notifier
from liveness.service.worker.messages import PictureResult, WorkerConfig
from liveness.service.worker.process import reap

MAINTENANCE = 1.0
"""Seconds between checks of the socket files and the audit trail."""

log = logging.getLogger(__name__)
_READ, _WRITE = int(zmq.POLLIN), int(zmq.POLLOUT)


class Daemon:
    """`overrides` are those of `load_config`. Run it in the main thread."""

    def __init__(self, path: Path | None = None, **overrides: Any) -> None:
        self._path, self._overrides = path, overrides
        self._config = load_config(path, **overrides)
        self._notifier = Notifier()
        self._outputs = Outputs(self._config, self.status)
        self._control = ControlServer(control_path(self._config.publish), self.status)
        self._supervisors: list[CameraSupervisor] = []
        self._memories: dict[str, CameraMemory] = {}
        self._reload: Reload | None = None
        self._maintained = 0.0
        self._ready = self._stopping = False

    def run(self) -> None:
        """Serve until a signal or the end of every recording. Raises LivenessError on failure."""
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold faces and keys
        raise_descriptor_limit()
        self._handle_signals()
        with ExitStack() as stack:
            stack.enter_context(self._outputs)
            stack.enter_context(self._control)
            self._probe_devices()
            stack.callback(self._shut_down)
            self._outputs.audit.write(EventRecord(kind="start"))
            for camera in self._config.camera:
                self._supervisors.append(supervisor := self._supervise(camera))
                supervisor.take_over(camera)
            while not self._stopping:
                self._turn()

    def status(self) -> Status:
        path = str(self._path.absolute()) if self._path else None
        cameras = [supervisor.status() for supervisor in self._supervisors]
        run, problems, config = self._outputs.run, self._outputs.problems, self._config
        return Status(run, os.getpid(), path, config.publish, cameras, problems, config.state_dir)

    def _supervise(self, camera: CameraConfig) -> CameraSupervisor:
        if camera.name not in self._memories:
            events = CameraEvents(camera.name, Path(self._config.state_dir))
            self._memories[camera.name] = CameraMemory(events)
        return CameraSupervisor(camera, self._memories[camera.name])

    def _turn(self) -> None:
        ready = self._wait()
        if not ready.isdisjoint(self._outputs.publisher.sockets):
            self._outputs.publisher.serve()
        self._control.serve(ready)
        for supervisor in self._supervisors:
            self._attend(supervisor)
        self._check_supervisors()
        if self._reload:
            self._continue_reload(self._reload)
        elif self._control.reload_asked and self._ready:
            self._begin_reload()
        reap()
        now = time.monotonic()
        if now - self._maintained >= MAINTENANCE:
            self._maintained = now
            self._outputs.maintain()
            self._control.file.restore()
        self._notifier.feed_watchdog(now)

    def _wait(self) -> set[object]:
        supervisors = [*self._supervisors, *(self._reload.fresh if self._reload else ())]
        readers = [
            *self._outputs.publisher.sockets,
            *self._control.descriptors,
            *(supervisor.worker.fileno() for supervisor in supervisors if supervisor.worker),
        ]
        watched = [(r, _READ) for r in readers] + [(w, _WRITE) for w in self._control.unsent]
        seconds = min(supervisor.due for supervisor in self._supervisors) - time.monotonic()
        timeout = int(1000 * min(max(seconds, 0), HEARTBEAT)) + 1
        return {source for source, _ in zmq.zmq_poll(watched, timeout)}

    def _attend(self, supervisor: CameraSupervisor) -> None:
        recordings = [r for r in self._control.recordings.values() if r.camera == supervisor.name]
        supervisor.hold(any(recording.hold for recording in recordings))
        for result in supervisor.attend():
            if isinstance(result, PictureResult):
                self._outputs.illustrate(supervisor.name, result)
                continue
            self._outputs.send(supervisor, supervisor.decide(result), result)
            if recordings and result.brightness is not None:  # the worker knows of the recording
                self._control.relay(supervisor.name, result)
        if time.monotonic() >= supervisor.due:
            self._outputs.send(supervisor, supervisor.decide(None))
        faces = any(recording.faces for recording in recordings)
        supervisor.configure(
            WorkerConfig(self._outputs.wanted(supervisor.name), bool(recordings), faces)
        )

    def _check_supervisors(self) -> None:
        """A failure at the start ends the daemon. Later, only that of every camera does."""
        failure = next(
            (supervisor.failure for supervisor in self._supervisors if supervisor.failure), None
        )
        self._stopping |= all(supervisor.over for supervisor in self._supervisors)
        if failure and (self._stopping or not self._ready):
            raise LivenessError(failure)
        if not self._ready and all(supervisor.loaded for supervisor in self._supervisors):
            self._ready = True
            self._outputs.announce()
            self._notifier.tell("READY=1")
        for supervisor in self._supervisors:
            if supervisor.failure:
                log.error("%s: %s", supervisor.name, supervisor.failure)
                supervisor.failure = None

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
        self._reload = trial = Reload(self._supervisors)
        try:
            trial.begin(load_config(self._path, self._config, **self._overrides), self._supervise)
        except (LivenessError, OSError) as error:
            self._refuse_reload(trial, str(error))

    def _continue_reload(self, trial: Reload) -> None:
        try:
            if not trial.advance():
                return
            fixed = self._outputs.reload(trial.config)
        except LivenessError as error:
            return self._refuse_reload(trial, str(error))
        notes = [f"only a restart changes {', '.join(fixed)}"] if fixed else []
        note = "; ".join([*notes, *trial.notes(), *self._switch_supervisors(trial)])
        log.log(logging.WARNING if note else logging.INFO, "reloaded%s", note and f"; {note}")
        self._outputs.audit.write(EventRecord(kind="reload", reason="accepted", detail=note))
        self._reload = None
        self._control.reloaded(Done(note))

    def _refuse_reload(self, trial: Reload, cause: str) -> None:
        trial.abandon()
        log.error("reload refused, so the old config stays: %s", cause)
        self._outputs.audit.write(EventRecord(kind="reload", reason="refused", detail=cause))
        self._reload = None
        self._control.reloaded(Refused(cause))

    def _switch_supervisors(self, trial: Reload) -> list[str]:
        """Returns a note on each camera that goes on without its calibration."""
        for old in trial.outgoing:
            self._outputs.send(old, old.farewell("restarting"))
            old.stop()
        self._config = replace(self._config, **{k: getattr(trial.config, k) for k in RELOADED})
        self._supervisors, notes = trial.supervisors, []
        for supervisor, camera in zip(self._supervisors, self._config.camera, strict=True):
            supervisor.take_over(camera)
            if supervisor.memory.events.forget_calibration():
                notes.append(f"{camera.name} goes on without its calibration")
        return notes

    def _shut_down(self) -> None:
        self._notifier.tell("STOPPING=1")
        try:
            for supervisor in self._supervisors:
                self._outputs.send(supervisor, supervisor.farewell("stopped"))
            self._outputs.audit.write(EventRecord(kind="stop"))
        finally:
            for supervisor in [*self._supervisors, *(self._reload.fresh if self._reload else ())]:
                supervisor.stop()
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
