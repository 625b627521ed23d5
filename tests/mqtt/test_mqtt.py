"""The bridge, against a real mosquitto on loopback."""

import getpass
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from datetime import datetime

import jinja2
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt.client import CallbackAPIVersion, Client

from liveness.mqtt.names import NamesConfig, read_claim
from liveness.mqtt.topics import slug

from support.daemon import LIVENESS, PATIENCE, free_port, wait_until
from support.wire import HOSTILE_NAME, Program, Scripted, face, liveness
from support.wire import endpoint as endpoint

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
STATUS, STATE, PERSON = (
    f"liveness/home/{leaf}" for leaf in ("status", "door/state", "door/person")
)
NAMES = "frigate/tracked_object_update"
PASSWORD = "sésame ouvre#toi"


@contextmanager
def mosquitto(folder, port, more=""):
    if not MOSQUITTO:
        pytest.skip("needs mosquitto")
    (folder / "broker.conf").write_text(
        f"per_listener_settings true\nuser {getpass.getuser()}\n"
        f"listener {port} 127.0.0.1\nallow_anonymous true\n{more}"
    )
    with Program(MOSQUITTO, "-c", folder / "broker.conf") as broker:
        broker.wait_for("running")
        yield broker


@pytest.fixture
def port(tmp_path):
    with mosquitto(tmp_path, port := free_port()):
        yield port


def bridge(endpoint, url, *options, **popen):
    url = url if isinstance(url, str) else f"mqtt://127.0.0.1:{url}"
    arguments = ["mqtt", "--connect", endpoint, "--site", "home", "--broker", url, *options]
    return Program(*LIVENESS, *arguments, **popen)


class Tap:
    """Collects everything on the broker."""

    def __init__(self, port):
        self.messages = []
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.on_connect = lambda client, *_: client.subscribe("#")
        self.client.on_message = lambda *arguments: self.messages.append(arguments[-1])
        self.client.connect("127.0.0.1", port)

    def __enter__(self):
        self.client.loop_start()
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()

    def on(self, topic):
        return [m.payload.decode() for m in self.messages[:] if re.fullmatch(topic, m.topic)]

    def wait_for(self, topic, text=""):
        return wait_until(lambda: next((p for p in self.on(topic) if text in p), None))

    def name(self, name, age=0.0, camera="door", **options):
        body = {"type": "face", "name": name, "camera": camera, "timestamp": time.time() - age}
        self.client.publish(NAMES, json.dumps(body), **options).wait_for_publish(PATIENCE)


def render(entity, payload, at):
    """Evaluate a discovered template as Home Assistant would at Unix time `at`."""
    return jinja2.Template(entity["value_template"]).render(
        value_json=json.loads(payload),
        now=lambda: datetime.fromtimestamp(at),
        as_timestamp=datetime.timestamp,
    )


def test_home_assistant_discovers_a_hostile_name_and_sees_only_fresh_live(endpoint, port):
    with Scripted(endpoint, [HOSTILE_NAME]) as daemon, bridge(endpoint, port), Tap(port) as tap:
        live = json.loads(tap.wait_for(r"homeassistant/binary_sensor/\w+/[\w-]+/config"))
        reason = json.loads(tap.wait_for(r"homeassistant/sensor/\w+/[\w-]+_reason/config"))
        assert live["device"]["name"] == HOSTILE_NAME
        assert re.fullmatch(r"liveness/home/[\w-]+/state", live["state_topic"])
        assert tap.wait_for(live["availability_topic"]) == "online"
        payload = tap.wait_for(live["state_topic"], '"live":true')
        expiry = json.loads(payload)["expires_at"]
        assert expiry <= time.time() + 0.5
        assert [render(live, payload, expiry + d) for d in (-0.1, 0.1)] == ["ON", "OFF"]
        daemon.show("spoof", HOSTILE_NAME)
        payload = tap.wait_for(reason["state_topic"], "spoof")
        assert [render(entity, payload, 1e9) for entity in (live, reason)] == ["OFF", "spoof"]


def test_no_state_is_retained_and_a_killed_bridge_goes_offline(endpoint, port):
    with Scripted(endpoint), Tap(port) as tap:
        with bridge(endpoint, port):
            tap.wait_for(STATE, '"live":true')
        tap.wait_for(STATUS, "offline")
    with Tap(port) as late:
        late.wait_for(STATUS, "offline")
        late.name("marker")
        late.wait_for(NAMES)
    assert late.on("homeassistant/.*")
    assert late.on(STATE) == []


def test_a_stopped_bridge_says_not_live_last(endpoint, port):
    with Scripted(endpoint), Tap(port) as tap, bridge(endpoint, port) as running:
        tap.wait_for(STATE, '"live":true')
        running.process.terminate()
        assert running.process.wait(PATIENCE) == 0
        tap.wait_for(STATUS, "offline")
    assert json.loads(tap.on(STATE)[-1])["live"] is False


def test_a_recording_and_a_dead_daemon_are_not_live(endpoint, port):
    with Tap(port) as tap, bridge(endpoint, port):
        with Scripted(endpoint, origin="recording"):
            tap.wait_for(STATE, "not_a_camera")
        tap.wait_for(STATE, "no_daemon")
    assert not any(json.loads(payload)["live"] for payload in tap.on(STATE))


