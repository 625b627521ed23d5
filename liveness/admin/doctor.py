"""Checks an installation, through the daemon if one runs, and says how to mend what is wrong."""

import os
import socket
import stat
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from liveness.admin.rotation import FoundFace, find_face
from liveness.capture.camera import Camera
from liveness.client.endpoints import ipc_path
from liveness.config.loading import CameraConfig, Config, control_path
from liveness.detection.quality import MIN_BRIGHTNESS, MIN_FACE_PIXELS
from liveness.errors import LivenessError
from liveness.service.control.client import CameraStatus, Control, NoDaemon, Status
from liveness.service.worker.messages import FrameResult, Setup
from liveness.service.worker.pictures import Overviews
from liveness.service.worker.scorer import Scorer, brightness

LEAST_FPS, GOOD_FPS = 4.5, 9.0
GOOD_FACE_PIXELS = 1.5 * MIN_FACE_PIXELS
BUSY_SHARE = 0.7
STARVED_FOR = 20.0
_STARVED = "frames come too late to be judged; use a smaller stream, or stop other programs"
_LIGHT = {
    "too_dark": "the face is too dark; add a lamp, or turn the camera away from bright sky",
    "too_bright": "the face is blown out; shade the camera or lower its exposure",
    "monochrome": "no colour, as in infrared; add white light, or run `liveness calibrate --night`",
    "blurred": "the face is blurred; clean and focus the lens, or add light for a shorter exposure",
}


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warn", "fail"]
    topic: str
    text: str


def examine(
    config: Config, camera: str | None, seconds: float, ask_daemon: bool
) -> Iterator[Finding | str]:
    """Yield findings, and each camera's name before its own."""
    control = Control(config.publish)
    try:
        status = control.status() if ask_daemon else None
    except NoDaemon:
        status = None
        yield Finding("warn", "daemon", f"none at {config.publish}; start it with `liveness run`")
    except LivenessError as error:
        yield Finding("fail", "daemon", str(error))
        return
    yield _check_listening(status) if status else check_socket(config.publish)
    if status:
        yield Finding("ok", "daemon", f"running as process {status.pid}")
        yield from (Finding("fail", "daemon", problem) for problem in status.problems)
        for running in [status.camera(camera)] if camera else status.cameras:
            yield running.name
            yield from _through_daemon(control, running, seconds)
    else:
        for configured in [config.choose(camera)] if camera else config.camera:
            yield configured.name
            yield from _directly(configured, seconds)


def check_socket(endpoint: str) -> Finding:
    path = ipc_path(endpoint)
    if path is None:
        return Finding("warn", "socket", f"every local user can read {endpoint}; prefer ipc://")
    for guarded, others, mend in (
        (path.parent, 0o002, "o-w"),
        (path, 0o002, "o-rwx"),
        (control_path(endpoint), 0o022, "go-rwx"),
    ):
        mode = guarded.stat().st_mode if os.access(guarded, os.F_OK) else 0
        if mode & others and not mode & stat.S_ISVTX:
            return Finding("fail", "socket", f"others can write to {guarded}; chmod {mend} it")
    nearest = next(place for place in (path, *path.parents) if os.access(place, os.F_OK))
    if not os.access(nearest, os.W_OK):
        return Finding("fail", "socket", f"no access to {path}; join the group `liveness`")
    return Finding("ok", "socket", f"{path} is closed to other users")


def _check_listening(status: Status) -> Finding:
    guarded, path = check_socket(status.publish), ipc_path(status.publish)
    if path is None or guarded.level == "fail":
        return guarded
    with socket.socket(socket.AF_UNIX) as subscriber:
        subscriber.settimeout(2)
        if error := subscriber.connect_ex(str(path)):
            cause = os.strerror(error)
            return Finding("fail", "socket", f"nobody can subscribe at {path} ({cause})")
    return guarded


def check_frames(
    frames: list[FrameResult], cores: int, load: float, rotation: int = 0
) -> Iterator[Finding]:
    """Judge a few seconds of frames, turned by `rotation`. `load` is the machine's load average."""
    span = frames[-1].sighting.captured - frames[0].sighting.captured
    if span <= 0:
        yield Finding("fail", "frame rate", "only one frame came; check the source")
        return
    yield _check_rate((len(frames) - 1) / span)
    yield _check_light(frames)
    face = find_face([seen.overview for seen in frames if seen.overview])
    if face:
        yield _check_rotation(face, rotation)
    if not (face and face.turn):
        yield _check_face_size(frames, face)
    yield _check_cpu(sum(seen.seconds for seen in frames[1:]) / span, cores, load)


def _through_daemon(control: Control, camera: CameraStatus, seconds: float) -> Iterator[Finding]:
    frames: list[FrameResult] = []
    trouble = camera.problem if camera.state == "camera_down" else ""
    try:
        if not trouble:
            with control.record(camera.name, faces=True, hold=False) as recording:
                frames = _sample(recording.take(), seconds)
    except LivenessError as error:
        trouble = str(error)
    camera = control.status().camera(camera.name)
    yield _check_model(camera, camera.problem if camera.state != "camera_down" else "")
    if camera.warning:
        yield Finding("warn", "model", camera.warning)
    if not frames and camera.reason == "stale" and camera.state != "camera_down":
        trouble = _STARVED
    yield from _check_camera(camera.source, camera.granted, camera.rotation, frames, trouble)


