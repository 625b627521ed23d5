"""Follows the Dockerfiles in a fresh Debian root, for a machine with no container engine.

    sudo python tests/machines/container.py WORK_FOLDER

It builds the last commit, then starts the image and the add-on as their last stages say. Needs a
Debian host with mmdebstrap, mosquitto and its clients, and port 80 free on loopback.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
PATIENCE = 300
# The host's trusted certificates and its settings for the hub also hold inside.
CERTIFICATES = "/etc/host-certificates.crt"
HOST = {name: value for name, value in os.environ.items() if name.startswith("HF_HUB_")}
HOST |= dict.fromkeys(("SSL_CERT_FILE", "PIP_CERT"), CERTIFICATES)
ENTER = """set -e
root=$1 user=$2 mode=$3; shift 3
mount --bind "$root" "$root"
mount --rbind /dev "$root/dev"
mount -t proc proc "$root/proc"
mount -t tmpfs tmpfs "$root/tmp"
for volume in $VOLUMES; do mount --bind "$root$volume" "$root$volume"; done
mount -o "remount,bind,$mode" "$root"
exec /usr/sbin/chroot --userspec "$user" "$root" "$@"
"""


@dataclass
class Stage:
    root: Path
    env: dict = field(default_factory=lambda: {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})
    said: dict = field(default_factory=lambda: {"USER": "0", "VOLUME": "[]"})
    """The last of each instruction that only describes the image."""

    def start(self, command, mode="rw", **env):
        volumes = " ".join(json.loads(self.said["VOLUME"]))
        enter = ["unshare", "--mount", "sh", "-c", ENTER, "-", self.root, self.said["USER"], mode]
        variables = HOST | self.env | {"HOME": "/tmp", "VOLUMES": volumes} | env
        return subprocess.Popen([*enter, *command], env=variables)

    def until(self, command, daemon, mode):
        deadline = time.monotonic() + PATIENCE
        while self.start(command, mode).wait():
            if daemon.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"FAILED: {' '.join(command)}")
            time.sleep(5)

    def check(self, mode, **env):
        """Start it, wait until it is healthy and has confirmed a face, and stop it."""
        command = json.loads(self.said["ENTRYPOINT"]) + json.loads(self.said["CMD"])
        daemon = self.start(command, mode, **env)
        try:
            self.until(json.loads(self.said["HEALTHCHECK"].partition("CMD")[2]), daemon, mode)
            judged = """timeout 20 liveness watch --json | grep -qE '"state": "(live|spoof)"'"""
            self.until(["sh", "-c", judged], daemon, mode)
            assert "\nUid:\t10001\t10001" in Path(f"/proc/{daemon.pid}/status").read_text()
        finally:
            daemon.terminate()
        assert daemon.wait(PATIENCE) == 0
        print(f"ok: {self.root.name}", flush=True)


def run(*command):
    subprocess.run(command, check=True)


def instructions(dockerfile):
    text = re.sub(r"(?m)^#.*\n", "", dockerfile.read_text()).replace("\\\n", " ")
    return [line.split(maxsplit=1) for line in text.splitlines() if line]


def begin(work, stages, parent, name):
    if parent in stages:
        run("cp", "-a", stages[parent].root, work / name)
        earlier = stages[parent]
        return replace(earlier, root=work / name, env=dict(earlier.env), said=dict(earlier.said))
    suite = re.fullmatch(r"debian:(\w+)-slim", parent)[1]
    run("mmdebstrap", "--quiet", "--variant=minbase", suite, work / name)
    shutil.copy("/etc/ssl/certs/ca-certificates.crt", f"{work / name}{CERTIFICATES}")
    (work / name / "etc/hosts").write_text(
        f"{Path('/etc/hosts').read_text()}\n127.0.0.1 supervisor\n"
    )
    return Stage(work / name)


def copy(stage, stages, context, words):
    if words[0].startswith("--from="):
        context = stages[words.pop(0).removeprefix("--from=")].root
    *sources, target = words
    target = f"{stage.root}{target}"
    os.makedirs(os.path.dirname(target), exist_ok=True)  # noqa: PTH103, PTH120 (a last / counts)
    run("cp", "-a", *(f"{context}/{source}" for source in sources), target)


def build(work, context):
    stages = {}
    for instruction, rest in instructions(context / "Dockerfile"):
        print(instruction, " ".join(rest.split()), flush=True)
        if instruction == "FROM":
            parent, _, name = rest.split()
            stage = stages[name] = begin(work, stages, parent, name)
        elif instruction == "RUN":
            assert stage.start(["sh", "-c", rest]).wait() == 0
        elif instruction == "COPY":
            copy(stage, stages, context, rest.split())
        elif instruction == "ENV":
            stage.env |= dict(pair.split("=", 1) for pair in rest.split())
        else:
            assert instruction in ("VOLUME", "USER", "HEALTHCHECK", "ENTRYPOINT", "CMD")
            stage.said[instruction] = rest
    return stages


@contextmanager
def home_assistant():
    """A broker, and a Supervisor that offers it. Yields the broker's port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    class Supervisor(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"data": {"host": "127.0.0.1", "port": port}}).encode())

    with (
        HTTPServer(("127.0.0.1", 80), Supervisor) as server,
        subprocess.Popen(["mosquitto", "-p", str(port)], stderr=subprocess.DEVNULL) as broker,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield port
        finally:
            broker.terminate()
            server.shutdown()


def main(work):
    run(PROJECT / "deploy/addon/pack", work / "context")
    stages = build(work, work / "context")
    image, addon = stages["daemon"], stages["addon"]
    source = "simulated:person=3600"
    (image.root / "etc/liveness/service.toml").write_text(f'[[camera]]\nsource = "{source}"\n')
    image.check("ro")

    options = {"cameras": [{"name": "door", "source": source}]}
    options |= {"frigate_names": True, "snapshots": True}
    (addon.root / "data").mkdir()
    (addon.root / "data/options.json").write_text(json.dumps(options))
    with home_assistant() as port:
        addon.check("rw", SUPERVISOR_TOKEN="token")
        run(
            "mosquitto_sub",
            "-h",
            "127.0.0.1",
            "-p",
            str(port),
            "-t",
            "homeassistant/#",
            "-C",
            "1",
            "-W",
            "9",
        )
    print("all passed")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
