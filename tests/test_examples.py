"""The examples and the client-only install, run as a user would run them."""

import os
import runpy
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace

import cv2
import pytest

from liveness import Checker
from liveness.client import Reading
from liveness.config.outputs import PicturesConfig
from liveness.pipeline import ModelFiles, Pipeline
from liveness.simulation.scene import Act, Scene

from support.daemon import PATIENCE, Daemon, camera_table, wait_until
from support.wire import HOSTILE_NAME, Program, Scripted, face, holds_for, verdict
from support.wire import endpoint as endpoint

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
RESIDENT = "Grace H"


@pytest.fixture(scope="module")
def residents(tmp_path_factory):
    folder = tmp_path_factory.mktemp("residents") / "nos résidents"
    folder.mkdir()
    portrait = files("liveness.simulation") / "assets/person.jpg"
    (folder / f"{RESIDENT}.JPG").write_bytes(portrait.read_bytes())
    return folder


@pytest.fixture(scope="module")
def site(residents, scene_model):
    """One door app, which outlives the daemon of each scenario."""

    def config(**acts_by_camera):
        tables = [
            camera_table(f"simulated:{acts}", name, model=scene_model)
            for name, acts in acts_by_camera.items()
        ]
        return "[pictures]\nfaces = true\n" + "".join(tables)

    @contextmanager
    def scenario(**acts_by_camera):
        daemon.write_config(config(**acts_by_camera))
        earlier, verdicts = len(door.lines), daemon.listen()
        daemon.start()
        try:
            yield SimpleNamespace(
                daemon=daemon,
                door=door,
                verdicts=verdicts,
                said=lambda text: [line for line in door.lines[earlier:] if text in line],
            )
        finally:
            daemon.stop()
            verdicts.close()

    with Daemon(config(door="empty=1")) as daemon:
        daemon.stop()
        options = ["--connect", daemon.endpoint, "--camera", "door", "--allow-recording"]
        with Program(sys.executable, EXAMPLES / "door.py", residents, *options) as door:
            door.wait_for("watching")
            yield scenario
            assert door.process.poll() is None, door.lines


def stays_shut(now):
    return holds_for(1.5, lambda: not now.said("OPEN"))


def test_the_recogniser_alone_is_fooled_by_the_photo(residents, scene_model):
    """Otherwise the refusals below would prove nothing."""
    recogniser = runpy.run_path(str(EXAMPLES / "door.py"))["Recogniser"](residents)
    image = Scene([Act("print", 1)]).frame_at(0)
    x, y, width, height = Pipeline(ModelFiles(scene_model)).see(image, 0).faces[0].box
    photo = SimpleNamespace(rgb=image[..., ::-1].copy(), location=(y, x + width, y + height, x))
    assert recogniser.name(photo) == RESIDENT


def test_a_live_resident_opens_the_door(site):
    with site(door="person=99") as now:
        wait_until(lambda: now.said(f"OPEN for {RESIDENT}"), explain=lambda: now.daemon.log)


def test_a_residents_photo_does_not(site):
    with site(door="print=99") as now:
        now.verdicts.wait_for(state="spoof")
        assert stays_shut(now)


def test_a_live_stranger_holding_that_photo_does_not(site):
    with site(door="stranger_with_print=99") as now:
        now.verdicts.wait_for(reason="other_face")
        assert stays_shut(now)


def test_showing_the_photo_and_then_ones_own_face_does_not(site):
    with site(door="print=2,stranger=99") as now:
        wait_until(lambda: now.said("not a resident's"), explain=lambda: now.daemon.log)
        assert now.verdicts.matching(state="spoof")
        assert stays_shut(now)


def test_a_live_resident_at_another_camera_does_not(site):
    with site(door="print=99", door2="person=99") as now:
        now.verdicts.wait_for(camera="door2", state="live")
        assert stays_shut(now)


def test_a_dead_daemons_last_faces_do_not(site):
    with site(door="empty=3,person=99") as now:
        now.verdicts.wait_for(state="no_face")
        time.sleep(0.5)
        now.door.process.send_signal(signal.SIGSTOP)
        try:
            for _ in range(10):
                now.verdicts.wait_for(state="live")
            now.daemon.process.kill()
            time.sleep(0.6)
        finally:
            now.door.process.send_signal(signal.SIGCONT)
        assert stays_shut(now)


def test_a_residents_photo_without_a_face_is_named(tmp_path):
    (tmp_path / "ada.jpg").write_text("not a picture")
    result = subprocess.run(
        [sys.executable, EXAMPLES / "door.py", tmp_path], capture_output=True, text=True
    )
    assert (result.returncode, "ada.jpg: must be a photo" in result.stderr) == (1, True)


def test_the_door_opens_once_for_a_visit_of_many_tracks_and_again_for_the_next():
    def sighted(track, visit):
        return SimpleNamespace(reading=Reading(verdict(faces=[face(track)], visit=visit)))

    faces, opened = iter([sighted(1, "a"), sighted(2, "a"), sighted(3, "b"), None]), []
    camera = SimpleNamespace(wait_for_face=lambda: next(faces), still_live=lambda face: True)
    recogniser = SimpleNamespace(name=lambda face: f"track {face.reading.track}")
    guard = runpy.run_path(str(EXAMPLES / "door.py"))["guard"]
    guard(camera, recogniser, SimpleNamespace(open=opened.append))
    assert opened == ["track 1", "track 3"]


