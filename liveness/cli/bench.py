"""`liveness bench`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from liveness.cli.common.options import json_option, model_options

if TYPE_CHECKING:
    from liveness.evaluation.bench.timing import Result

PARTS = "cpu", "decoding", "daemon", "cameras"


@click.command("bench")
@click.argument("takes", nargs=-1, type=click.Path(path_type=Path))
@click.option("--rounds", default=5, show_default=True, type=click.IntRange(1, 100))
@click.option("--only", multiple=True, type=click.Choice(PARTS), help="Run just this part.")
@click.option(
    "--cameras",
    multiple=True,
    default=(4, 8, 12, 16),
    show_default=True,
    type=click.IntRange(1, 32),
    help="How many cameras to try.",
)
@json_option
@model_options
def command(
    takes: tuple[Path, ...],
    rounds: int,
    only: tuple[str, ...],
    cameras: tuple[int, ...],
    as_json: bool,
    **files: Path | None,
) -> None:
    """Time the product and its peers side by side on one core, then the daemon on two.

    TAKES are videos or folders of frames with one moving face; without any, the simulated scene is
    used. The peer runs the --detector and --second-opinion files, and needs the `bench` extra.
    """
    from liveness.evaluation.bench import door
    from liveness.evaluation.bench.clips import clips_of
    from liveness.evaluation.bench.comparisons import side_by_side
    from liveness.evaluation.bench.decoding import decoding
    from liveness.evaluation.bench.timing import pinned
    from liveness.pipeline import ModelFiles

    clips, parts, built_in = clips_of(takes), only or PARTS, ModelFiles(files["model"])
    with pinned(cores=1):
        for results in side_by_side(clips, ModelFiles(**files), rounds) if "cpu" in parts else ():
            _show(results, as_json)
        if "decoding" in parts:
            _show(decoding(clips, rounds), as_json)
    figures = {
        "daemon": door.one_camera(clips, built_in, rounds),
        "cameras": door.many_cameras(clips, built_in, rounds, sorted(cameras)),
    }
    with pinned(cores=2):
        for each in (figure for part in parts for figure in figures.get(part, ())):
            line = f"{each.measure:<52}{each.value:8.2f} {each.unit}"
            click.echo(json.dumps(asdict(each)) if as_json else line)


def _show(results: list["Result"], as_json: bool) -> None:
    if as_json:
        click.echo("\n".join(json.dumps(asdict(result)) for result in results))
        return
    click.echo(f"{results[0].comparison:<52}{'CPU ms':>8}{'speed':>9}{'faces':>7}")
    for each in results:
        faces = f"{each.faces:.2f}" if any(result.faces for result in results) else ""
        click.echo(f"  {each.name:<50}{each.milliseconds:8.3f}{each.speed:8.2f}x{faces:>7}")
