"""Real processes under real faults: no `live` outlasts its expiry, and service comes back."""

import contextlib
import json
import os
import random
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest

from liveness.admin.keys import create_key

from support.daemon import LIVENESS, Daemon, camera_table, free_port, wait_until
from support.fault import Door, moving_person, save_lenient
from support.stream import PASSWORD, MjpegCamera, RtspCamera
from support.wire import Program

IN_TRANSIT = 0.3
"""Frames that had left a camera before its fault can still be judged, at most this much later."""


@pytest.fixture(scope="module")
def model(scene_model, tmp_path_factory):
    return save_lenient(scene_model, tmp_path_factory.mktemp("model") / "lenient.npz")


@pytest.fixture(scope="module")
def person(model):
    return camera_table("simulated:person=3600", model=model, fps=10)


@pytest.fixture(scope="module", autouse=True)
def sleeper(person):
    """A subscriber that is paused while the other tests run, as its minute would be wasted."""
    with Daemon(person) as daemon:
        command = [*LIVENESS, "watch", "--json", "--connect", daemon.endpoint]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as watch:
            try:
                assert any(json.loads(line)["state"] == "live" for line in watch.stdout)
                watch.send_signal(signal.SIGSTOP)
                yield daemon, watch, time.time()
            finally:
                watch.kill()


def test_an_rtsp_server_that_freezes_stops_and_returns(model, tmp_path):
    with (
        RtspCamera(tmp_path, moving_person(), fps=10) as stream,
        Daemon(camera_table(stream.url, model=model)) as daemon,
        Door(daemon.endpoint) as door,
    ):
        listener = daemon.listen()
        door.wait_until_open(lambda: daemon.log)
        stream.server.send_signal(signal.SIGSTOP)
        frozen = time.monotonic() + IN_TRANSIT
        listener.wait_for(state="camera_down")
        daemon.wait_for_log("trying again")
        door.assert_shut(frozen)
        stream.server.send_signal(signal.SIGCONT)
        door.wait_until_open(lambda: daemon.log)

        stream.stop()
        stopped = time.monotonic() + IN_TRANSIT
        listener.wait_for(state="camera_down", reason="unreachable")
        door.assert_shut(stopped)
        stream.start()
        door.wait_until_open(lambda: daemon.log)
        assert listener.matching(state="live", origin="camera")
        assert PASSWORD not in daemon.log


def test_a_change_of_resolution_has_to_earn_live_again(model):
    with (
        MjpegCamera(moving_person(), 10) as stream,
        Daemon(camera_table(stream.url, model=model)) as daemon,
    ):
        listener = daemon.listen()
        before = listener.wait_for(state="live")["faces"][0]
        stream.draw = moving_person((960, 720))

        def larger():
            faces = (face for message in listener.messages[:] for face in message["faces"])
            return [face for face in faces if face["box"][2] > 1.3 * before["box"][2]]

        wait_until(lambda: "live" in [face["state"] for face in larger()])
        assert larger()[0]["state"] != "live"
        assert larger()[0]["track"] != before["track"]
        assert daemon.camera().size == (960, 720)


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_hung_worker_is_replaced_and_the_other_camera_goes_on(person, model, blow):
    other = camera_table("simulated:empty=3600", "back", model=model, fps=5, size=[320, 240])
    with Daemon(person + other) as daemon, Door(daemon.endpoint, camera="door") as door:
        listener = daemon.listen()
        track = listener.wait_for(state="live")["faces"][0]["track"]
        victim, bystander = daemon.camera("door").worker, daemon.camera("back").worker
        psutil.Process(victim).send_signal(blow)
        struck, wall = time.monotonic(), time.time()
        down = listener.wait_for(since=wall, camera="door", reason="restarting")
        again = listener.wait_for(since=down["received"], camera="door", state="live")
        back = again["captured_at"] - wall + struck
        assert not [at for at in door.open_at if struck + 0.5 < at < back - 0.01]
        door.wait_until_open()
        assert again["faces"][0]["track"] > track
        assert not psutil.pid_exists(victim)
        assert (daemon.camera("back").worker, daemon.camera("back").outages) == (bystander, 0)


