"""`liveness score`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from liveness.cli.common.batch import Batch, one_line
from liveness.cli.common.options import json_option, model_options

if TYPE_CHECKING:
    from liveness.checker import Result


@click.command("score")
@click.argument("paths", nargs=-1, required=True, type=click.Path(readable=False))
@json_option
@model_options
def command(paths: tuple[str, ...], as_json: bool, **files: Path | None) -> None:
    """Judge every frame of images, folders and videos alone.

    One picture is weaker evidence than video; `replay` shows what the door would do.
    """
    from liveness.capture.media import media_in
    from liveness.capture.recording import read_frames
    from liveness.checker import Checker
    from liveness.pipeline import ModelFiles, Pipeline

    pipeline = Pipeline(ModelFiles(**files), pure_papers=True)
    checker, batch, caveat = Checker(pipeline, challenge="off"), Batch(), None
    for given in paths:
        with batch.item():
            below = media_in(Path(given), batch.fail)
            for source in map(str, below) if Path(given).is_dir() else [given]:
                with batch.item():
                    for frame in read_frames(Path(source)):
                        result = checker.score(frame.image)
                        row = {"source": source, "frame": frame.number, "faces": _faces(result)}
                        click.echo(json.dumps(row) if as_json else _line(row))
                        caveat = result.caveat
    if caveat and not as_json:
        click.echo(f"{caveat} `liveness replay` judges a video as a door does.", err=True)
    batch.finish()


def _faces(result: "Result") -> list[dict[str, Any]]:
    names = "box", "score", "threshold", "live_bound", "state", "reason"
    return [{name: getattr(face, name) for name in names} for face in result.faces]


def _line(row: dict[str, Any]) -> str:
    faces = [
        f"{f['state']} ({f['reason']}), score {f['score']:+.2f} at {f['box']}" for f in row["faces"]
    ]
    return f"{one_line(row['source'])} frame {row['frame']}: {'; '.join(faces) or 'no face'}"
