"""`liveness watch`: prints verdicts."""

from __future__ import annotations

import json
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from liveness.cli.common.options import json_option
from liveness.cli.common.subscribing import daemon_options

if TYPE_CHECKING:
    from liveness.client.connection import Daemon
    from liveness.client.feed import Feed


@click.command("watch")
@daemon_options
@json_option
def command(daemon: Daemon, camera: str | None, as_json: bool) -> None:
    """Print each change of verdict, or with --json every verdict, until interrupted.

    A `live` that has expired by the time it is printed is shown as `undecided`.
    """
    from liveness.client.feed import Feed

    with suppress(KeyboardInterrupt), Feed(daemon, camera, allow_recording=True) as feed:
        _follow(feed, as_json)


def _follow(feed: Feed, as_json: bool) -> None:
    from liveness.client.camera_state import SILENCE

    shown: dict[str, object] = {}
    heard, warning = time.monotonic(), None
    while True:
        feed.wait()
        for reading in feed.read():
            heard = time.monotonic()
            if reading.verdict is None:
                warning = _warn("ignoring a malformed message", warning)
                continue
            message, warning = reading.to_dict(), None
            gist = (message["state"], message["reason"], reading.identity, reading.hint)
            if as_json or shown.get(message["camera"]) != gist:
                click.echo(json.dumps(message) if as_json else _line(message))
                shown[message["camera"]] = gist
        if time.monotonic() - heard > SILENCE:
            warning = _warn(f"not live: no verdicts from {feed.endpoint}; waiting", warning)
            shown.clear()


def _warn(text: str, previous: str | None) -> str:
    if text != previous:
        click.echo(text, err=True)
    return text


def _line(message: dict[str, Any]) -> str:
    colour = {"live": "green", "spoof": "red", "camera_down": "red"}.get(message["state"])
    state = click.style(f"{message['state']:<11}", fg=colour)
    parts = [time.strftime("%X"), message["camera"], state, f"{message['reason']:<12}"]
    parts += [f"track {face['track']} score {face['score']:+.2f}" for face in message["faces"]]
    if message["hint"]:
        parts.append(f'"{message["hint"]}"')
    if message["origin"] != "camera":
        parts.append(f"[{message['origin']}]")
    return "  ".join(parts).rstrip()
