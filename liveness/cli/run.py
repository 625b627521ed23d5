"""`liveness run`."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from liveness.cli._options import FILE, model_options

SOURCE_VARIABLE = "LIVENESS_SOURCE"


@click.command()
@click.option("--config", type=FILE, help="A service.toml. The other options override it.")
@click.option(
    "--source",
    help="Camera number, device, URL, video, folder or `simulated:`.  [default: camera 0]",
)
@click.option("--publish", metavar="ENDPOINT", help="ipc:///path or tcp://127.0.0.1:PORT.")
@click.option("--loop", is_flag=True, help="Repeat a recording, which otherwise ends the run.")
@model_options
def command(config: Path | None, source: str | None, **overrides: Any) -> None:
    """Run the daemon: judge a camera's faces and publish the verdicts."""
    source = source and out_of_process_list(source)

    from liveness.service.daemon import Daemon
    from liveness.service.systemd import start_logging

    start_logging()
    Daemon(config, source=source, **overrides).run()


def out_of_process_list(source: str) -> str:
    """Start this command afresh if its URL may hold a password, passing that in the environment.

    Every user can read a command line; only its own user can read a process's environment.
    """
    from liveness.capture.source import masked

    hidden = os.environ.pop(SOURCE_VARIABLE, None)
    if hidden and masked(hidden) == source:
        return hidden
    arguments = [argument.replace(source, masked(source)) for argument in sys.orig_argv]
    if arguments != sys.orig_argv:
        os.execve(sys.executable, arguments, os.environ | {SOURCE_VARIABLE: source})
    return source
