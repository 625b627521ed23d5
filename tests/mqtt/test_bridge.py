"""The bridge, against a real mosquitto on loopback."""

import json
import os
import re
import signal
import socket
import subprocess
import time
from datetime import datetime

import jinja2
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liveness.config.loading import load_config
from liveness.errors import LivenessError
from liveness.mqtt.discovery import announcements
from liveness.mqtt.topics import Topics, slug

from support.daemon import PATIENCE, Daemon, camera_table, free_port, wait_until
from support.mqtt import MOSQUITTO, NAMES, PERSON, STATE, STATUS, Tap, bridge, mosquitto
from support.mqtt import port as port
from support.wire import HOSTILE_NAME, Scripted, face, liveness
from support.wire import endpoint as endpoint

VISIT = "liveness/home/door/visit"
PASSWORD = "sésame ouvre#toi"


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
            assert "attack" in held_back(camera="yard")
            assert "score is missing" in held_back(score=None)
            assert "under 0.9" in held_back(score=0.6)
            assert "no camera" in held_back(camera="doo")
            assert "clocks" in held_back(age=30)
            assert "clocks" in held_back(age=-30)
            shown = time.time()
            daemon.show("spoof")
            daemon.show("live", faces=[face(track=2)])
            tap.wait_for(STATE, '"track":2')
            assert "attack" in held_back(age=time.time() - shown), (
                "a photo, and then one's own face"
            )
            wait_until(lambda: passes("second"))
            daemon.show("live", faces=[face(track=2), face(track=3)])
            assert "alone" in held_back()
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


def test_no_two_cameras_share_a_discovery_topic():
    cameras = ["a", "a_last", "a_needs", "a_attack", "a_last-visit"]
    topics = [
        topic
        for camera in cameras
        for topic in announcements(Topics("home"), camera, person=True, snapshot=True)
    ]
    assert len(set(topics)) == len(topics)


def test_the_person_entity_ends_with_the_verdict(endpoint, port):
    with (
        Scripted(endpoint) as daemon,
        Tap(port) as tap,
        bridge(endpoint, port, "--names", NAMES, "--window", 0.2),
    ):
        person = json.loads(tap.wait_for(".*_person/config"))
        tap.wait_for(STATE, '"live":true')
        wait_until(lambda: tap.name("ada") or tap.on(PERSON))
        named = tap.wait_for(person["state_topic"], "ada")
        expiry = json.loads(named)["expires_at"]
        assert [render(person, named, expiry + d) for d in (-0.1, 0.1)] == ["ada", "None"]
        daemon.show("no_face")
        assert render(person, tap.wait_for(person["state_topic"], "no_face"), 1e9) == "None"


def test_the_service_bridges_visits_and_starts_before_its_broker(tmp_path, scene_model):
    port = free_port()
    config = camera_table("simulated:print=2,empty=3", model=scene_model, loop=True)
    config += f'[mqtt]\nbroker = "mqtt://127.0.0.1:{port}"\nsite = "home"\nallow_recording = true\n'
    with Daemon(config + "snapshots = true\n[audit]\nsnapshots = true\n") as daemon:
        daemon.wait_for_log("trying again")
        with mosquitto(tmp_path, port), Tap(port) as tap:
            visit = json.loads(tap.wait_for(VISIT, '"attack"'))
            assert tap.wait_for("liveness/home/door/last_visit", visit["visit"])
            tap.wait_for(STATE, '"attack_attempts":1')
            pictures = wait_until(lambda: [m for m in tap.messages if m.topic.endswith("snapshot")])
            assert pictures[0].payload.startswith(b"\xff\xd8")
            assert daemon.stop() == 0
            tap.wait_for(STATUS, "offline")


def test_snapshots_stay_on_the_host_unless_the_bridge_is_told_too(port, scene_model):
    config = camera_table("simulated:print=2,empty=3", model=scene_model, loop=True)
    config += f'[mqtt]\nbroker = "mqtt://127.0.0.1:{port}"\nsite = "home"\nallow_recording = true\n'
    with Tap(port) as tap, Daemon(config + "[audit]\nsnapshots = true\n") as daemon:
        tap.wait_for(VISIT, '"attack"')
        assert list(daemon.state.rglob("*.jpg"))
    assert not any("snapshot" in m.topic and m.payload for m in tap.messages)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('broker = "mqtt://door:hunter2@127.0.0.1"', "takes no login"),
        ('names = "frigate/#"', "without # or \\+"),
        ("window = 60", "mqtt.window"),
        ('password = "hunter2"', "did you mean password_file"),
    ],
)
def test_a_wrong_key_is_named_and_no_password_shown(tmp_path, keys, words):
    (path := tmp_path / "service.toml").write_text(f"[mqtt]\n{keys}\n")
    with pytest.raises(LivenessError, match=words) as refusal:
        load_config(path)
    assert "hunter2" not in str(refusal.value)
