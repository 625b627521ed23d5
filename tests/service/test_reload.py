"""A reload is taken only if it works, and disturbs only what it changes."""

import shutil
import signal
import time

import psutil
import pytest
from msgspec.structs import replace

from liveness.errors import LivenessError
from liveness.model.base import Binding
from liveness.model.file import load_model, save_model

from support.daemon import Daemon, camera_table, wait_until
from support.fault import moving_person
from support.network import WebServer, page
from support.stream import MjpegCamera

PERSON, EMPTY = "simulated:person=600", "simulated:empty=600"


def calibrate(daemon, model):
    """Store `model` as the calibration of the daemon's one camera, as that is now."""
    camera = wait_until(lambda: (status := daemon.camera()).size and status)
    binding = Binding(camera.name, *camera.size, camera.rotation, camera.pipeline)
    save_model(replace(load_model(model), binding=binding), daemon.state / "calibration/door.npz")
    wait_until(lambda: daemon.camera().calibrated)


def test_reload_keeps_the_old_config_unless_the_new_one_works(scene_model):
    door = camera_table(PERSON, model=scene_model, fps=10)
    with Daemon(door) as daemon:
        listener, worker = daemon.listen(), daemon.camera().worker
        daemon.write_config(door + "rotaton = 90")
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for_log("the old config stays")
        daemon.write_config(camera_table(PERSON, model=daemon.config))
        with pytest.raises(LivenessError, match="not a model file"):
            daemon.control.reload()
        listener.wait_for(state="live")

        back = camera_table("simulated:empty=600", "back", model=scene_model, fps=5)
        daemon.write_config(door + back + "[metrics]")
        assert daemon.control.reload() == "only a restart changes metrics"
        listener.wait_for(camera="back", state="no_face")
        assert daemon.camera("door").worker == worker

        track = listener.wait_for(state="live")["faces"][0]["track"]
        daemon.write_config(camera_table("simulated:stranger=600", model=scene_model) + back)
        daemon.control.reload()
        wait_until(lambda: not psutil.pid_exists(worker))
        switched = listener.wait_for(since=0, camera="door", reason="restarting")["received"]
        assert listener.wait_for(since=switched, state="live")["faces"][0]["track"] > track

        daemon.write_config(back)
        asked = time.time()
        assert daemon.control.reload() == ""
        last = listener.wait_for(since=asked, camera="door", reason="restarting")
        listener.wait_for(since=time.time() + 0.3, camera="back")
        assert listener.matching(camera="door")[-1] == last


@pytest.fixture(scope="module")
def door(scene_model, tmp_path_factory):
    model = shutil.copy(scene_model, tmp_path_factory.mktemp("model"))
    table = camera_table(EMPTY, model=model, fps=10, size=[320, 240])
    with Daemon(table) as daemon:
        listener = daemon.listen()
        listener.wait_for(state="no_face")
        yield daemon, listener, table, model


@pytest.mark.parametrize(
    ("text", "refusal"),
    [("", "is empty"), ("\ufeff# a comment\r\n", "is empty"), ("version = 1", "has no ..camera")],
)
def test_an_empty_or_cut_file_is_refused(door, text, refusal):
    daemon, listener, _, _ = door
    before = daemon.camera()
    daemon.config.write_text(text, encoding="utf-8")
    with pytest.raises(LivenessError, match=refusal):
        daemon.control.reload()
    listener.wait_for(state="no_face")
    assert (daemon.camera().source, daemon.camera().worker) == (before.source, before.worker)
    last = daemon.trail("reload")[-1]
    assert last["reason"] == "refused" and str(daemon.config) in last["detail"]


def test_a_camera_that_did_not_change_is_left_alone(door, scene_model):
    daemon, listener, table, model = door
    before, since = daemon.camera(), time.time()
    shutil.copy(scene_model, model)  # as a deployment does, with the same bytes
    other = camera_table(EMPTY, "back", model=model, fps=5, size=[320, 240])
    for text in (other + table, table + 'challenge = "off"\n', table):
        daemon.write_config(text)
        assert daemon.control.reload() == ""
    listener.wait_for(camera="door")
    after = daemon.camera()
    assert (after.worker, after.outages) == (before.worker, before.outages)
    assert after.frames > before.frames
    assert not listener.matching(since, camera="door", reason="restarting")


def test_a_reload_that_a_calibration_would_not_fit_is_refused(scene_model):
    with (
        MjpegCamera(moving_person(), 10) as stream,
        Daemon(table := camera_table(stream.url, model=scene_model)) as daemon,
    ):
        listener = daemon.listen()
        calibrate(daemon, scene_model)
        for change, cause in [
            ("rotation = 180", "rotation 0, not 180"),
            ("region = [0, 0, 600, 480]", "size 640x480, not 600x480"),  # only a frame tells
        ]:
            daemon.write_config(table + change)
            with pytest.raises(LivenessError, match=f"calibration_mismatch.*{cause}"):
                daemon.control.reload()
            listener.wait_for(state="live", calibrated=True)
        assert not listener.matching(reason="calibration_mismatch")

        daemon.write_config(table + "region = [0, 0, 640, 480]")
        assert daemon.control.reload() == ""
        listener.wait_for(state="live", calibrated=True)
        daemon.write_config(camera_table(stream.url, "gate", model=scene_model))
        assert daemon.control.reload() == "gate does not have the calibration of door"


def test_a_deleted_calibration_is_missed_until_a_reload_accepts_that(scene_model):
    with Daemon(camera_table(EMPTY, model=scene_model, fps=5, size=[320, 240])) as daemon:
        calibrate(daemon, scene_model)
        assert not daemon.camera().warning
        (daemon.state / "calibration/door.npz").unlink()
        daemon.wait_for_log("door.npz has gone")
        assert "door.npz has gone" in daemon.camera().warning
        wait_until(lambda: len(daemon.trail("calibration")) == 2)
        assert [record["reason"] for record in daemon.trail("calibration")] == [
            "applied",
            "missing",
        ]
        base, own, again = (record["model_id"] for record in daemon.trail("model"))
        assert base == again != own

        daemon.stop()
        assert "door.npz has gone" in daemon.start().camera().warning
        assert daemon.control.reload() == "door goes on without its calibration"
        daemon.stop()
        assert not daemon.start().camera().warning


def test_a_camera_returns_by_itself_once_its_damaged_model_is_restored(scene_model, tmp_path):
    shutil.copy(scene_model, model := tmp_path / "model.npz")
    with Daemon(camera_table(EMPTY, model=model, fps=5, size=[320, 240])) as daemon:
        listener = daemon.listen()
        listener.wait_for(state="no_face")
        model.write_bytes(b"half a model")
        psutil.Process(daemon.camera().worker).kill()
        wait_until(lambda: "not a model file" in daemon.camera().problem)
        shutil.copy(scene_model, model)
        listener.wait_for(state="no_face")


def test_a_reload_tries_a_refused_login_again_though_the_file_is_the_same(scene_model):
    with (
        WebServer(page(401)) as camera,
        Daemon(camera_table(f"{camera.address}/video", model=scene_model)) as daemon,
    ):
        daemon.listen().wait_for(reason="login_refused")
        tries, worker = len(camera.requests), daemon.camera().worker
        daemon.control.reload()
        assert daemon.camera().worker != worker
        wait_until(lambda: len(camera.requests) > tries)
