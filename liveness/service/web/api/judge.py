"""The process that judges posted pictures and clips, one at a time, until its socket closes."""

import contextlib
import itertools
import os
import signal
import socket
from pathlib import Path

import msgspec

from liveness.capture.quiet import quiet_decoders
from liveness.capture.recording import frame_count, read_frames
from liveness.checker import Checker
from liveness.config.source import MAX_FRAME_PIXELS
from liveness.errors import LivenessError
from liveness.service.channel import Channel, ChannelClosed
from liveness.service.web.api.schema import (
    JUDGING_SECONDS,
    MAX_CLIP_FRAMES,
    Answer,
    ClipVerdict,
    Failure,
    Job,
    LiveFrame,
    PictureVerdict,
)
from liveness.verdict.clip import judge_clip

_NICENESS = 10
"""The cameras come first."""


def _answer_picture(checker: Checker, content: bytes) -> PictureVerdict:
    return msgspec.convert(checker.score(content).to_dict(), PictureVerdict)


def _answer_clip(checker: Checker, content: bytes) -> ClipVerdict:
    # A file in memory: no face may reach a disk.
    with os.fdopen(os.memfd_create("clip"), "wb") as file:
        file.write(content)
        file.flush()
        path = Path(f"/proc/self/fd/{file.fileno()}")
        try:
            return _judge_video(checker, path)
        except LivenessError as error:
            raise LivenessError(str(error).replace(str(path), "the clip")) from error
        finally:
            checker.reset()


def _judge_video(checker: Checker, path: Path) -> ClipVerdict:
    too_long = LivenessError(f"the clip is over the limit of {MAX_CLIP_FRAMES} frames")
    if frame_count(path) > MAX_CLIP_FRAMES:
        raise too_long
    first_live, any_spoof, count = None, False, 0
    for count, frame in zip(itertools.count(1), read_frames(path)):
        if count > MAX_CLIP_FRAMES:  # more than it stated
            raise too_long
        if frame.image.size > 3 * MAX_FRAME_PIXELS:
            raise LivenessError(f"the clip is over the limit of {MAX_FRAME_PIXELS:,} pixels")
        result = checker.update(frame.image, frame.time)
        any_spoof |= any(face.state == "spoof" for face in result.faces)
        if result.live and first_live is None:
            first_live = LiveFrame(frame.number, frame.time, result.faces[0].box)
    visits = checker.finish()
    outcome, reason = judge_clip(visits, any_spoof)
    return ClipVerdict(outcome, reason, count, first_live if outcome == "live" else None, visits)


class _Judge:
    def __init__(self) -> None:
        self._checker: Checker | None = None

    def answer(self, job: Job) -> Answer:
        try:
            # Nobody is there to be asked for a turn of the head.
            self._checker = self._checker or Checker(job.model, challenge="off")
        except LivenessError as error:
            return Failure(503, f"the model cannot be loaded: {error}")
        judge = _answer_picture if job.kind == "picture" else _answer_clip
        try:
            return judge(self._checker, job.content)
        except LivenessError as error:
            return Failure(422, str(error))
        except MemoryError:
            return Failure(422, f"there is too little memory for this {job.kind}")


def main() -> None:
    with contextlib.suppress(PermissionError):  # a system call filter may forbid it
        os.nice(_NICENESS)
    channel: Channel[Job] = Channel(socket.socket(fileno=0), Job)
    judge = _Judge()
    with quiet_decoders(), contextlib.suppress(ChannelClosed):
        while True:
            for job in channel.receive(wait=True):
                signal.alarm(JUDGING_SECONDS + 10)  # in case no supervisor is left to end a hang
                channel.send(judge.answer(job))
                signal.alarm(0)


if __name__ == "__main__":
    main()