def test_a_restarted_broker_is_told_everything_but_the_past(endpoint, tmp_path):
    port = free_port()
    with (
        Scripted(endpoint) as daemon,
        mosquitto(tmp_path, port) as first,
        bridge(endpoint, port, "--names", NAMES) as running,
    ):
        with Tap(port) as tap:
            tap.wait_for(STATE, '"live":true')
        first.process.send_signal(signal.SIGKILL)
        running.wait_for("lost the broker")
        daemon.show("spoof")
        with mosquitto(tmp_path, port), Tap(port) as tap:
            assert tap.wait_for(STATUS) == "online"
            tap.wait_for("homeassistant/binary_sensor/.*")
            tap.wait_for(STATE)
            assert {json.loads(payload)["state"] for payload in tap.on(STATE)} == {"spoof"}
            tap.name("ada")
            running.wait_for("held back")


def test_a_name_is_passed_on_only_for_one_live_track(endpoint, port):
    def held_back(**claim):
        lines = len(running.lines)
        tap.name("photo", **claim)
        return running.wait_for("held back", after=lines)

    def passes(name):
        tap.name(name)
        time.sleep(0.2)
        return any(json.loads(payload)["name"] == name for payload in tap.on(PERSON))

    with Scripted(endpoint, ["door", "yard"]) as daemon, Tap(port) as tap:
        daemon.show("spoof", "yard")
        tap.name("retained", camera="attic", retain=True)
        with bridge(endpoint, port, "--names", NAMES, "--window", 0.5) as running:
            wait_until(lambda: passes('Ada "L" {{ 1 }}'))
            assert "alone" in held_back(camera="yard")
            assert "no camera" in held_back(camera="doo")
            assert "clocks" in held_back(age=30)
            assert "clocks" in held_back(age=-30)
            daemon.show("spoof")
            daemon.show("live", faces=[face(track=2)])
            time.sleep(0.6)
            assert "alone" in held_back(age=0.6), "a photo, and then one's own face"
            wait_until(lambda: passes("second"))
            daemon.show("live", faces=[face(track=2), face(track=3)])
            assert "alone" in held_back(age=0.1)
            assert "attic" not in "".join(running.lines), "a retained name is not even weighed"
    assert "photo" not in "".join(tap.on(PERSON))


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """A broker with a second listener that wants TLS and a password."""
    folder, port, tls_port = tmp_path_factory.mktemp("tls"), free_port(), free_port()
    listener = (
        f"listener {tls_port} 127.0.0.1\ncertfile {folder}/ca.pem\nkeyfile {folder}/ca.key\n"
        f"password_file {folder}/logins\n"
    )
    if MOSQUITTO:
        request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca.pem -subj /CN=t"
        for command in (
            [*request.split(), "-addext", "subjectAltName=IP:127.0.0.1"],
            ["mosquitto_passwd", "-c", "-b", "logins", "door", PASSWORD],
        ):
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
    with mosquitto(folder, port, listener):
        yield port, tls_port, folder / "ca.pem"


def test_tls_with_a_password_file_saved_on_windows(endpoint, secure, tmp_path):
    port, tls_port, ca_file = secure
    (password := tmp_path / "mot de passe.TXT").write_text(PASSWORD + "\r\n", encoding="utf-8-sig")
    options = ["--ca-file", ca_file, "--username", "door", "--password-file", password]
    url = f"mqtts://127.0.0.1:{tls_port}"
    with Scripted(endpoint), Tap(port) as tap, bridge(endpoint, url, *options) as running:
        tap.wait_for(STATE, '"live":true')
        assert PASSWORD not in " ".join(
            running.lines + psutil.Process(running.process.pid).cmdline()
        )


@pytest.mark.parametrize(
    ("url", "trusted", "words"),
    [
        ("mqtts://127.0.0.1:{}", True, "Not authorized"),
        ("mqtts://127.0.0.1:{}", False, "certificate verify failed"),
        ("mqtts://localhost:{}", True, "mismatch"),
        ("mqtt://127.0.0.1:{}", False, "TLS"),
        ("mqtt://127.0.0.1:{}", True, "must begin mqtts://"),
        ("mqtts://door:hunter2@127.0.0.1:{}", True, "--password-file"),
        ("127.0.0.1:{}", False, "mqtt://host"),
    ],
)
def test_a_wrong_setting_is_one_line_with_no_password(endpoint, secure, url, trusted, words):
    _, tls_port, ca_file = secure
    result = liveness(
        "mqtt", "--connect", endpoint, "--broker", url.format(tls_port), "--username", "door",
        *["--ca-file", ca_file] * trusted, env=os.environ | {"LIVENESS_MQTT_PASSWORD": "hunter2"},
    )  # fmt: skip
    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    assert words in result.stderr
    assert "hunter2" not in result.stderr


def test_an_absent_broker_is_an_error(endpoint):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"mqtt://127.0.0.1:{reserved.getsockname()[1]}"
        result = liveness("mqtt", "--connect", endpoint, "--broker", url)
    assert (result.returncode, "refused" in result.stderr) == (1, True)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("aA_-/#+ é$", max_size=4), unique=True))
def test_names_become_distinct_single_topic_levels(names):
    slugs = [slug(name) for name in names]
    assert len(set(slugs)) == len(names)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]+", text) for text in slugs)


@pytest.mark.parametrize(
    "payload",
    [
        b"",
        b"\xff",
        b'{"x":' + b"[" * 16_000,
        b'{"camera":"door","name":"ada"}',
        b'{"camera":"door","name":null,"timestamp":1}',
        b'{"camera":"door","name":"ada","timestamp":1e999}',
        b'{"camera":"door","name":"ada","timestamp":1,"score":0.6}',
        b'{"camera":"door","name":"van","timestamp":1,"type":"lpr"}',
        b'{"camera":"door","name":"ada","timestamp":1}' + b" " * 20_000,
    ],
    ids=lambda payload: repr(payload[:60]),
)
def test_other_messages_on_the_names_topic_are_ignored(payload):
    assert read_claim(payload, NamesConfig(NAMES, window=1.0, min_score=0.9)) is None
