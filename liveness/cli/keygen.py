"""`liveness keygen`: a key for a daemon or for a remote subscriber."""

from pathlib import Path

import click

from liveness.cli.common.options import FILE


@click.command("keygen")
@click.argument("file", type=FILE)
@click.option("--show", is_flag=True, help="Print the public key of an existing FILE.")
def command(file: Path, show: bool) -> None:
    """Write a new secret key to FILE, and print its public key.

    Run it once for the daemon and once for each remote subscriber, each on its own host.
    """
    from liveness.admin.keys import create_key, public_key

    click.echo(public_key(file) if show else create_key(file))
