"""The local socket is private, taken once, destroys nothing and shrugs off garbage."""

import os
import random
import socket
import stat
from contextlib import suppress
from pathlib import Path

import pytest
import zmq

from liveness.client import Client, endpoints, protocol
from liveness.client.endpoints import ipc_path
from liveness.config.outputs import PicturesConfig
from liveness.errors import LivenessError
from liveness.service.publish.publisher import MAX_PINGS, Publisher

from support.daemon import PATIENCE, free_port, wait_until
from support.wire import Scripted, subscriber
from support.wire import endpoint as endpoint


def publisher(endpoint, group_access=False):
    return Publisher(endpoint, ["door"], None, PicturesConfig(faces=True), group_access)


def assert_refused(endpoint, words):
    with pytest.raises(LivenessError, match=words), publisher(endpoint):
        pass


@pytest.mark.parametrize(("group_access", "mode"), [(False, 0o600), (True, 0o660)])
def test_sockets_are_private_under_any_umask_and_removed_afterwards(endpoint, group_access, mode):
    paths = [ipc_path(endpoint), ipc_path(endpoint + ".pictures")]
    before = os.umask(0)
    try:
        with publisher(endpoint, group_access):
            assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [mode, mode]
    finally:
        assert os.umask(before) == 0
    assert not any(path.exists() for path in paths)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to become another user")
def test_another_user_is_shut_out(endpoint):
    path = ipc_path(endpoint)
    path.parent.chmod(0o755)
    with publisher(endpoint), socket.socket(socket.AF_UNIX) as other:
        assert not endpoints.shut_out(endpoint)
        os.setresuid(65534, 65534, 0)
        try:
            assert endpoints.shut_out(endpoint)
            for attempt in (lambda: other.connect(str(path)), path.unlink):
                with pytest.raises(PermissionError):
                    attempt()
        finally:
            os.setresuid(0, 0, 0)


def test_a_second_daemon_is_refused_and_the_first_carries_on(endpoint):
    with Scripted(endpoint):
        assert_refused(endpoint, "another daemon")
        with Client(endpoint) as client:
            assert client.wait_for_live(PATIENCE)


@pytest.mark.parametrize("suffix", ["", ".pictures"])
def test_a_file_at_the_path_is_kept(endpoint, suffix):
    path = ipc_path(endpoint + suffix)
    path.write_text("thesis")
    assert_refused(endpoint, "not a socket")
    assert path.read_text() == "thesis"


def test_links_are_not_followed(endpoint, tmp_path):
    ipc_path(endpoint + ".lock").symlink_to(tmp_path / "elsewhere")
    assert_refused(endpoint, "cannot be locked")
    assert not (tmp_path / "elsewhere").exists()


def test_another_programs_socket_is_kept_until_it_is_abandoned(endpoint):
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(ipc_path(endpoint)))
        other.listen()
        assert_refused(endpoint, "another program")
    assert ipc_path(endpoint).exists()
    with Scripted(endpoint), Client(endpoint) as client:
        assert client.wait_for_live(PATIENCE)


def test_a_folder_that_others_can_write_is_refused(endpoint):
    ipc_path(endpoint).parent.chmod(0o777)
    assert_refused(endpoint, "other users could replace")


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("tcp://0.0.0.0:5570", "CURVE"),
        ("tcp://*:5570", "CURVE"),
        ("tcp://[::]:5570", "CURVE"),
        ("tcp://127.0.0.1.invalid:5570", "CURVE"),
        ("tcp://127.0.0.1:99999", "expected"),
        ("udp://127.0.0.1:5570", "expected"),
        ("/tmp/socket", "expected"),
        ("ipc://@abstract", "name a file"),
        ("ipc:///" + "x" * 107, "107 bytes"),
    ],
)
def test_unsafe_or_unusable_addresses_are_refused_before_binding(address, words):
    with pytest.raises(LivenessError, match=words):
        publisher(address)


def test_loopback_tcp_works_and_is_taken_once():
    address = f"tcp://localhost:{free_port()}"
    with Scripted(address), Client(address) as client:
        assert client.wait_for_live(PATIENCE)
        assert_refused(address, "another daemon")


@pytest.fixture
def runtime(endpoint, monkeypatch):
    folder = ipc_path(endpoint).parent
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(folder))
    monkeypatch.setattr(endpoints, "SYSTEM_FOLDER", folder / "system")
    return folder


def test_the_default_socket_is_in_a_private_folder(runtime):
    folder = ipc_path(protocol.default_endpoint()).parent
    assert (folder.parent, stat.S_IMODE(folder.stat().st_mode)) == (runtime, 0o700)


@pytest.mark.parametrize(
    "plant", [lambda p: p.symlink_to("."), lambda p: p.mkdir() or p.chmod(0o777)]
)
def test_a_planted_default_folder_is_refused(runtime, plant):
    plant(runtime / "liveness")
    with pytest.raises(LivenessError, match="another user"):
        Client()


def test_a_client_finds_a_system_service_that_starts_later(runtime):
    with Client() as client, Scripted(f"ipc://{runtime}/system/verdicts.sock"):
        assert client.wait_for_live(PATIENCE)


def test_a_subscriber_to_everything_sees_only_verdicts(endpoint):
    with Scripted(endpoint), subscriber(endpoint, b"") as everything:
        everything.recv_multipart()
        with Client(endpoint):
            while not protocol.decode(everything.recv_multipart())[1].pings:
                pass
        assert {everything.recv_multipart()[0] for _ in range(5)} == {b"verdict/door"}


def send_garbage(address):
    """Raw bytes, a broken handshake, and requests that no subscriber would make."""
    noise = random.Random(1).randbytes
    greeting = b"\xff" + bytes(8) + b"\x7f\x03\x01NULL" + bytes(48)
    path = ipc_path(address)
    for junk in (b"", noise(70_000), b"GET / HTTP/1.0\r\n\r\n", greeting + b"\x06" + b"\x7f" * 8):
        with socket.socket(socket.AF_UNIX if path else socket.AF_INET) as raw:
            raw.connect(str(path) if path else endpoints.tcp_address(address))
            with suppress(ConnectionError):
                raw.sendall(junk)
    with subscriber(address, kind=zmq.XSUB) as peer:
        peer.linger = 300
        for junk in (b"", b"\x00", b'\x01clock/\xff"', b"\x01clock/" + b"a" * 900, noise(99)):
            peer.send(junk)
            peer.send_multipart([b"\x02", junk])
        peer.send(b"\x02" * 100_000)


@pytest.mark.parametrize("suffix", ["", ".pictures"])
def test_garbage_does_no_harm(endpoint, suffix):
    with Scripted(endpoint, pictures=PicturesConfig(faces=True)) as daemon:
        send_garbage(endpoint + suffix)
        with Client(endpoint) as client:
            assert client.wait_for_live(PATIENCE)
        assert not daemon.publisher.wanted("door").faces


def test_a_flood_of_pings_keeps_verdicts_small(endpoint):
    with Scripted(endpoint) as daemon, subscriber(endpoint, b"verdict/") as listener:
        daemon.silent = True
        with subscriber(endpoint, *[b"clock/%032x" % n for n in range(900)]):
            for _ in range(10):
                daemon.settle()
            daemon.silent = False
            wait_until(
                lambda: len(protocol.decode(listener.recv_multipart())[1].pings) == MAX_PINGS
            )


def test_a_closed_publisher_leaves_no_descriptor(endpoint):
    before = len(list(Path("/dev/fd").iterdir()))
    with publisher(endpoint):
        assert_refused(endpoint, "another daemon")
    assert len(list(Path("/dev/fd").iterdir())) <= before
