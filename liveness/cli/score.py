"""`liveness score`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from liveness.cli.common.batch import Batch
from liveness.cli.common.options import json_option, model_options

if TYPE_CHECKING:
    from liveness.verdict.sighting import Sighting


@click.command("score")
@click.argument("paths", nargs=-1, required=True, type=click.Path(readable=False))
@json_option
@model_options
def command(paths: tuple[str, ...], as_json: bool, **files: Path | None) -> None:
    """Judge every frame of images, folders and videos alone.

    One frame is weak evidence; `replay` shows what the door would do.
    """
    from liveness.capture.media import media_in
    from liveness.capture.recording import read_frames
    from liveness.checker import see_alone
    from liveness.pipeline import ModelFiles, Pipeline

    pipeline, batch = Pipeline(ModelFiles(**files)), Batch()
    for given in paths:
        with batch.item():
            for source in map(str, media_in(Path(given))) if Path(given).is_dir() else [given]:
                with batch.item():
                    for frame in read_frames(Path(source)):
                        faces = _faces(see_alone(pipeline, frame.image))
                        row = {"source": source, "frame": frame.number, "faces": faces}
                        click.echo(json.dumps(row) if as_json else _line(row))
    batch.finish()


def _faces(sighting: "Sighting") -> list[dict[str, Any]]:
    from liveness.verdict.policy import judge_alone

    faces = []
    for face in sighting.faces:
        state, reason = judge_alone(face, sighting.threshold, sighting.live_bound)
        bounds = {"threshold": sighting.threshold, "live_bound": sighting.live_bound}
        faces.append(
            {"box": face.box, "score": face.score, **bounds, "state": state, "reason": reason}
        )
    return faces


def _line(row: dict[str, Any]) -> str:
    faces = [
        f"{f['state']} ({f['reason']}), score {f['score']:+.2f} at {f['box']}" for f in row["faces"]
    ]
    source = click.format_filename(row["source"])
    return f"{source} frame {row['frame']}: {'; '.join(faces) or 'no face'}"
