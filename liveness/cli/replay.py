"""`liveness replay`."""

import json
import secrets
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from liveness.cli.common.batch import Batch
from liveness.cli.common.options import FILE, Number, json_option, model_options

if TYPE_CHECKING:
    from liveness.pipeline import Pipeline


@click.command("replay")
@click.argument("sources", nargs=-1, required=True, type=click.Path(readable=False))
@click.option(
    "--fps",
    type=Number(0.1, 1000),
    help="Frame rate, in place of a video's own or a folder's 30.",
)
@click.option("--annotate", type=FILE, help="Write a copy with boxes and verdicts, as MP4.")
@json_option
@model_options
def command(
    sources: tuple[str, ...],
    fps: float | None,
    annotate: Path | None,
    as_json: bool,
    **files: Path | None,
) -> None:
    """Show what the daemon decides on each video or folder of frames.

    Each starts from fresh state and runs on its own clock, with no frame dropped.
    """
    from liveness.pipeline import ModelFiles, Pipeline

    if annotate and len(sources) > 1:
        raise click.UsageError("--annotate takes one source")
    if annotate and annotate.resolve() == Path(sources[0]).resolve():
        raise click.UsageError("--annotate would overwrite the recording")
    pipeline, batch = Pipeline(ModelFiles(**files)), Batch()
    for source in sources:
        with batch.item():
            _replay(pipeline, source, fps, annotate, as_json)
    batch.finish()


def _replay(
    pipeline: "Pipeline", source: str, fps: float | None, annotate: Path | None, as_json: bool
) -> None:
    from liveness.capture.recording import frame_rate, read_frames
    from liveness.checker import replay

    run, calibrated, shown = secrets.token_hex(8), pipeline.model.binding is not None, None
    with ExitStack() as stack:
        video = None
        if annotate:
            from liveness.overlay import AnnotatedVideo

            video = stack.enter_context(AnnotatedVideo(annotate, fps or frame_rate(Path(source))))
        for frame, sighting, decision in replay(pipeline, read_frames(Path(source), fps)):
            verdict = decision.message("replay", run, frame.number, "recording", calibrated, 0.0)
            if video:
                video.write(frame.image, verdict, sighting)
            if as_json:
                click.echo(
                    json.dumps({**verdict.to_dict(), "source": source, "frame": frame.number})
                )
            elif shown != (shown := (verdict.state, verdict.reason)):
                where = f"{click.format_filename(source)} frame {frame.number} ({frame.time:.2f} s)"
                click.echo(f"{where}: {verdict.state} ({verdict.reason})")
