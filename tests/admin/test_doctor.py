"""`liveness doctor` finds each fault, and says how to mend it."""

import subprocess

import cv2
import numpy as np
import pytest

from liveness.admin.doctor import check_frames
from liveness.capture.feed import CapturedFrame
from liveness.model import network_store
from liveness.service.worker.messages import FrameResult
from liveness.service.worker.pictures import Overviews
from liveness.simulation.scene import Act, Scene
from liveness.verdict.sighting import FaceSighting, Sighting

from support.daemon import LIVENESS, Daemon, camera_table
from support.fault import moving_person

TOPICS = ("camera", "frame rate", "light", "face size", "model", "socket", "CPU")


def doctor(*arguments):
    command = [*LIVENESS, "doctor", "--seconds", "1", *arguments]
    run = subprocess.run(command, capture_output=True, text=True)
    lines = {line[6:16].strip(): line for line in run.stdout.splitlines()}
    return run.returncode, lines


def findings(fps=20, width=150, gate=None, brightness=100, seconds=0.003, load=0.5, overview=None):
    faces = (FaceSighting(1, (0, 0, width, width), 1.0, gate),) if width else ()
    frames = [
        FrameResult(Sighting(n / fps, faces, 0, 1, 0), seconds, None, brightness) for n in range(9)
    ]
    frames[0].overview = overview
    return {f.topic: (f.level, f.text) for f in check_frames(frames, 2, load) if f.level != "ok"}


@pytest.mark.parametrize(
    ("fault", "topic", "level", "advice"),
    [
        ({"fps": 3}, "frame rate", "fail", "MJPG"),
        ({"fps": 5}, "frame rate", "warn", "MJPG"),
        ({"width": 50}, "face size", "fail", "closer"),
        ({"width": 0}, "face size", "warn", "stand at the door"),
        ({"gate": "too_dark"}, "light", "fail", "lamp"),
        ({"gate": "monochrome"}, "light", "fail", "infrared"),
        ({"width": 0, "brightness": 3}, "light", "fail", "uncover"),
        ({"seconds": 0.045}, "CPU", "warn", "90% of one core"),
        ({"load": 7}, "CPU", "warn", "stop other programs"),
    ],
)
def test_each_fault_has_its_advice(fault, topic, level, advice):
    assert findings() == {}
    assert findings(**fault)[topic][0] == level
    assert advice in findings(**fault)[topic][1]


def test_through_a_daemon_it_leaves_the_door_working(scene_model):
    with Daemon(camera_table("simulated:person=600", model=scene_model)) as daemon:
        listener = daemon.listen()
        _, lines = doctor("--connect", daemon.endpoint)
        assert all(lines[topic].startswith("ok") for topic in ("camera", "light", "socket"))
        assert set(TOPICS) <= lines.keys()
        assert not listener.matching(reason="calibrating")

        (daemon.folder / "verdicts.sock").chmod(0o666)
        (daemon.state / "calibration/door.npz").write_text("damaged")
        listener.wait_for(reason="calibration_unreadable")
        code, lines = doctor("--connect", daemon.endpoint)
    assert code == 1
    assert "chmod o-rwx" in lines["socket"]
    assert "--rollback" in lines["model"]


def test_without_a_daemon_it_opens_the_camera(scene_model, tmp_path):
    common = ("--model", scene_model, "--connect", f"ipc://{tmp_path}/s")
    assert set(TOPICS) <= doctor("--source", "simulated:person=9", *common)[1].keys()
    code, lines = doctor("--source", "987", *common)
    assert (code, "/dev/video987: no such camera" in lines["camera"]) == (1, True)


def filmed(folder, change):
    folder.mkdir()
    draw = moving_person()
    for number in range(12):
        cv2.imwrite(str(folder / f"{number}.jpg"), change(draw(number / 10)))
    return folder


@pytest.mark.parametrize(("needed", "set_now"), [(90, 0), (180, 0), (270, 0), (0, 180), (90, 90)])
def test_it_names_the_rotation_that_the_camera_needs(scene_model, tmp_path, needed, set_now):
    take = filmed(tmp_path / "take", lambda image: np.rot90(image, needed // 90))
    table = camera_table(take, model=scene_model, rotation=set_now, fps=10, loop=True)
    if needed == 180:
        with Daemon(table) as daemon:
            _, lines = doctor("--connect", daemon.endpoint)
    else:
        (tmp_path / "service.toml").write_text(f'publish = "ipc://s"\n{table}')
        _, lines = doctor("--config", tmp_path / "service.toml")
    level, text = ("ok", "upright") if needed == set_now else ("fail", f"rotation = {needed} ")
    assert lines["rotation"].startswith(level) and text in lines["rotation"]


@pytest.mark.parametrize("shrink", [1, 3])
def test_a_small_face_in_a_large_frame_is_not_blamed_on_rotation(shrink):
    small = cv2.resize(moving_person()(0), None, fx=1 / shrink, fy=1 / shrink)
    image = np.full((1080, 1920, 3), 120, np.uint8)
    image[300 : 300 + small.shape[0], 700 : 700 + small.shape[1]] = small
    overview = Overviews().of(CapturedFrame(image, 0.0))
    found = findings(width=0, overview=overview)
    assert found.keys() == {"face size"}
    assert "pixels wide" in found["face size"][1] and "closer" in found["face size"][1]


def test_an_empty_scene_has_no_rotation():
    overview = Overviews().of(CapturedFrame(Scene([Act("empty", 1)]).frame_at(0), 0.0))
    assert findings(width=0, overview=overview).keys() == {"face size"}


def test_a_socket_that_is_gone_for_good_is_a_failure(scene_model):
    with Daemon(camera_table("simulated:empty=600", model=scene_model, fps=5)) as daemon:
        (daemon.folder / "other").touch()
        (daemon.folder / "other").replace(daemon.folder / "verdicts.sock")
        daemon.wait_for_log("cannot be made again")
        code, lines = doctor("--connect", daemon.endpoint)
    assert (code, lines["socket"][:4]) == (1, "fail")
    assert "nobody can subscribe" in lines["socket"]
    assert "cannot be made again" in lines["daemon"]


@pytest.mark.parametrize("fault", ["missing", "damaged"])
def test_it_says_how_to_get_the_network(scene_model, tmp_path, monkeypatch, fault):
    for name, value in network_store.alone_in(tmp_path / "data").items():
        monkeypatch.setenv(name, value)
    network = tmp_path / "data/liveness" / network_store.FILE_NAME
    network.unlink()
    if fault == "damaged":
        network.write_text("cut short")
    common = ("--model", scene_model, "--connect", f"ipc://{tmp_path}/s")
    code, lines = doctor("--source", "simulated:person=9", *common)
    assert code == 1
    assert f"the network is {fault}; run `liveness models fetch`" in lines["model"]
    assert lines["camera"].startswith("ok")
