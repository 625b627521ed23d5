"""`liveness demo`, as a user runs it."""

import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest

from liveness.model.network_store import alone_in
from liveness.model.store import DETECTOR

from conftest import write_frames
from support.daemon import LIVENESS, PATIENCE, wait_until


@contextmanager
def demo(tmp_path, *options):
    """Run the demo with every folder it could write to empty, and check that they stay so."""
    places = dict.fromkeys(("HOME", "TMPDIR", "XDG_RUNTIME_DIR", "XDG_STATE_HOME"), str(tmp_path))
    with subprocess.Popen(
        [*LIVENESS, "demo", *options],
        cwd=tmp_path,
        env=os.environ | places,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
    ) as process:
        try:
            yield process
            process.wait(PATIENCE)
        finally:
            process.terminate()
    assert list(tmp_path.iterdir()) == []


@pytest.fixture
def empty(tmp_path_factory):
    return tmp_path_factory.mktemp("d")  # short enough to hold a socket


def test_the_demo_opens_the_door_for_the_person_alone(empty):
    with demo(empty) as process:
        output, errors = process.communicate(timeout=2 * PATIENCE)
    progress = re.compile(r"features: .*")  # shown on a slow machine
    assert (process.returncode, progress.sub("", errors).strip()) == (0, "")
    introduction, person, room, paper, _, phone, unplugged, _ = output.split("\n\n")
    assert "camera is simulated" in introduction
    assert "a model is now fitted to this camera" in introduction
    assert re.search("door opens +live", person), output
    assert "no_face" in room
    assert "printed" in paper and "spoof" in paper, output
    assert "phone" in phone and "spoof" in phone, output
    assert "camera_down" in unplugged
    assert "door opens" not in room + paper + phone + unplugged


@pytest.mark.parametrize("ending", ["ctrl-c", "terminate", "closed pipe"])
def test_the_preview_is_served_and_an_early_end_leaves_nothing(empty, ending, scene_model):
    with demo(empty, "--preview", "--model", scene_model) as process:
        url = next(found[0] for line in process.stdout if (found := re.search(r"http://\S+", line)))

        def picture():
            state = url.replace("/?", "/state?camera=demo&")
            with build_opener(ProxyHandler({})).open(state, timeout=PATIENCE) as response:
                found = json.load(response)["picture"]
            return found and found["marks"] and found

        assert "eyes" in wait_until(picture)["marks"][0]["regions"]
        (folder,) = empty.iterdir()
        assert folder.stat().st_mode & 0o077 == 0
        assert (folder / "demo.sock").is_socket()
        children = psutil.Process(process.pid).children(recursive=True)
        assert len(children) == 2  # the supervisor and its worker
        if ending == "ctrl-c":
            os.killpg(process.pid, signal.SIGINT)
        elif ending == "terminate":
            process.terminate()
        else:
            process.stdout.close()
        assert "Traceback" not in process.stderr.read()
    assert psutil.wait_procs(children, PATIENCE)[1] == []


def test_fetched_networks_stay_out_of_the_demo(empty, tmp_path, monkeypatch, scene_model):
    monkeypatch.setenv("XDG_DATA_HOME", alone_in(tmp_path)["XDG_DATA_HOME"])
    (tmp_path / "liveness" / DETECTOR.file_name).write_text("would stop any daemon that read it")
    with demo(empty, "--model", scene_model) as process:
        assert "A person\n" in process.stdout
        process.terminate()


def test_a_source_is_judged_by_the_shipped_model(empty, tmp_path):
    take = write_frames(tmp_path / "take", [("phone", 2)], 45)
    with demo(empty, "--source", take) as process:
        output, errors = process.communicate(timeout=PATIENCE)
    assert (process.returncode, errors) == (0, "")
    assert "spoof" in output and "door opens" not in output and "simulat" not in output


def test_a_daemon_that_cannot_start_gives_one_line(empty):
    with demo(empty, "--model", "absent.npz") as process:
        output, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 1
    assert "absent.npz" in errors
    assert len(errors.splitlines()) == 1
    assert "door" not in output
