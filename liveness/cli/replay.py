"""`liveness replay`."""

from __future__ import annotations

import json
import secrets
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from liveness.cli.common.batch import Batch, one_line
from liveness.cli.common.options import FILE, Number, json_option, model_options

if TYPE_CHECKING:
    from liveness.checker import Checker
    from liveness.client.protocol import Visit
    from liveness.verdict.camera import ChallengeMode


@click.command("replay")
@click.argument("sources", nargs=-1, required=True, type=click.Path(readable=False))
@click.option(
    "--fps",
    type=Number(0.1, 1000),
    help="Frame rate, in place of a video's own or a folder's 30.",
)
@click.option("--annotate", type=FILE, help="Write a copy with boxes and verdicts, as MP4.")
@click.option(
    "--challenge",
    type=click.Choice(["off", "uncertain", "always"]),
    default="uncertain",
    show_default=True,
    help="When a visitor is asked to turn their head, as in the camera's config.",
)
@json_option
@model_options
def command(
    sources: tuple[str, ...],
    fps: float | None,
    annotate: Path | None,
    challenge: ChallengeMode,
    as_json: bool,
    **files: Path | None,
) -> None:
    """Show what the daemon decides on each video or folder of frames.

    Each starts from fresh state and runs on its own clock, with no frame dropped.
    """
    from liveness.checker import Checker

    if annotate and len(sources) > 1:
        raise click.UsageError("--annotate takes one source")
    if annotate and annotate.resolve() == Path(sources[0]).resolve():
        raise click.UsageError("--annotate would overwrite the recording")
    checker, batch = Checker(**files, challenge=challenge), Batch()
    for source in sources:
        with batch.item():
            _replay(checker, source, fps, annotate, as_json)
    batch.finish()


def _replay(
    checker: Checker, source: str, fps: float | None, annotate: Path | None, as_json: bool
) -> None:
    from liveness.capture.recording import frame_rate, read_frames

    run, name, shown = secrets.token_hex(8), one_line(click.format_filename(source)), None
    with ExitStack() as stack:
        video = None
        if annotate:
            from liveness.overlay import AnnotatedVideo

            video = stack.enter_context(AnnotatedVideo(annotate, fps or frame_rate(Path(source))))
        for frame, sighting, decision in checker.replay(read_frames(Path(source), fps)):
            number = frame.number
            verdict = decision.message("replay", run, number, "recording", checker.calibrated, 0.0)
            if video:
                video.write(frame.image, verdict, sighting)
            if as_json:
                click.echo(json.dumps({**verdict.to_dict(), "source": source, "frame": number}))
                continue
            _print_visits(name, checker.visits())
            hint = f' "{verdict.hint}"' if verdict.hint else ""
            if shown != (shown := f"{verdict.state} ({verdict.reason}){hint}"):
                click.echo(f"{name} frame {number} ({frame.time:.2f} s): {shown}")
    if not as_json:
        _print_visits(name, checker.finish())


def _print_visits(name: str, visits: list[Visit]) -> None:
    for visit in visits:
        span = f"{visit.start:.2f} to {visit.start + visit.duration:.2f} s"
        click.echo(f"{name} visit {visit.visit} ({span}): {visit.outcome} ({visit.reason})")