def test_a_killed_daemon_leaves_no_child_and_its_subscriber_carries_on(person):
    def ended(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    with Daemon(person) as daemon, Door(daemon.endpoint) as door:
        door.wait_until_open()
        worker = psutil.Process(daemon.camera().worker)
        worker.suspend()  # as if stuck in a driver, so that it cannot leave by itself
        daemon.process.kill()
        door.assert_shut(time.monotonic())
        wait_until(lambda: ended(worker))
        daemon.start()
        door.wait_until_open()


def test_a_starved_supervisor_does_not_pass_old_frames_off_as_new(person):
    with Daemon(person) as daemon, Door(daemon.endpoint) as door:
        listener = daemon.listen()
        door.wait_until_open()
        daemon.process.send_signal(signal.SIGSTOP)
        door.assert_shut(time.monotonic())
        resumed = time.time()
        daemon.process.send_signal(signal.SIGCONT)
        listener.wait_for(since=resumed, reason="stale")
        door.wait_until_open()
        lives = listener.matching(since=resumed, state="live")
        assert sum(message["expires_at"] < resumed for message in lives) <= 1  # one in mid-send


def test_a_worker_that_is_short_of_cpu_does_not_blame_the_camera(person):
    with Daemon(person) as daemon:
        listener = daemon.listen()
        listener.wait_for(state="live")
        worker, core = psutil.Process(daemon.camera().worker), [max(os.sched_getaffinity(0))]
        with Program(sys.executable, "-c", "while True: pass") as hog:
            os.sched_setaffinity(hog.process.pid, core)
            for thread in worker.threads():
                os.sched_setaffinity(thread.id, core)
                os.sched_setscheduler(thread.id, os.SCHED_IDLE, os.sched_param(0))
            starved = listener.wait_for(state="undecided", reason="stale")["received"]
            daemon.wait_for_log("the computer is overloaded")
            wait_until(lambda: "overloaded" in daemon.camera().problem)
            assert not listener.matching(starved, state="camera_down")
        assert daemon.camera().worker == worker.pid


@pytest.mark.parametrize("step", [-30, 30])
def test_a_step_of_the_daemons_clock_lengthens_nothing(person, tmp_path, step):
    """Afterwards the subscriber is 30 s ahead of the daemon, or behind it."""
    (tmp_path / "sitecustomize.py").write_text(
        "import os, time\nreal = time.time\n"
        f"time.time = lambda: real() + {step} * os.path.exists({str(tmp_path / 'stepped')!r})"
    )
    with Daemon(person, env={"PYTHONPATH": str(tmp_path)}) as daemon, Door(daemon.endpoint) as door:
        listener = daemon.listen()
        door.wait_until_open()
        (tmp_path / "stepped").touch()
        wait_until(lambda: abs(listener.messages[-1]["captured_at"] - time.time() - step) < 5)
        door.wait_until_open()
        daemon.process.send_signal(signal.SIGSTOP)
        door.assert_shut(time.monotonic(), 0.3)


def test_a_full_disk_does_not_stop_the_door(person):
    daemon = Daemon(person, prefix=["sh", "-c", 'exec "$@" 2>/dev/full', "sh"])
    daemon.state.mkdir()
    (daemon.state / "audit.jsonl").symlink_to("/dev/full")
    with contextlib.closing(daemon), Door(daemon.endpoint) as door:
        daemon.start(wait=False)
        door.wait_until_open()
        assert daemon.control.reload() == ""
        door.wait_until_open()


def remote_table(folder, port, *clients):
    keys = {
        "endpoint": f"tcp://127.0.0.1:{port}",
        "key": str(folder / "daemon"),
        "clients": clients,
    }
    return "[remote]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def test_a_wrong_key_gets_nothing_and_a_removed_one_nothing_more(person, tmp_path):
    server, *clients = (create_key(tmp_path / name) for name in ("daemon", "a", "b", "unlisted"))
    port = free_port()

    def door(key, server_key=server):
        return Door(f"tcp://127.0.0.1:{port}", key=tmp_path / key, server_key=server_key)

    with (
        Daemon(person + remote_table(tmp_path, port, *clients[:2])) as daemon,
        door("a") as kept,
        door("b") as removed,
        door("unlisted") as unlisted,
        door("a", server_key=clients[2]) as misled,
    ):
        kept.wait_until_open()
        removed.wait_until_open()
        daemon.write_config(person + remote_table(tmp_path, port, clients[0]))
        daemon.control.reload()
        removed.assert_shut(time.monotonic())
        kept.wait_until_open()
        assert unlisted.open_at == misled.open_at == []


def test_garbage_on_each_socket_changes_nothing(person, tmp_path):
    create_key(tmp_path / "daemon")
    ports = [free_port() for _ in range(3)]
    sections = (
        f"[pictures]\nfaces = true\n[view]\nport = {ports[1]}\n[metrics]\nport = {ports[2]}\n"
    )
    zmtp = b"\xff" + bytes(8) + b"\x7f\x03\x01NULL" + bytes(48)
    noise = random.Random(1)
    with Daemon(person + sections + remote_table(tmp_path, ports[0])) as daemon:
        files = [str(path) for path in daemon.folder.iterdir() if path.is_socket()]
        assert len(files) == 3
        for address in [*files, *(("127.0.0.1", port) for port in ports)]:
            for start in (b"", b"\0\0\0\x20", b"\xff" * 9, zmtp, b"GET / HTTP/1.1\r\n"):
                with socket.socket(socket.AF_UNIX if address in files else socket.AF_INET) as peer:
                    peer.settimeout(5)
                    peer.connect(address)
                    with contextlib.suppress(OSError):
                        peer.sendall(start + noise.randbytes(20_000))
        daemon.listen().wait_for(state="live")
        assert daemon.camera().outages == 0
        assert "Traceback" not in daemon.log


def test_a_subscriber_paused_for_a_minute_reads_no_old_live(sleeper):
    daemon, watch, paused = sleeper
    time.sleep(max(paused + 60 - time.time(), 0))
    daemon.listen().wait_for(state="live")  # it has held nobody else up
    resumed, backlog = time.time(), 0
    watch.send_signal(signal.SIGCONT)
    for message in map(json.loads, watch.stdout):
        if message["captured_at"] > resumed and message["state"] == "live":
            break
        if paused + 1 < message["expires_at"] < resumed:
            backlog += 1
            assert message["state"] != "live"
    assert backlog > 50
    assert watch.poll() is None
