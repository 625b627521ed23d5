"""`liveness demo`."""

from __future__ import annotations

import signal
import sys
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import click

from liveness.cli.common.options import model_options

if TYPE_CHECKING:
    from liveness.simulation.demo import Moment

INTRODUCTION = """\
The camera is simulated: every picture is drawn from a public-domain portrait.
The daemon, its model and this subscriber are real. These are their verdicts."""
CONCLUSION = """\
A simulation shows that the parts work together, not how accurate they are.
With a camera: `liveness run`, and `liveness watch` in a second terminal."""
PREVIEW_ROUNDS = 5
_COLOURS = {"live": "green", "spoof": "red", "undecided": "yellow"}


@click.command("demo")
@click.option("--preview", is_flag=True, help="Serve the live view too, and print its address.")
@click.option(
    "--rounds",
    type=click.IntRange(1, 100),
    help=f"Times to play the scene.  [default: 1, or {PREVIEW_ROUNDS} with --preview]",
)
@model_options
def command(preview: bool, rounds: int | None, **files: Path | None) -> None:
    """Watch the real daemon judge a simulated door camera. Needs no camera or network.

    It runs the shipped model alone, without any fetched network, unless told otherwise.
    """
    from liveness.config.acts import DEMO, KINDS
    from liveness.simulation.demo import Demo

    for ending in (signal.SIGTERM, signal.SIGHUP):  # leave by the way that cleans up
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    acts = DEMO * (rounds or (PREVIEW_ROUNDS if preview else 1))
    options = [f"--{name.replace('_', '-')}={path}" for name, path in files.items() if path]
    click.echo(INTRODUCTION)
    with Demo(acts, preview, options) as demo:
        for count, (act, moments) in enumerate(groupby(demo.moments(), lambda moment: moment.act)):
            if preview and count == 0:
                seconds = sum(act.seconds for act in acts)
                click.echo(f"\nLive view, for {seconds:.0f} s or until Ctrl-C: {demo.view_url()}")
            click.secho(f"\n{KINDS[acts[act].kind].capitalize()}", bold=True)
            _print_changes(moments)
    click.echo(f"\n{CONCLUSION}")


def _print_changes(moments: Iterable[Moment]) -> None:
    from liveness.verdict.reasons import explain

    shown = None
    for moment in moments:
        state, reason = status = moment.reading.status
        if status == shown:
            continue
        shown, faces = status, moment.verdict.faces
        door = "door opens" if state == "live" else "door shut"
        score = f"{faces[0].score:+.2f}" if faces else ""
        coloured = click.style(f"{state:<11}", fg=_COLOURS.get(state))
        click.echo(f"{moment.seconds:6.1f} s  {door:<10}  {coloured} {score:>5}  {explain(reason)}")
