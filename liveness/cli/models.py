"""`liveness models fetch`."""

import os
from pathlib import Path

import click


@click.group("models")
def command() -> None:
    """Get the network that confirms each face, and the optional face detector."""


@command.command()
@click.option(
    "--from",
    "source",
    type=click.Path(exists=True, path_type=Path),
    metavar="FOLDER",
    help="Take model.safetensors from here, not from the hub: for a door with no internet.",
)
@click.option("--detector", is_flag=True, help="Also get YuNet-s, from GitHub, in place of dlib's.")
@click.option("--mirror", metavar="URL", help="For --detector: a server with GitHub's raw paths.")
def fetch(source: Path | None, detector: bool, mirror: str | None) -> None:
    """Get DINOv2-small from the Hugging Face hub, pinned by revision and SHA-256, and prepare it.

    A damaged copy is replaced, and a running daemon takes it up. As root, it is kept for all
    users and the service.
    """
    from liveness.model import network_store, store

    shared = os.geteuid() == 0
    click.echo(f"{network_store.TITLE}: {network_store.fetch(shared, source)}")
    if detector or mirror:
        path = store.fetch(store.DETECTOR, store.folders()[shared], mirror or store.ORIGIN)
        click.echo(f"{store.DETECTOR.title}: {path}")
        click.echo("Restart the daemon to use it. A calibrated camera keeps its own detector.")
