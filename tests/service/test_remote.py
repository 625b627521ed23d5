"""CURVE: only listed clients get in, and they know whom they are talking to."""

import stat
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
from service.test_publisher import send_garbage

from liveness.admin.keys import create_key, public_key
from liveness.client import Client
from liveness.config.outputs import PicturesConfig, RemoteConfig
from liveness.errors import LivenessError
from liveness.service.worker.pictures import Pictures

from support.daemon import PATIENCE, free_port, wait_until
from support.wire import PlainPub, Scripted, holds_for, liveness, subscriber
from support.wire import endpoint as endpoint


@pytest.fixture
def site(tmp_path):
    public = {name: create_key(tmp_path / name) for name in ("daemon", "hall", "shed")}
    address = f"tcp://127.0.0.1:{free_port()}"

    def remote(*clients, key="daemon", at=address, pictures=False):
        return RemoteConfig(at, str(tmp_path / key), tuple(public[c] for c in clients), pictures)

    def client(name, trusting="daemon", **options):
        return Client(address, server_key=public[trusting], key=tmp_path / name, **options)

    return SimpleNamespace(address=address, public=public, remote=remote, client=client)


def hears_nothing(*clients):
    return holds_for(0.7, lambda: all(c.latest().reason == "no_daemon" for c in clients))


def test_only_a_listed_client_that_knows_the_daemons_key_gets_verdicts(endpoint, site, caplog):
    with (
        Scripted(endpoint, remote=site.remote("hall")),
        site.client("shed") as unlisted,
        site.client("hall", trusting="shed") as misled,
        Client(site.address) as keyless,
        site.client("hall") as listed,
    ):
        assert listed.wait_for_live(PATIENCE)
        wait_until(lambda: site.public["shed"] in caplog.text)
        assert hears_nothing(unlisted, misled, keyless)


def test_an_empty_list_admits_nobody(endpoint, site):
    with Scripted(endpoint, remote=site.remote()), site.client("hall") as client:
        assert hears_nothing(client)


def test_a_client_with_keys_ignores_an_unencrypted_impostor(site):
    with PlainPub(site.address), site.client("hall") as client, Client(site.address) as gullible:
        assert gullible.wait_for_live(PATIENCE)
        assert hears_nothing(client)


def test_reloading_cuts_off_a_connected_client_and_can_let_it_back(endpoint, site):
    with (
        Scripted(endpoint, remote=site.remote("hall", "shed")) as daemon,
        site.client("hall") as kept,
        site.client("shed") as removed,
    ):
        assert removed.wait_for_live(PATIENCE)
        assert daemon.reload(site.remote("hall")) is None
        assert not removed.wait_for_live(1.0)
        assert kept.wait_for_live(PATIENCE)
        assert daemon.reload(site.remote("hall", "shed")) is None
        assert removed.wait_for_live(PATIENCE)
        assert daemon.reload(None) is None
        assert not kept.wait_for_live(0.5)


def test_a_failed_reload_keeps_serving(endpoint, site):
    busy = f"tcp://127.0.0.1:{free_port()}"
    with (
        PlainPub(busy),
        Scripted(endpoint, remote=site.remote("hall")) as daemon,
        site.client("hall") as client,
    ):
        assert "cannot be read" in str(daemon.reload(site.remote("hall", key="missing")))
        assert "cannot listen" in str(daemon.reload(site.remote("hall", at=busy)))
        assert client.wait_for_live(PATIENCE)


def test_pictures_leave_the_host_only_on_request_and_encrypted(endpoint, site):
    daemon = Scripted(endpoint, remote=site.remote("hall"), pictures=PicturesConfig(frames=True))
    daemon.pictures = lambda *_: Pictures((2, 2), frame=b"jpeg")
    beside = f"tcp://127.0.0.1:{int(site.address.rpartition(':')[2]) + 1}"
    with daemon, site.client("hall", frames=True) as client:
        assert client.wait_for_live(PATIENCE)
        assert client.wait_for_frame(0.5) is None
        assert daemon.reload(site.remote("hall", pictures=True)) is None
        assert client.wait_for_frame(PATIENCE).jpeg == b"jpeg"
        with subscriber(beside, b"") as keyless:
            assert not keyless.poll(500)


def test_garbage_on_the_remote_socket_does_no_harm(endpoint, site):
    with Scripted(endpoint, remote=site.remote("hall")), site.client("hall") as client:
        send_garbage(site.address)
        assert client.wait_for_live(PATIENCE)


def test_check_takes_the_keys(endpoint, site, tmp_path):
    options = ["check", "--connect", site.address, "--server-key", site.public["daemon"], "--key"]
    with Scripted(endpoint, remote=site.remote("hall")):
        assert liveness(*options, tmp_path / "hall", "--timeout", 30).returncode == 0
        refused = liveness(*options, tmp_path / "shed", "--timeout", 0)
    assert (refused.returncode, "keys is wrong" in refused.stderr) == (2, True)


@pytest.mark.parametrize(
    ("address", "options", "words"),
    [
        ("tcp://door.invalid:5570", {}, "CURVE"),
        ("tcp://127.0.0.1:5570", {"key": "file"}, "both"),
        ("tcp://127.0.0.1:5570", {"key": "file", "server_key": "#" * 40}, "40 characters"),
    ],
)
def test_a_client_refuses_to_connect_unverified(address, options, words):
    with pytest.raises(LivenessError, match=words):
        Client(address, **options)


def test_a_mistyped_client_key_is_named():
    section = {"endpoint": "tcp://*:5570", "key": "k", "clients": ["0" * 40, "0" * 39]}
    with pytest.raises(msgspec.ValidationError, match=r"clients\[1\]"):
        msgspec.convert(section, RemoteConfig)


def test_keygen_writes_a_private_file_once(tmp_path):
    path = tmp_path / "clé de porte.key"
    made, content = liveness("keygen", path), path.read_bytes()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert made.stdout == liveness("keygen", "--show", path).stdout == public_key(path) + "\n"
    again = liveness("keygen", path)
    assert (again.returncode, path.read_bytes()) == (1, content)
    assert "never overwritten" in again.stderr


def test_a_key_file_saved_on_windows_is_the_same_key(tmp_path):
    public = create_key(path := tmp_path / "key")
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert public_key(path) == public


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda path: path.chmod(0o644), "chmod 600"),
        (lambda path: path.write_text(path.read_text()[:-9]), "not a key file"),
        (lambda path: path.write_text("format = 2"), "format 1"),
        (Path.unlink, "cannot be read"),
    ],
)
def test_a_bad_key_file_is_explained(tmp_path, damage, words):
    create_key(path := tmp_path / "key")
    damage(path)
    with pytest.raises(LivenessError, match=words):
        public_key(path)
