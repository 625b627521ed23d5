"""Options of the commands that subscribe to a daemon."""

import functools
from collections.abc import Callable
from typing import Any

import click

from liveness.cli.common.options import FILE

allow_recording_option = click.option(
    "--allow-recording", is_flag=True, help="Accept `live` from a recording or a simulation."
)


def daemon_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add `daemon`, a `client.connection.Daemon`, and `camera`."""

    @click.option("--connect", metavar="ENDPOINT", help="The daemon's socket, if not the default.")
    @click.option("--camera", metavar="NAME", help="The camera's exact name.")
    @click.option("--server-key", metavar="KEY", help="The public key of a remote daemon.")
    @click.option("--key", type=FILE, help="Your key file, for a remote daemon.")
    @functools.wraps(function)
    def command(connect: str | None, server_key: str | None, key: Any, **others: Any) -> None:
        from liveness.client.connection import Daemon

        function(daemon=Daemon(connect, server_key, key), **others)

    return command
