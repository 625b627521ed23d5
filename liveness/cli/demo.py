"""`liveness demo`."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from liveness.cli.common.options import model_options
from liveness.cli.common.passwords import SOURCE_VARIABLE, out_of_process_list

if TYPE_CHECKING:
    from liveness.simulation.demo import Moment

INTRODUCTION = """\
The camera is simulated: every picture is drawn from a public-domain portrait.
The daemon, its network and this subscriber are real. These are their verdicts."""
OWN_MODEL = """\
Even the "person" is a photo, so a model is now fitted to this camera, as `liveness train` would."""
CONCLUSION = """\
A simulation shows that the parts work together, not how accurate they are.
To see the shipped model judge a webcam: `liveness demo --source 0`."""
PREVIEW_ROUNDS = 5
_FRAMES_A_TAKE = 4
_COLOURS = {"live": "green", "spoof": "red", "undecided": "yellow"}


@click.command("demo")
@click.option("--preview", is_flag=True, help="Serve the live view too, and print its address.")
@click.option(
    "--rounds",
    type=click.IntRange(1, 100),
    help=f"Times to play the scene.  [default: 1, or {PREVIEW_ROUNDS} with --preview]",
)
@click.option("--source", help="Judge a real camera, such as 0, with the shipped model.")
@model_options
def command(preview: bool, rounds: int | None, source: str | None, **files: Path | None) -> None:
    """Watch the real daemon judge a simulated door camera, or with --source a real one.

    Of the fetched networks it uses only the one that confirms each face, unless told otherwise.
    """
    if source and rounds:
        raise click.UsageError("--rounds is for the simulated camera, not for --source")
    source = source and out_of_process_list(source)

    from liveness.config.acts import DEMO, KINDS
    from liveness.config.source import masked
    from liveness.model.network_store import alone_in
    from liveness.simulation.demo import Demo, private_folder

    for ending in (signal.SIGTERM, signal.SIGHUP):  # leave by the way that cleans up
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    acts = () if source else DEMO * (rounds or (PREVIEW_ROUNDS if preview else 1))
    until = f"for {sum(act.seconds for act in acts):.0f} s or " * bool(acts) + "until Ctrl-C"
    with private_folder() as folder:
        variables = alone_in(folder)
        click.echo(INTRODUCTION if acts else "The daemon judges your camera, until Ctrl-C.")
        if acts and not files["model"]:
            click.echo(OWN_MODEL)
            files["model"] = _fit_scene(folder, files["second_opinion"])
        if source:  # a password goes by the environment, where other users cannot read it
            variables[SOURCE_VARIABLE] = source
        given = {"source": source and masked(source), **files}
        options = [f"--{name.replace('_', '-')}={value}" for name, value in given.items() if value]
        with Demo(folder, acts, preview, options, variables) as demo:
            for count, (act, moments) in enumerate(groupby(demo.moments(), attrgetter("act"))):
                if preview and count == 0:
                    click.echo(f"\nLive view, {until}: {demo.view_url()}")
                if acts:
                    click.secho(f"\n{KINDS[acts[act].kind].capitalize()}", bold=True)
                _print_changes(moments)
    if acts:
        click.echo(f"\n{CONCLUSION}")


def _fit_scene(folder: Path, second_opinion: Path | None) -> Path:
    from liveness.model.file import save_model
    from liveness.training.scene import film, fit_scene

    os.environ["LIVENESS_CACHE"] = str(folder / "cache")
    film(folder / "takes", _FRAMES_A_TAKE)
    save_model(fit_scene(folder / "takes", second_opinion), folder / "scene.npz")
    return folder / "scene.npz"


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
