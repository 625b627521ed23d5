"""`liveness doctor` finds each fault, and says how to mend it."""

import subprocess

import pytest

from liveness.admin.doctor import check_frames
from liveness.service.worker.messages import FrameResult
from liveness.verdict.sighting import FaceSighting, Sighting

from support.daemon import LIVENESS, Daemon, camera_table

TOPICS = ("camera", "frame rate", "light", "face size", "model", "socket", "CPU")


def doctor(*arguments):
    command = [*LIVENESS, "doctor", "--seconds", "1", *arguments]
    run = subprocess.run(command, capture_output=True, text=True)
    lines = {line[6:16].strip(): line for line in run.stdout.splitlines()}
    return run.returncode, lines


def findings(fps=20, width=150, gate=None, brightness=100, seconds=0.003, load=0.5):
    faces = (FaceSighting(1, (0, 0, width, width), 1.0, gate),) if width else ()
    frames = [
        FrameResult(Sighting(n / fps, faces, 0, 1, 0), seconds, None, brightness) for n in range(9)
    ]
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
