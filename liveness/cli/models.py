"""`liveness models fetch`."""

import os

import click


@click.group("models")
def command() -> None:
    """Get the optional face detector and second opinion."""


@command.command()
@click.option("--mirror", metavar="URL", help="A server with the same paths as GitHub's raw files.")
def fetch(mirror: str | None) -> None:
    """Download YuNet-s and MiniFASNetV2, pinned by commit and SHA-256.

    Every command uses them from then on. As root, they are kept for all users and the service.
    """
    from liveness.model import store

    own, shared = store.folders()
    for network in (store.DETECTOR, store.SECOND_OPINION):
        path = store.fetch(network, shared if os.geteuid() == 0 else own, mirror or store.ORIGIN)
        click.echo(f"{network.title}: {path}")
    click.echo("Restart the daemon to use them. A calibrated camera keeps its own pipeline.")