def test_the_door_says_when_the_daemon_is_away_or_sends_no_faces(residents, endpoint):
    with Program(sys.executable, EXAMPLES / "door.py", residents, "--connect", endpoint) as door:
        door.wait_for("camera: no_daemon")
        with Scripted(endpoint, pictures=PicturesConfig(faces=True)) as daemon:
            daemon.show("undecided", hint="Come closer.")
            door.wait_for("screen: Come closer.")
        with Scripted(endpoint, state="no_face"):
            assert door.process.wait(PATIENCE) == 1
        assert "`faces = true` under [pictures]" in door.lines[-1]


def test_ten_lines_protect_face_recognition(residents, scene_model, tmp_path, monkeypatch, capsys):
    example = EXAMPLES / "recognise.py"
    assert len([line for line in example.read_text().splitlines()[1:] if line]) <= 10
    # Its own requirements would compile dlib, and the same models are installed already.
    install = ["-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path]
    subprocess.run([sys.executable, *install, "face_recognition==1.3.0"], check=True)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("liveness.Checker", lambda: Checker(scene_model))
    for kind in ("person", "print", "stranger"):
        scene, path = Scene([Act(kind, 2)]), str(tmp_path / f"{kind}.avi")
        video = cv2.VideoWriter(
            path, cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"FFV1"), 5, scene.size
        )
        for number in range(10):
            video.write(scene.frame_at(number / 5))
        video.release()
        monkeypatch.setattr(sys, "argv", ["", str(next(residents.iterdir())), path])
        runpy.run_path(str(example))
        assert ("in person" in capsys.readouterr().out) == (kind == "person")


def test_the_shell_example_unlocks_only_for_a_live_face(endpoint):
    def unlock(*options):
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        command = [EXAMPLES / "unlock.sh", "--connect", endpoint, *options]
        result = subprocess.run(command, env={"PATH": path}, capture_output=True, text=True)
        return result.returncode, result.stdout

    with Scripted(endpoint) as daemon:
        assert unlock() == (0, "unlocking\n")
        daemon.show("spoof")
        assert unlock("--timeout", "0") == (1, "no live face: staying locked\n")
    assert unlock("--timeout", "0") == (2, "no answer from the daemon: staying locked\n")


@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node.js")
def test_the_node_subscriber_is_live_only_when_the_python_one_would_be(endpoint, tmp_path):
    folder = shutil.copytree(EXAMPLES / "node", tmp_path / "node")
    subprocess.run(["npm", "install", "--no-audit", "--prefer-offline"], cwd=folder, check=True)

    def shows(text):
        return wait_until(lambda: node.lines[-1:] == [text], explain=lambda: node.lines)

    with Program("node", folder / "subscriber.mjs", endpoint, HOSTILE_NAME) as node:
        with Scripted(endpoint, [HOSTILE_NAME, HOSTILE_NAME + "2"]) as daemon:
            for fields in ({"origin": "recording"}, {"age": 0.6}, {"state": "spoof"}):
                daemon.show("live", HOSTILE_NAME)
                shows("live")
                daemon.show(**{"state": "live"} | fields, camera=HOSTILE_NAME)
                shows("not live")
                assert holds_for(0.2, lambda: node.lines[-1] == "not live")
        with Scripted(endpoint, [HOSTILE_NAME]):
            shows("live")
            node.process.send_signal(signal.SIGSTOP)
            time.sleep(0.3)
        time.sleep(0.6)
        node.process.send_signal(signal.SIGCONT)
        shows("not live")
        assert holds_for(0.5, lambda: node.lines[-1] == "not live")


@pytest.mark.parametrize("python", [sys.executable, "python3.10"], ids=["this", "oldest"])
def test_the_client_installs_alone_with_no_compiler(python, endpoint, tmp_path):
    if not shutil.which(python) or subprocess.run([python, "-m", "pip", "-V"]).returncode:
        pytest.skip(f"needs {python} with pip")
    target = tmp_path / "site"
    install = ["-m", "pip", "install", "--quiet", "--only-binary=:all:", "--target", target]
    subprocess.run([python, *install, ROOT / "client"], check=True)
    assert {p.name.split("-")[0] for p in target.glob("*.dist-info")} - {"tomli"} == {
        "liveness_client",
        "pyzmq",
    }
    app = f"from liveness.client import Client; exit(not Client({endpoint!r}).wait_for_live(30))"
    with Scripted(endpoint):
        # -S leaves out site-packages, and with it everything but the two packages.
        command = [python, "-S", "-c", f"from sys import exit; {app}"]
        assert subprocess.run(command, cwd=target, timeout=PATIENCE).returncode == 0


def test_both_packages_have_one_version():
    projects = [tomllib.loads((p / "pyproject.toml").read_text()) for p in (ROOT, ROOT / "client")]
    assert projects[0]["project"]["version"] == projects[1]["project"]["version"]
