"""`liveness check`: one answer, as an exit status."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from liveness.cli.common.options import Number
from liveness.cli.common.subscribing import allow_recording_option, daemon_options
from liveness.errors import LivenessError

if TYPE_CHECKING:
    from liveness.client.connection import Daemon

LIVE, NOT_LIVE, NO_ANSWER = 0, 1, 2


@click.command("check")
@daemon_options
@click.option(
    "--timeout",
    type=Number(min=0),
    default=3.0,
    show_default=True,
    help="Seconds to wait for a live face. With 0, the next frame decides.",
)
@allow_recording_option
def command(daemon: Daemon, camera: str | None, timeout: float, allow_recording: bool) -> None:
    """Wait for a live face: exit 0 if live, 1 if not, 2 if there is no daemon or on an error."""
    from liveness.client.feed import Feed
    from liveness.client.questions import decide

    try:
        with Feed(daemon, camera, allow_recording) as feed:
            state, reason = decide(feed, timeout).status
            if not feed.heard:
                raise LivenessError(_silence(daemon, camera, feed.endpoint))
    except LivenessError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(NO_ANSWER)
    hint = "; --allow-recording accepts it" if reason == "not_a_camera" else ""
    click.echo("live" if state == "live" else f"not live: {state} ({reason}){hint}")
    sys.exit(LIVE if state == "live" else NOT_LIVE)


def _silence(daemon: Daemon, camera: str | None, endpoint: str) -> str:
    """ZeroMQ reports no failure to connect, so name the likely causes."""
    from liveness.client.endpoints import shut_out

    text = f"no daemon with a camera named {camera!r}" if camera else "no daemon"
    text += f" at {endpoint}"
    if daemon.key:
        return f"{text}, or one of the keys is wrong"
    return f"{text}; to reach the service, join its group" if shut_out(endpoint) else text
