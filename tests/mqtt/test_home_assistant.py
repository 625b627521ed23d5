"""Discovery and the manual's automations, in a real Home Assistant core. Run on demand:

python3.14 -m venv hass
hass/bin/pip install homeassistant==2026.12.4 aiohasupervisor==0.11.0 paho-mqtt
LIVENESS_HASS_PYTHON=hass/bin/python pytest tests/mqtt/test_home_assistant.py
"""

import json
import os
import re
import signal
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml

from support.daemon import Daemon, camera_table, wait_until
from support.mqtt import NAMES, Tap, bridge
from support.mqtt import port as port
from support.wire import Program, Scripted, holds_for
from support.wire import endpoint as endpoint

PYTHON = os.getenv("LIVENESS_HASS_PYTHON")
MANUAL = Path(__file__).parents[2] / "docs/mqtt.md"
pytestmark = pytest.mark.skipif(not PYTHON, reason="needs LIVENESS_HASS_PYTHON")


class HomeAssistant(Program):
    def events(self, **fields):
        events = (json.loads(line) for line in self.lines if line.startswith("{"))
        return [event for event in events if fields.items() <= event.items()]

    def state(self, entity):
        return next((event["state"] for event in reversed(self.events(entity=entity))), None)

    def until(self, condition):
        return wait_until(condition, 120, explain=lambda: "\n".join(self.lines[-40:]))

    def becomes(self, entity, state):
        self.until(lambda: self.state(entity) == state)


@pytest.fixture
def hass(tmp_path, port):
    blocks = re.findall(r"```yaml\n(alias:.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
    settings = {"automation": [yaml.safe_load(block) for block in blocks]}
    (tmp_path / "configuration.yaml").write_text(yaml.safe_dump(settings))
    script = Path(__file__).with_name("home_assistant.py")
    with HomeAssistant(PYTHON, "-P", script, tmp_path, port) as running:
        running.until(lambda: running.events(started="loaded"))
        yield running
        assert [line for line in running.lines if re.match("ERROR|WARNING.*template", line)] == []


def service(port, source, model, more=""):
    mqtt = f'[mqtt]\nbroker = "mqtt://127.0.0.1:{port}"\nallow_recording = true\n'
    return Daemon(camera_table(source, model=model, loop=True) + mqtt + more)


def test_a_named_person_comes_and_goes(hass, endpoint, port):
    with (
        Scripted(endpoint) as daemon,
        Tap(port) as tap,
        bridge(endpoint, port, "--names", NAMES) as running,
    ):
        hass.becomes("binary_sensor.door_live", "on")
        hass.until(lambda: tap.name("ada") or hass.state("sensor.door_person") == "ada")
        welcome = hass.until(lambda: hass.events(action="notify.notify"))
        assert "ada" in welcome[0]["data"]["message"]

        daemon.show("no_face")
        hass.becomes("sensor.door_state", "no_face")
        hass.becomes("sensor.door_person", "unknown")
        entities = {
            event["entity"] for event in hass.events() if ".door_" in event.get("entity", "")
        }
        assert len(entities) == 10
        assert holds_for(
            4, lambda: "unavailable" not in map(hass.state, entities - {"sensor.door_person"})
        )
        hass.becomes("sensor.door_person", "unknown")

        daemon.show("live")
        hass.until(lambda: tap.name("bob") or hass.state("sensor.door_person") == "bob")
        running.process.send_signal(signal.SIGSTOP)
        hass.becomes("sensor.door_person", "unavailable")
        hass.until(lambda: hass.state("binary_sensor.door_live") != "on")


def test_an_attack_is_counted_shown_and_notified(hass, port, scene_model):
    more = "snapshots = true\n[audit]\nsnapshots = true\n"
    with service(port, "simulated:print=2,empty=3", scene_model, more):
        notice = hass.until(lambda: hass.events(action="notify.notify"))
        assert "photo or a screen" in notice[0]["data"]["message"]
        hass.until(lambda: hass.state("sensor.door_attack_attempts") not in ("0", "unavailable"))
        for entity in ("sensor.door_last_visit", "image.door_snapshot"):
            hass.until(lambda entity=entity: (hass.state(entity) or "").startswith("20"))
        assert hass.events(entity="sensor.door_last_visit")[-1]["attributes"]["outcome"] == "attack"
        assert hass.state("binary_sensor.door_drift") == "off"
    assert not hass.events(action="light.turn_on")


@pytest.mark.parametrize("picture", ["black", "monochrome"])
def test_the_porch_light_comes_on(hass, port, scene_model, tmp_path, picture):
    face = cv2.imread(str(MANUAL.parents[1] / "liveness/simulation/assets/person.jpg"), 0)
    grey = cv2.resize(face, (640, 640)) * (picture == "monochrome")
    (frames := tmp_path / "frames").mkdir()
    for index, noise in enumerate(
        np.random.default_rng(0).integers(0, 4, (20, 640, 640), np.uint8)
    ):
        cv2.imwrite(str(frames / f"{index:02}.png"), cv2.add(grey, noise))
    with service(port, frames, scene_model):
        action = hass.until(lambda: hass.events(action="light.turn_on"))
    assert action[0]["data"]["entity_id"] == ["light.porch"]
