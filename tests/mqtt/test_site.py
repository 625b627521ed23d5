"""Two hosts with one name, played by two daemons and their bridges on this host."""

import json
import socket
import tempfile

import pytest

from liveness.mqtt import site
from liveness.mqtt.topics import slug

from support.daemon import PATIENCE, free_port, wait_until
from support.mqtt import STATE, STATUS, Tap, bridge, mosquitto
from support.mqtt import port as port
from support.wire import Scripted
from support.wire import endpoint as endpoint

HOST = slug(socket.gethostname())


@pytest.fixture
def doors(endpoint):
    """The endpoints of a door that sees a photo, and of one that sees a person."""
    with tempfile.TemporaryDirectory(prefix="wire-") as folder:
        other = f"ipc://{folder}/v.sock"
        with Scripted(endpoint, state="spoof"), Scripted(other):
            yield endpoint, other


def sites_showing(tap, state):
    return {
        message.topic.split("/")[1]
        for message in tap.messages[:]
        if message.topic.endswith("/state") and json.loads(message.payload)["state"] == state
    }


def test_the_first_host_keeps_the_name_even_while_it_is_off(doors, port, tmp_path):
    first, second = doors
    with Tap(port) as tap:
        with bridge(first, port, site=None):
            assert wait_until(lambda: sites_showing(tap, "spoof")) == {HOST}
        tap.wait_for(f"liveness/{HOST}/status", "offline")
        with bridge(second, port, site=None):
            (moved,) = wait_until(lambda: sites_showing(tap, "live"))
        assert moved != HOST
        assert tap.on(f"liveness/{HOST}/status")[-1] == "offline"
    # A broker that has forgotten everything changes nothing, whoever comes first.
    with (
        mosquitto(tmp_path, new_port := free_port()),
        Tap(new_port) as tap,
        bridge(second, new_port, site=None),
    ):
        assert wait_until(lambda: sites_showing(tap, "live")) == {moved}
        with bridge(first, new_port, site=None):
            assert wait_until(lambda: sites_showing(tap, "spoof")) == {HOST}


def test_two_hosts_that_start_together_become_two_doors(doors, port):
    with Tap(port) as tap, bridge(doors[0], port, site=None), bridge(doors[1], port, site=None):
        wait_until(lambda: sites_showing(tap, "live") and sites_showing(tap, "spoof"))
        assert not sites_showing(tap, "live") & sites_showing(tap, "spoof")


def test_a_chosen_name_is_refused_while_in_use_and_can_be_taken_over_after(doors, port):
    with Tap(port) as tap:
        with bridge(doors[0], port):
            tap.wait_for(STATE, "spoof")
            with bridge(doors[1], port) as second:
                assert second.process.wait(PATIENCE) == 1
                assert "--site" in second.lines[-1]
            assert (tap.on(STATUS), sites_showing(tap, "live")) == (["online"], set())
        with bridge(doors[1], port):
            tap.wait_for(STATE, '"live":true')


def test_a_late_last_will_is_put_right(endpoint, port):
    with Scripted(endpoint), Tap(port) as tap, bridge(endpoint, port):
        tap.wait_for(STATUS, "online")
        tap.client.publish(STATUS, "offline", retain=True)
        wait_until(lambda: tap.on(STATUS) == ["online", "offline", "online"])


def test_a_login_that_may_only_write_needs_a_chosen_name(doors, tmp_path):
    (tmp_path / "acl").write_text("topic write #\n")
    port, closed = free_port(), free_port()
    listener = f"listener {closed} 127.0.0.1\nallow_anonymous true\nacl_file {tmp_path}/acl\n"
    with (
        mosquitto(tmp_path, port, listener),
        Tap(port) as tap,
        bridge(doors[0], closed),
        bridge(doors[1], closed, site=None) as unnamed,
    ):
        tap.wait_for(STATE, "spoof")
        assert unnamed.process.wait(PATIENCE) == 1
        assert f"liveness/{HOST}/owner" in unnamed.lines[-1]
        assert not sites_showing(tap, "live")


def test_copies_of_one_disk_and_containers_are_told_apart(tmp_path, monkeypatch):
    def identity(state="state"):
        return site.Identity(tmp_path / state, "ipc:///v.sock", None).id

    monkeypatch.setattr(site, "MACHINE_ID", tmp_path / "machine-id")
    monkeypatch.setattr(site, "INTERFACES", tmp_path / "net")
    assert identity() == identity() != identity("another volume")
    (tmp_path / "machine-id").write_text("0123\n")
    (tmp_path / "net/eth0/device").mkdir(parents=True)
    (tmp_path / "net/eth0/addr_assign_type").write_text("0\n")
    (tmp_path / "net/eth0/address").write_text("02:00:00:00:00:01\n")
    original = identity()
    assert identity("another user") == original
    (tmp_path / "net/eth0/address").write_text("02:00:00:00:00:02\n")
    assert identity() != original
