"""The daemon's sockets under a crowd, a deleted file and a second daemon."""

import contextlib
import resource
import shutil
import signal
import socket

import pytest

from liveness.admin.keys import create_key

from support.daemon import Daemon, camera_table, free_port, wait_until

CROWD = 1500


@pytest.fixture(scope="module")
def camera(scene_model):
    return camera_table("simulated:empty=3600", model=scene_model, fps=5, size=[320, 240])


@contextlib.contextmanager
def crowd(*addresses):
    """Connect to each address as often and as fast as it allows, and say nothing."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    with contextlib.ExitStack() as stack:
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        for address in addresses:
            family = socket.AF_UNIX if isinstance(address, str) else socket.AF_INET
            for _ in range(CROWD):
                peer = stack.enter_context(socket.socket(family))
                peer.settimeout(None if family == socket.AF_UNIX else 0.5)
                try:
                    peer.connect(address)
                except OSError:
                    break
        yield


@pytest.mark.skipif(not shutil.which("prlimit"), reason="needs prlimit")
def test_a_crowd_is_refused_and_earlier_subscribers_go_on(camera, tmp_path):
    create_key(tmp_path / "key")
    ports = free_port(), free_port()
    sections = (
        f"[pictures]\nfaces = true\n[metrics]\nport = {ports[0]}\n"
        f'[remote]\nendpoint = "tcp://127.0.0.1:{ports[1]}"\nkey = "{tmp_path}/key"\n'
    )
    with Daemon(camera + sections, prefix=["prlimit", "--nofile=1024"]) as daemon:
        listener, path = daemon.listen(), str(daemon.folder / "verdicts.sock")
        listener.wait_for(state="no_face")
        with crowd(*(("127.0.0.1", port) for port in ports), f"{path}.pictures", path):
            daemon.wait_for_log("verdicts.sock has its limit of 256 subscribers")
            assert any("limit of 256" in problem for problem in daemon.control.status().problems)
            assert daemon.control.reload() == ""
            listener.wait_for(state="no_face")
        wait_until(lambda: not daemon.control.status().problems)
        daemon.listen().wait_for(state="no_face")


def test_deleted_sockets_are_made_again(camera):
    with Daemon(camera) as daemon:
        earlier, path = daemon.listen(), daemon.folder / "verdicts.sock"
        earlier.wait_for(state="no_face")
        path.unlink()
        daemon.control.path.unlink()
        daemon.wait_for_log("verdicts.sock was deleted")
        daemon.wait_for_log("verdicts.sock.control was deleted")
        daemon.listen().wait_for(state="no_face")
        earlier.wait_for(state="no_face")
        assert daemon.control.status().problems == []

        (daemon.folder / "notes").write_text("mine")
        (daemon.folder / "notes").replace(path)
        (problem,) = wait_until(lambda: daemon.control.status().problems)
        assert "is not a socket" in problem
        assert daemon.stop() == 0
        assert path.read_text() == "mine"


def test_a_daemon_that_stops_leaves_a_newer_ones_sockets(camera):
    with Daemon(camera + "[pictures]\nfaces = true") as daemon:
        older = daemon.process
        try:
            older.send_signal(signal.SIGSTOP)
            for path in daemon.folder.glob("verdicts.sock*"):
                path.unlink()
            daemon.start()
            older.send_signal(signal.SIGCONT)
            daemon.wait_for_log("another daemon is already running here")
            older.terminate()
            assert older.wait(40) == 0
        finally:
            older.kill()
            older.wait()
        assert sum(path.is_socket() for path in daemon.folder.iterdir()) == 3
        assert daemon.control.status().pid == daemon.process.pid
        daemon.listen().wait_for(state="no_face")