def _directly(camera: CameraConfig, seconds: float) -> Iterator[Finding]:
    try:
        scorer = Scorer(camera, lambda: None)
    except LivenessError as error:
        yield Finding("fail", "model", f"{error}; correct the path, or leave it out")
        return
    frames, trouble = [], ""
    try:
        with Camera(camera) as opened:
            frames = _sample(_judged(opened, scorer), seconds)
    except LivenessError as error:
        trouble = str(error)
    yield _check_model(scorer.setup, scorer.setup.advice)
    yield from _check_camera(camera.label, scorer.setup.granted, camera.rotation, frames, trouble)


def _judged(camera: Camera, scorer: Scorer) -> Iterator[FrameResult]:
    overviews, last = Overviews(), time.monotonic()

    def give_up_if_starved() -> None:
        if camera.behind and time.monotonic() - last > STARVED_FOR:
            raise LivenessError(_STARVED)

    for frame in camera.frames(idle=give_up_if_starved):
        last = time.monotonic()
        sighting = scorer.see(frame, camera.granted)
        seconds = time.monotonic() - last
        yield FrameResult(sighting, seconds, None, brightness(frame), overviews.of(frame))


def _sample(frames: Iterator[FrameResult], seconds: float) -> list[FrameResult]:
    sample = []
    for seen in frames:
        sample.append(seen)
        if seen.sighting.captured - sample[0].sighting.captured >= seconds:
            break
    return sample


def _check_camera(
    source: str, granted: str, rotation: int, frames: list[FrameResult], trouble: str
) -> Iterator[Finding]:
    if not frames:
        yield Finding("fail", "camera", trouble or f"{source} gives no frames; check its cable")
        return
    yield Finding("ok", "camera", f"{source} gives {granted}")
    yield from check_frames(frames, os.cpu_count() or 1, os.getloadavg()[0], rotation)


def _check_model(setup: Setup | CameraStatus, fault: str) -> Finding:
    name = f"{Path(setup.model).name if setup.model else 'the shipped model'} ({setup.pipeline})"
    if fault:
        return Finding("fail", "model", fault)
    if setup.drift:
        return Finding("warn", "model", "the picture has drifted; run `liveness calibrate` again")
    if not setup.calibrated:
        return Finding("warn", "model", f"{name} is not calibrated; run `liveness calibrate`")
    return Finding("ok", "model", f"{name} is calibrated for this camera")


def _check_rate(fps: float) -> Finding:
    text = f"{fps:.1f} frames a second are judged"
    if fps >= GOOD_FPS:
        return Finding("ok", "frame rate", text)
    mend = 'add light, ask for format = "MJPG" or a smaller size, or raise the stream\'s rate'
    return Finding("warn" if fps >= LEAST_FPS else "fail", "frame rate", f"{text}; {mend}")


def _check_light(frames: list[FrameResult]) -> Finding:
    level = statistics.median(seen.brightness or 0 for seen in frames)
    gates = Counter(seen.sighting.faces[0].gate for seen in frames if seen.sighting.faces)
    usual = gates.most_common(1)[0][0] if gates else None
    if usual in _LIGHT:
        return Finding("fail", "light", _LIGHT[usual])
    if not gates and level < MIN_BRIGHTNESS:
        return Finding(
            "fail", "light", "the picture is nearly black; uncover the lens or add light"
        )
    return Finding("ok", "light", f"the picture's mean level is {level:.0f} of 255")


def _check_rotation(face: FoundFace, rotation: int) -> Finding:
    if not face.turn:
        return Finding("ok", "rotation", "the face is upright")
    fault = "upside down" if face.turn == 180 else "on its side"
    mend = f"set rotation = {(rotation + face.turn) % 360} in [[camera]]"
    return Finding("fail", "rotation", f"the picture is {fault}; {mend}")


def _check_face_size(frames: list[FrameResult], face: FoundFace | None) -> Finding:
    """`face` is what a thorough search of the whole picture has found."""
    widths = [seen.sighting.faces[0].box[2] for seen in frames if seen.sighting.faces]
    if len(widths) < len(frames) / 4:
        if face is None:
            text = "no face was seen, whichever way up; stand at the door and run this again"
            return Finding("warn", "face size", text)
        if face.width >= MIN_FACE_PIXELS:
            text = (
                f"a face about {face.width:.0f} pixels wide is too small for this picture, or"
                " outside `region`; set `region` to the doorstep, or move the camera closer"
            )
            return Finding("fail", "face size", text)
        widths = [round(face.width)]
    width = statistics.median(widths)
    text = f"the face is {width:.0f} pixels wide"
    if width >= GOOD_FACE_PIXELS:
        return Finding("ok", "face size", text)
    mend = f"{MIN_FACE_PIXELS} is the least; move the camera closer or raise its resolution"
    return Finding("warn" if width >= MIN_FACE_PIXELS else "fail", "face size", f"{text}; {mend}")


def _check_cpu(share: float, cores: int, load: float) -> Finding:
    text = f"judging takes {share:.0%} of one core; the load is {load:.1f} on {cores}"
    if share <= BUSY_SHARE and load <= cores:
        return Finding("ok", "CPU", text)
    return Finding("warn", "CPU", f"{text}; lower the size or rate, or stop other programs")
