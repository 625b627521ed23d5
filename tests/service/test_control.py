"""The control socket, and calibration files that come and go under a running daemon."""

import itertools
import os
import socket
import stat
import subprocess
import sys
import time

import numpy as np
import pytest
from msgspec.structs import replace

from liveness.capture.feed import CapturedFrame
from liveness.config.loading import CameraConfig
from liveness.errors import LivenessError
from liveness.files import write_atomically
from liveness.model.base import Binding
from liveness.model.drift import SITE_GROUPS_FROM
from liveness.model.file import load_model, save_model
from liveness.service.control.client import Control, NoDaemon
from liveness.service.worker.scorer import Scorer
from liveness.simulation.scene import Act, Scene

from support.daemon import LIVENESS, Daemon, camera_table, wait_until


@pytest.fixture(scope="module")
def door(scene_model):
    table = camera_table("simulated:person=600", model=scene_model, fps=15)
    with Daemon("group_access = true\n" + table) as daemon:
        listener = daemon.listen()
        listener.wait_for(state="live")
        yield daemon, listener


def bound(path, kind, **changes):
    return replace(load_model(path), binding=replace(Binding("door", 640, 480, 0, kind), **changes))


def test_status_describes_the_camera(door, scene_model):
    daemon, _ = door
    camera = daemon.camera()
    assert (camera.name, camera.size, camera.rotation) == ("door", (640, 480), 0)
    assert (camera.model, camera.calibrated, camera.drift) == (str(scene_model), False, False)
    assert camera.calibration == str(daemon.state / "calibration/door.npz")
    printed = subprocess.check_output(
        [*LIVENESS, "service", "status", "--connect", daemon.endpoint]
    )
    assert camera.pipeline.encode() in printed


def test_no_daemon_is_told_apart(tmp_path):
    with pytest.raises(NoDaemon):
        Control(f"ipc://{tmp_path}/s").status()


def test_the_group_may_subscribe_but_not_control(door):
    daemon, _ = door
    assert stat.S_IMODE((daemon.folder / "verdicts.sock").stat().st_mode) == 0o660
    assert stat.S_IMODE(daemon.control.path.stat().st_mode) == 0o600


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
@pytest.mark.parametrize(("mode", "refusal"), [(0o600, "administrator only"), (0o666, "control: ")])
def test_a_member_of_the_group_is_turned_away(door, mode, refusal):
    daemon, _ = door
    daemon.folder.chmod(0o750)
    daemon.control.path.chmod(mode)
    script = (
        "import os; from liveness.service.control.client import Control\n"
        f"control = Control({daemon.endpoint!r}); os.setuid(65534)\n"
        "try: control.status()\nexcept Exception as error: print(error)"
    )
    said = subprocess.check_output([sys.executable, "-c", script], text=True)
    daemon.control.path.chmod(0o600)
    assert refusal in said


def test_recording_gives_vectors_and_holds_the_door(door):
    daemon, listener = door
    with daemon.control.record() as recording:
        held = listener.wait_for(reason="calibrating")
        take = list(itertools.islice(recording.take(), 5))
        with pytest.raises(LivenessError, match="already being"), daemon.control.record("door"):
            pass
        during = listener.matching(since=held["received"])
    assert {face["state"] for message in during for face in message["faces"]} == {"undecided"}
    assert "live" not in {message["state"] for message in during}
    for seen in take:
        assert np.frombuffer(seen.sighting.faces[0].vector, np.float32).any()
        assert seen.face is None
    listener.wait_for(state="live")


def test_faces_come_only_when_asked_for(door):
    daemon, _ = door
    with daemon.control.record(faces=True, hold=False) as recording:
        face = next(seen.face for seen in recording.take() if seen.face)
    assert len(face.rgb) == 3 * face.size[0] * face.size[1]
    with pytest.raises(LivenessError, match="there are: door"), daemon.control.record("gate"):
        pass


def test_service_returns_when_the_recorder_is_killed(door):
    daemon, listener = door
    script = (
        "import time; from liveness.service.control.client import Control\n"
        f"with Control({daemon.endpoint!r}).record(): time.sleep(60)"
    )
    with subprocess.Popen([sys.executable, "-c", script]) as recorder:
        try:
            listener.wait_for(state="undecided", reason="calibrating")
        finally:
            recorder.kill()
    listener.wait_for(state="live")


def test_a_caller_that_says_half_a_request_delays_nobody(door):
    daemon, listener = door
    with socket.socket(socket.AF_UNIX) as caller:
        caller.connect(str(daemon.control.path))
        caller.send(b"\0\0\0\x10half")
        assert daemon.camera().frames
        listener.wait_for(state="live")


def test_a_calibration_is_followed_without_a_restart(door, scene_model):
    daemon, listener = door
    before, path = daemon.camera(), daemon.state / "calibration/door.npz"
    save_model(bound(scene_model, before.pipeline), path)
    calibrated = listener.wait_for(state="live", calibrated=True)
    assert daemon.camera().model == str(path)
    assert calibrated["faces"][0]["track"] > listener.matching(state="live")[0]["faces"][0]["track"]

    save_model(bound(scene_model, before.pipeline, width=1280, height=720), path)
    refused = listener.wait_for(state="undecided", reason="calibration_mismatch", calibrated=False)
    daemon.wait_for_log("size 1280x720, not 640x480; restore that setting")
    write_atomically(path, b"half a model")
    listener.wait_for(state="undecided", reason="calibration_unreadable")
    daemon.wait_for_log("liveness calibrate --rollback")
    with daemon.control.record() as recording:  # the way out is still open
        assert next(recording.take()).sighting.faces[0].vector
    assert not listener.matching(since=refused["received"], state="live")

    path.unlink()
    listener.wait_for(state="live", calibrated=False)
    assert wait_until(daemon.camera).worker == before.worker


@pytest.mark.parametrize(
    "change", [{"camera": "gate"}, {"rotation": 90}, {"pipeline": "yunet"}, None]
)
def test_every_part_of_the_binding_counts(door, scene_model, tmp_path, change):
    path, kind = tmp_path / "door.npz", door[0].camera().pipeline
    save_model(bound(scene_model, kind, **change) if change else load_model(scene_model), path)
    setup = Scorer(CameraConfig(model=str(scene_model), calibration=str(path)), list).setup
    assert (setup.fault, setup.calibrated) == ("calibration_mismatch", False)
    assert next(iter(change or ["no particular camera"])) in setup.advice


def test_drift_reaches_the_setup(door, scene_model, tmp_path):
    model = bound(scene_model, door[0].camera().pipeline)
    anchors = model.classifier.anchors
    anchors.groups[:4] = SITE_GROUPS_FROM + np.arange(4)
    anchors.vectors[:4] = anchors.vectors[0]  # a door that never looked any other way
    save_model(model, tmp_path / "door.npz")
    scorer = Scorer(CameraConfig(model=str(tmp_path / "door.npz")), list)
    scene, start, drift = Scene([Act("person", 9)]), time.monotonic(), []
    for second in range(70):
        scorer.see(CapturedFrame(scene.frame_at(second / 30), start + 1.01 * second), "")
        drift.append(scorer.setup.drift)
    assert scorer.setup.calibrated
    assert (drift[5], drift[-1]) == (False, True)
