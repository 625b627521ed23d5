"""Starts the add-on: turns its options into service.toml, gives up root and runs the daemon."""

import json
import os
import pwd
import sys
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

OPTIONS = Path("/data/options.json")
STATE = Path("/data/liveness")
CONFIG = Path("/etc/liveness/service.toml")
SUPERVISOR = "http://supervisor"


def broker_login(supervisor: str, token: str) -> dict[str, Any]:
    """Ask the Supervisor for the broker that Home Assistant uses."""
    request = Request(f"{supervisor}/services/mqtt", headers={"Authorization": f"Bearer {token}"})
    try:
        with urlopen(request, timeout=30) as answer:
            login: dict[str, Any] = json.load(answer)["data"]
    except OSError as error:
        sys.exit(f"no MQTT broker is on offer ({error}); start the Mosquitto broker add-on first")
    return login


def service_toml(options: dict[str, Any], login: dict[str, Any]) -> str:
    """Return the daemon's settings, without the broker's password."""
    scheme = "mqtts" if login.get("ssl") else "mqtt"
    mqtt = {
        "broker": f"{scheme}://{login['host']}:{login['port']}",
        "username": login.get("username"),
        "names": "frigate/tracked_object_update" if options["frigate_names"] else None,
        "snapshots": options["snapshots"],
    }
    cameras = [c | {"rotation": int(c.get("rotation", 0))} for c in options["cameras"]]
    tables = [
        _keys({"state_dir": str(STATE)}),
        *("[[camera]]\n" + _keys(camera) for camera in cameras),
        "[audit]\n" + _keys({"snapshots": options["snapshots"]}),
        "[mqtt]\n" + _keys(mqtt),
        options.get("further_settings", ""),
    ]
    return "\n".join(tables)


def _keys(table: dict[str, Any]) -> str:
    """JSON's strings, numbers and booleans are TOML's too."""
    return "".join(
        f"{key} = {json.dumps(value, ensure_ascii=False)}\n"
        for key, value in table.items()
        if value is not None
    )


def main() -> None:
    login = broker_login(SUPERVISOR, os.environ.pop("SUPERVISOR_TOKEN"))
    user = pwd.getpwnam("liveness")
    CONFIG.chmod(0o600)
    CONFIG.write_text(service_toml(json.loads(OPTIONS.read_bytes()), login), encoding="utf-8")
    STATE.mkdir(mode=0o700, exist_ok=True)
    for path in (CONFIG, STATE):
        os.chown(path, user.pw_uid, user.pw_gid)
    # The host chooses the cameras' group, and numbers it as it likes.
    os.setgroups([device.stat().st_gid for device in Path("/dev").glob("video*")])
    os.setgid(user.pw_gid)
    os.setuid(user.pw_uid)
    os.environ.update(HOME=user.pw_dir, LIVENESS_MQTT_PASSWORD=login.get("password", ""))
    os.execvp("liveness", ["liveness", "run", "--config", str(CONFIG)])


if __name__ == "__main__":
    main()
