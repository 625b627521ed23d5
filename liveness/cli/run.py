"""`liveness run`."""

from pathlib import Path
from typing import Any

import click

from liveness.cli.common.network import fetch_if_absent
from liveness.cli.common.options import FILE, model_options
from liveness.cli.common.passwords import out_of_process_list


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
    fetch_if_absent()
    Daemon(config, source=source, **overrides).run()
