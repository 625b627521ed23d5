"""`liveness run` as a real process: starting, failing to start, reloading and stopping."""

import itertools
import os
import shutil
import subprocess
import urllib.request

import cv2
import pexpect
import psutil
import pytest

from liveness.simulation.scene import Act, Scene

from support.daemon import LIVENESS, PATIENCE, Daemon, camera_table, free_port, wait_until
from support.stream import PASSWORD

PERSON = "simulated:person=600"


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path, scene = tmp_path_factory.mktemp("clips") / "Tür 1.AVI", Scene([Act("person", 2)])
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"FFV1"), 10, (640, 480))
    for number in range(20):
        writer.write(scene.frame_at(number / 10))
    writer.release()
    return path


@pytest.fixture(scope="module")
def house(scene_model):
    """A person at one door, a print at another, and a third camera that is away."""
    cameras = (
        camera_table(PERSON, "front", model=scene_model, fps=10)
        + camera_table("simulated:print=600", "back", model=scene_model, fps=10)
        + camera_table("/dev/v4l/by-id/absent-video-index0", "shed", model=scene_model)
    )
    with Daemon(cameras + "[metrics]\nport = 0") as daemon:
        yield daemon, daemon.listen()


def test_each_camera_has_its_own_verdicts(house):
    daemon, listener = house
    live = listener.wait_for(camera="front", state="live")
    listener.wait_for(camera="back", state="spoof")
    listener.wait_for(camera="shed", state="camera_down", reason="unplugged")
    assert (live["origin"], live["calibrated"]) == ("simulated", False)
    assert live["expires_at"] - live["captured_at"] == pytest.approx(0.5, abs=1e-5)
    assert not listener.matching(camera="back", state="live")
    assert daemon.log.count("no such camera") == 1


def test_heartbeats_go_out_with_no_camera(house):
    _, listener = house
    wait_until(lambda: len(listener.matching(camera="shed")) > 12)
    times = [message["captured_at"] for message in listener.matching(camera="shed")]
    gaps = sorted(later - earlier for earlier, later in itertools.pairwise(times))
    assert gaps[len(gaps) // 2] <= 0.25


def test_the_metrics_follow_the_verdicts(house):
    daemon, listener = house
    listener.wait_for(camera="front", state="live")
    listener.wait_for(camera="back", state="spoof")
    url = daemon.log.partition("metrics at ")[2].split()[0]
    page = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read().decode()
    assert 'liveness_state{camera="shed",state="camera_down"} 1.0' in page
    assert 'liveness_frames_total{camera="shed"} 0.0' in page
    assert 'liveness_frames_total{camera="front"} 0.0' not in page
    assert 'liveness_drift{camera="front"} 0.0' in page


def test_heavy_libraries_stay_out(house):
    supervisor = psutil.Process(house[0].process.pid)

    def loaded(process):
        return " ".join(area.path for area in process.memory_maps())

    assert not any(name in loaded(supervisor) for name in ("numpy", "cv2", "dlib"))
    for worker in supervisor.children():
        assert "cv2" in loaded(worker)
        assert not any(name in loaded(worker) for name in ("sklearn", "matplotlib"))


def test_a_second_daemon_is_refused(house):
    daemon, listener = house
    second = subprocess.run([*LIVENESS, "run", "--config", daemon.config], capture_output=True)
    assert second.returncode == 1
    assert b"another daemon is already running" in second.stderr
    listener.wait_for(camera="front", state="live")
    assert daemon.control.status().pid == daemon.process.pid


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--source missing.mp4 --model good.npz", "missing.mp4: no such file"),
        ("--source empty.mp4 --model good.npz", "empty.mp4: the file is empty"),
        ("--source cut.npz --model good.npz", "cut.npz: not an image or video"),
        ("--source simulated: --model cut.npz", "cut.npz: not a model file, or a damaged one"),
        ("--source 987", "/dev/video987: no such camera"),
        ("--source /dev/null", "/dev/null: not a video capture device"),
        ("--config missing.toml", "missing.toml: cannot be read"),
    ],
)
def test_a_bad_start_is_one_line(tmp_path, scene_model, arguments, message):
    shutil.copy(scene_model, tmp_path / "good.npz")
    (tmp_path / "cut.npz").write_bytes(scene_model.read_bytes()[:5000])
    (tmp_path / "empty.mp4").touch()
    command = ["env", f"XDG_STATE_HOME={tmp_path}", *LIVENESS, "run", "--publish", "ipc://s"]
    run = subprocess.run(
        command + arguments.split(), cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE
    )
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (1, "", 1), run.stderr
    assert message in run.stderr


def test_a_video_plays_once_and_ends_the_run(scene_model, video):
    with Daemon(camera_table(video, model=scene_model)) as daemon:
        listener = daemon.listen()
        assert daemon.process.wait(PATIENCE) == 0
        listener.wait_for(since=0, state="camera_down", reason="stopped")
    assert listener.matching(origin="recording", state="live")


def test_sigterm_ends_with_not_live_and_no_child(scene_model):
    with Daemon(camera_table(PERSON, model=scene_model)) as daemon:
        listener = daemon.listen()
        listener.wait_for(state="live")
        (worker,) = psutil.Process(daemon.process.pid).children()
        worker.suspend()
        assert daemon.stop() == 0
        assert not worker.is_running()
        last = listener.wait_for(since=0, state="camera_down", reason="stopped")
        assert last == listener.messages[-1]
        assert not daemon.control.path.exists()


def test_a_password_on_the_command_line_leaves_the_process_list(scene_model):
    url = f"rtsp://admin:{PASSWORD}@127.0.0.1:{free_port()}/a%20b"
    noisy = {"OPENCV_LOG_LEVEL": "DEBUG", "OPENCV_FFMPEG_LOGLEVEL": "48"}
    with Daemon("", "--source", url, "--model", scene_model, env=noisy) as daemon:
        listener = daemon.listen()
        listener.wait_for(reason="unreachable")
        supervisor = psutil.Process(daemon.process.pid)
        commands = [process.cmdline() for process in (supervisor, *supervisor.children())]
        assert PASSWORD not in f"{commands}{daemon.log}{listener.messages}{daemon.camera()}"


def test_closing_its_terminal_ends_the_daemon(scene_model, tmp_path):
    options = ["--source", PERSON, "--model", str(scene_model), "--publish", "ipc://s"]
    env = os.environ | {"XDG_STATE_HOME": str(tmp_path)}
    terminal = pexpect.spawn(LIVENESS[0], [*LIVENESS[1:], "run", *options], cwd=tmp_path, env=env)
    try:
        terminal.expect("publishing on", timeout=PATIENCE)
        terminal.ptyproc.fileobj.close()
        wait_until(lambda: not terminal.isalive())
        assert not (tmp_path / "s.control").exists()
    finally:
        terminal.close(force=True)
