"""`liveness bench`."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from liveness.cli._options import json_option, model_options


@click.command("bench")
@click.argument("takes", nargs=-1, type=click.Path(path_type=Path))
@click.option("--rounds", default=5, show_default=True, type=click.IntRange(1, 100))
@json_option
@model_options
def command(takes: tuple[Path, ...], rounds: int, as_json: bool, **files: Path | None) -> None:
    """Time the product and its peers side by side, on one core.

    TAKES are videos or folders of frames with one moving face; without any, the simulated scene is
    used. The peer runs the --detector and --second-opinion files, and needs the `bench` extra.
    """
    from liveness.bench.comparisons import run_all
    from liveness.pipeline import ModelFiles

    for results in run_all(takes, ModelFiles(**files), rounds):
        if as_json:
            click.echo("\n".join(json.dumps(asdict(result)) for result in results))
            continue
        click.echo(f"{results[0].comparison:<52}{'CPU ms':>8}{'speed':>9}{'faces':>7}")
        for each in results:
            faces = f"{each.faces:.0%}" if any(result.faces for result in results) else ""
            click.echo(f"  {each.name:<50}{each.milliseconds:8.3f}{each.speed:8.2f}x{faces:>7}")
