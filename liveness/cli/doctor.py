"""`liveness doctor`."""

import os
from pathlib import Path
from typing import Any

import click

from liveness.cli.common.options import FILE, Number, model_options
from liveness.cli.common.passwords import out_of_process_list

COLOURS = {"ok": "green", "warn": "yellow", "fail": "red"}


@click.command()
@click.option("--config", type=FILE, help="A service.toml.  [default: the system service's]")
@click.option("--source", help="Try this camera, URL or recording, without the daemon.")
@click.option("--connect", "publish", metavar="ENDPOINT", help="Where the daemon publishes.")
@click.option("--camera", help="Check only the camera of this name.")
@click.option("--seconds", type=Number(0.5, 60), default=3.0, help="How long to watch.")
@model_options
def command(
    config: Path | None, source: str | None, camera: str | None, seconds: float, **overrides: Any
) -> None:
    """Check camera, light, model, socket and CPU. Stand in front of the camera meanwhile.

    Exits with 1 if a check fails.
    """
    source = source and out_of_process_list(source)

    from liveness.admin.doctor import examine
    from liveness.config.loading import SYSTEM_CONFIG, load_config

    if config is None and source is None and os.access(SYSTEM_CONFIG, os.R_OK):
        config = SYSTEM_CONFIG
    failed = False
    settings = load_config(config, source=source, **overrides)
    for found in examine(settings, camera, seconds, ask_daemon=source is None):
        if isinstance(found, str):
            click.secho(f"\n{found}", bold=True)
        else:
            level = click.style(f"{found.level:4}", fg=COLOURS[found.level])
            click.echo(f"{level}  {found.topic:10}  {found.text}")
            failed |= found.level == "fail"
    if failed:
        raise SystemExit(1)
