"""A real mosquitto on loopback, a bridge to it, and a subscriber to everything."""

import getpass
import json
import os
import re
import shutil
import time
from contextlib import contextmanager

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

from support.daemon import LIVENESS, PATIENCE, free_port, wait_until
from support.wire import Program

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
STATUS, STATE, PERSON = (
    f"liveness/home/{leaf}" for leaf in ("status", "door/state", "door/person")
)
NAMES = "frigate/tracked_object_update"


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


def bridge(endpoint, url, *options, site="home"):
    """Its state is kept beside the daemon's socket."""
    state = endpoint.removeprefix("ipc://").rpartition("/")[0]
    url = url if isinstance(url, str) else f"mqtt://127.0.0.1:{url}"
    arguments = ["mqtt", "--connect", endpoint, "--broker", url, *options]
    arguments += ["--site", site] if site else []
    return Program(*LIVENESS, *arguments, env=os.environ | {"XDG_STATE_HOME": state})


class Tap:
    """Collects everything on the broker."""

    def __init__(self, port):
        self.messages = []
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.on_connect = lambda client, *_: client.subscribe("#")
        self.client.on_message = lambda *arguments: self.messages.append(arguments[-1])
        self._subscribed = []
        self.client.on_subscribe = lambda *_: self._subscribed.append(True)
        self.client.connect("127.0.0.1", port)

    def __enter__(self):
        self.client.loop_start()
        wait_until(lambda: self._subscribed)
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()

    def on(self, topic):
        return [m.payload.decode() for m in self.messages[:] if re.fullmatch(topic, m.topic)]

    def wait_for(self, topic, text=""):
        return wait_until(lambda: next((p for p in self.on(topic) if text in p), None))

    def name(self, name, age=0.0, camera="door", retain=False, **fields):
        body = {"type": "face", "name": name, "camera": camera, "timestamp": time.time() - age}
        body |= {"score": 0.95, **fields}
        body = {key: value for key, value in body.items() if value is not None}
        self.client.publish(NAMES, json.dumps(body), retain=retain).wait_for_publish(PATIENCE)
