"""The process that takes one camera from capture to scores. The supervisor starts it."""

import contextlib
import ctypes
import os
import resource
import signal
import socket
import sys
import time

from msgspec.structs import replace

from liveness.capture.camera import TICK, Camera
from liveness.capture.feed import CapturedFrame
from liveness.capture.quiet import quiet_decoders
from liveness.config.source import CameraError
from liveness.errors import LivenessError
from liveness.service.backoff import Backoff
from liveness.service.channel import Channel, ChannelClosed
from liveness.service.worker import pictures
from liveness.service.worker.messages import (
    Alive,
    Down,
    Finished,
    FrameResult,
    Job,
    PictureResult,
    Setup,
    WorkerConfig,
)
from liveness.service.worker.scorer import Scorer, brightness

LOGIN_PAUSES = 30.0, 1800.0, 8.0
"""The first, the longest and the factor. Cameras lock an account after five wrong passwords."""
PR_SET_PDEATHSIG = 1


class Worker:
    def __init__(self, channel: Channel[WorkerConfig], job: Job) -> None:
        self._channel, self._camera = channel, job.camera
        self._scorer = Scorer(job.camera, lambda: channel.send(Alive(loading=True)))
        self._setup: Setup | None = None
        self._config: WorkerConfig | None = None
        self._backoff = Backoff()
        self._login_backoff = Backoff(*LOGIN_PAUSES)
        self._overviews = pictures.Overviews()
        self._caught_up_in = 0.0

    def run(self) -> None:
        if self._camera.origin != "camera":
            with Camera(self._camera) as camera:  # a bad recording must fail before we are ready
                self._await_config()
                self._watch(camera)
            return
        self._await_config()
        while True:
            with Camera(self._camera) as camera:
                try:
                    self._watch(camera)
                except CameraError as error:
                    pause = self._report_outage(error)
            self._rest(pause)

    def _report_outage(self, error: CameraError) -> float:
        """Return the seconds to wait before the next attempt."""
        pause, text = self._backoff.pause(), str(error)
        if error.reason == "login_refused":
            pause = self._login_backoff.pause()
            text += f", then reload; waiting {pause:.0f} s so as not to lock the account"
        self._channel.send(Down(error.reason, text))
        return pause

    def _await_config(self) -> None:
        self._report_setup()
        while self._config is None:
            self._take_config(wait=True)

    def _take_config(self, wait: bool = False) -> None:
        for config in self._channel.receive(wait):
            self._config = config

    def _watch(self, camera: Camera) -> None:
        for frame in camera.frames(idle=lambda: self._idle(camera.behind)):
            self._judge_frame(frame, camera.granted)
            self._scorer.follow_calibration()

    def _judge_frame(self, frame: CapturedFrame, granted: str) -> None:
        self._take_config()
        assert self._config is not None
        began = time.monotonic() - self._caught_up_in  # that counts as busy too
        sighting = self._scorer.see(frame, granted, self._config.vectors)
        crop = pictures.any_face(frame.image, sighting) if self._config.face else None
        overview = self._overviews.of(frame) if self._config.face else None
        level = brightness(frame) if self._config.vectors else None
        if sighting.faces and not self._config.vectors:
            faces = tuple(replace(face, vector=b"") for face in sighting.faces)
            sighting = replace(sighting, faces=faces)
        self._report_setup()
        self._channel.send(FrameResult(sighting, time.monotonic() - began, crop, level, overview))
        self._backoff.reset()
        self._login_backoff.reset()
        if wanted := pictures.encode(frame.image, sighting, self._config.wanted):
            self._channel.send(PictureResult(sighting.captured, wanted))
        idle_from = time.monotonic()
        self._scorer.catch_up()
        self._caught_up_in = time.monotonic() - idle_from

    def _idle(self, behind: bool = False) -> None:
        self._scorer.follow_calibration()
        self._take_config()
        self._report_setup()
        self._channel.send(Alive(behind=behind))

    def _rest(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            time.sleep(min(left, TICK))
            self._idle()

    def _report_setup(self) -> None:
        if (setup := self._scorer.setup) is not self._setup:
            self._setup = setup
            self._channel.send(setup)


def _die_with(supervisor: int) -> None:
    """Have the kernel end this process with its parent, even if it is stuck in a driver."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != supervisor:
        raise ChannelClosed("the supervisor has gone")


def _work(peer: socket.socket) -> Finished:
    greeting: Channel[Job] = Channel(peer, Job)
    while not (jobs := greeting.receive(wait=True)):
        pass
    _die_with(jobs[0].supervisor)
    try:
        Worker(Channel(peer, WorkerConfig), jobs[0]).run()
    except (LivenessError, OSError) as error:
        return Finished(str(error))
    except MemoryError:
        return Finished("out of memory")
    return Finished()


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold faces
    peer = socket.socket(fileno=0)
    with quiet_decoders(), contextlib.suppress(ChannelClosed):
        Channel(peer, WorkerConfig).send(_work(peer))
    os._exit(0)  # an orderly exit would wait for, or crash in, a reader stuck in a driver


if __name__ == "__main__":
    main()
