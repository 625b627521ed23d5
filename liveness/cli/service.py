"""`liveness service`."""

from pathlib import Path

import click

from liveness.cli.common.options import FILE

root_option = click.option(
    "--root",
    type=click.Path(file_okay=False, path_type=Path),
    help="Touch only the files, below this folder, as for a disk image.",
)


@click.group()
def command() -> None:
    """Install, reload or remove the system service."""


@command.command()
@click.option("--config", type=FILE, help="Start with a copy of this service.toml.")
@click.option("--print", "only_print", is_flag=True, help="Print the unit and change nothing.")
@click.option(
    "--network-from",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Take the network from this folder, for a door with no internet.",
)
@root_option
def install(
    config: Path | None, only_print: bool, network_from: Path | None, root: Path | None
) -> None:
    """Run the daemon now and at every boot, as a user of its own."""
    from liveness.admin import install as service

    if only_print:
        click.echo(service.unit_text(), nl=False)
    elif root:
        service.write_files(root, config)
        if network_from:
            service.provide_network(root, network_from)
        click.echo(f"Written below {root}. Run `liveness service install` there to start it.")
    else:
        service.install(config, network_from)
        click.echo("The service is running. Its settings are in /etc/liveness/service.toml.")
        click.echo("Check it:              sudo liveness doctor")
        click.echo("Let a user subscribe:  sudo usermod -aG liveness USER")


@command.command()
@root_option
def uninstall(root: Path | None) -> None:
    """Stop and remove the service. Settings and calibrations stay."""
    from liveness.admin import install as service

    if root:
        service.remove_files(root)
    else:
        service.uninstall()
    click.echo("Removed. /etc/liveness and /var/lib/liveness are kept.")


@command.command()
@click.option("--connect", metavar="ENDPOINT", help="Where the daemon publishes.")
def reload(connect: str | None) -> None:
    """Have the daemon read its config again, and say whether it took it."""
    from liveness.service.control.client import Control

    note = Control(connect).reload()
    click.echo(f"Reloaded; {note}." if note else "Reloaded.")


@command.command()
@click.option("--connect", metavar="ENDPOINT", help="Where the daemon publishes.")
def status(connect: str | None) -> None:
    """Print the daemon's status as JSON."""
    import msgspec

    from liveness.service.control.client import Control

    click.echo(msgspec.json.format(msgspec.json.encode(Control(connect).status())))
