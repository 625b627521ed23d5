"""Ask the daemon over HTTP, with nothing but Python's own library. It needs `[api]`.

    export LIVENESS_API_TOKEN=$(cat ~/.local/state/liveness/api.token)
    python examples/http_api.py              # wait for a live face at the camera
    python examples/http_api.py visitor.jpg  # judge one picture, which is weaker than video

The exit code is 0 for live, 1 for not live, and 2 if the daemon gave no verdict.
"""

import argparse
import json
import os
import sys
import time
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener


def call(url: str, body: bytes | None = None) -> Any:
    headers = {"Authorization": f"Bearer {os.environ.get('LIVENESS_API_TOKEN', '')}"}
    direct = build_opener(ProxyHandler({}))  # the token is not for a proxy
    with direct.open(Request(url, body, headers), timeout=130) as response:
        return json.load(response)


def camera_is_live(url: str, camera: str, wait: float, allow_recording: bool) -> bool:
    query = {"camera": camera, "wait": wait, "allow_recording": json.dumps(allow_recording)}
    asked = time.monotonic()
    verdict = call(f"{url}/v1/verdict?{urlencode(query)}")
    if verdict["state"] != "live":
        print(f"staying locked: {verdict['hint'] or verdict['reason']}")
        return False
    # An answer may have been held up on its way, so check that it still holds.
    if time.monotonic() >= asked + verdict["expires_after"]:
        print("staying locked: the answer came too late")
        return False
    print("unlocking")  # switch the relay here
    return True


def picture_is_live(url: str, file: Path) -> bool:
    verdict = call(f"{url}/v1/picture", file.read_bytes())
    print(f"{verdict['state']}: {verdict['reason']}")
    return bool(verdict["state"] == "live")


def main() -> int:
    parser = argparse.ArgumentParser(description="Ask the liveness daemon over HTTP.")
    parser.add_argument("picture", nargs="?", type=Path)
    parser.add_argument("--url", default="http://127.0.0.1:8766")
    parser.add_argument("--camera", default="", help="needed if there are several")
    parser.add_argument("--wait", type=float, default=10, help="seconds")
    parser.add_argument("--allow-recording", action="store_true", help="for a simulated camera")
    given = parser.parse_args()
    try:
        if given.picture:
            live = picture_is_live(given.url, given.picture)
        else:
            live = camera_is_live(given.url, given.camera, given.wait, given.allow_recording)
        return 0 if live else 1
    except HTTPError as refusal:
        print(f"refused: {refusal.read().decode()}", file=sys.stderr)
    except (OSError, HTTPException, ValueError) as error:
        print(f"no verdict: {error}", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())
