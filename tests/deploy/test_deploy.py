"""The container's files, with their linters, and the add-on's start. No image is built here."""

import json
import os
import runpy
import shutil
import subprocess
import sys
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

from liveness.config.loading import load_config

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
START = runpy.run_path(DEPLOY / "addon/start.py")
LOGIN = {"host": "core-mosquitto", "port": 1883, "ssl": False, "username": "a", "password": "s3"}


def tool(name):
    path = shutil.which(name, path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    return path or pytest.skip(f"needs {name}")


def succeeds(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def addon(tmp_path_factory):
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git clone")
    succeeds(DEPLOY / "addon/pack", folder := tmp_path_factory.mktemp("addons") / "my door")
    return folder


def test_the_dockerfiles_pass_hadolint(addon):
    succeeds(tool("hadolint"), DEPLOY / "Dockerfile", addon / "Dockerfile")


def test_the_add_on_holds_all_that_its_dockerfile_copies(addon):
    lines = map(str.split, (addon / "Dockerfile").read_text().splitlines())
    copies = [words for words in lines if words[:1] == ["COPY"] and "--from" not in words[1]]
    sources = [source for words in copies for source in words[1:-1]]
    assert "start.py" in sources
    assert [source for source in sources if not (addon / source).exists()] == []


def test_the_add_on_has_the_package_s_version_and_explains_each_option():
    config = yaml.safe_load((DEPLOY / "addon/config.yaml").read_text())
    words = yaml.safe_load((DEPLOY / "addon/translations/en.yaml").read_text())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert config["version"] == project["version"]
    assert words["configuration"].keys() == config["schema"].keys()


def test_the_compose_file_is_valid_and_its_services_agree():
    command = [tool("docker-compose"), "-f", DEPLOY / "compose.yaml", "config", "--format", "json"]
    services = json.loads(succeeds(*command, env=os.environ | {"MQTT_PASSWORD": "x"}))["services"]
    assert services["liveness"]["read_only"]
    assert load_config(DEPLOY / "service.toml").mqtt.address()[0] in services


def test_the_add_on_s_options_stay_text_in_the_daemon_s_settings(tmp_path):
    options = yaml.safe_load((DEPLOY / "addon/config.yaml").read_text())["options"]
    camera = {"name": 'Tür "1" \\ 🚪 [api]', "source": "rtsp://127.0.0.1/a", "rotation": "90"}
    options["cameras"].append(camera)
    options |= {"snapshots": True, "further_settings": "[metrics]"}
    text = START["service_toml"](options, LOGIN)
    (tmp_path / "service.toml").write_text(text, encoding="utf-8")
    config = load_config(tmp_path / "service.toml")
    assert [(c.name, c.rotation) for c in config.camera] == [("door", 0), (camera["name"], 90)]
    assert (config.mqtt.address(), config.mqtt.snapshots) == (("core-mosquitto", 1883, False), True)
    assert (config.api, config.metrics.port) == (None, 9477)
    assert LOGIN["password"] not in text


def test_the_add_on_asks_the_supervisor_for_the_broker():
    class Supervisor(BaseHTTPRequestHandler):
        def do_GET(self):
            known = (self.path, self.headers["Authorization"]) == ("/services/mqtt", "Bearer good")
            self.send_response(200 if known else 400)
            self.end_headers()
            self.wfile.write(json.dumps({"result": "ok", "data": LOGIN}).encode())

    with HTTPServer(("127.0.0.1", 0), Supervisor) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            assert START["broker_login"](url, "good") == LOGIN
            with pytest.raises(SystemExit, match="Mosquitto"):
                START["broker_login"](url, "bad")
        finally:
            server.shutdown()
