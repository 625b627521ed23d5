"""`liveness train`."""

from pathlib import Path

import click

from liveness.cli._options import FILE


@click.command("train")
@click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--out", required=True, type=FILE, help="The model file to write.")
@click.option("--together", multiple=True, metavar="A,B", help="Cameras that share a person.")
@click.option("--training-part", is_flag=True, help="Use only a dataset's official training set.")
@click.option(
    "--frames",
    default=200,
    show_default=True,
    type=click.IntRange(4),
    help="Frames to use for each camera and label.",
)
@click.option(
    "--augment/--no-augment",
    default=True,
    show_default=True,
    help="Add varied copies and simulated attacks.",
)
@click.option("--detector", type=FILE, help="YuNet ONNX file, in place of dlib's detector.")
@click.option("--second-opinion", type=FILE, help="MiniFASNetV2 ONNX file: also fit its fusion.")
def command(
    data: tuple[Path, ...],
    out: Path,
    together: tuple[str, ...],
    training_part: bool,
    frames: int,
    augment: bool,
    detector: Path | None,
    second_opinion: Path | None,
) -> None:
    """Fit a model to recordings laid out as DATA/<camera>/<label>/<take>.

    The label is `live` or an attack's kind; a take is a video or a folder of frames. DATA may
    also be NUAA, CASIA-FASD, Replay-Attack or OULU-NPU, as their owners distribute them.
    """
    from liveness.model.file import save_model
    from liveness.training.datasets import load_takes
    from liveness.training.fit import fit_model
    from liveness.training.recipes import RECIPE
    from liveness.training.samples import Sampling, collect

    if not out.parent.is_dir():
        raise click.BadParameter(f"{out.parent}: no such folder", param_hint="--out")
    takes = [take for root in data for take in load_takes(root, training_part)]
    samples = collect(takes, Sampling(RECIPE, frames, augment, detector, second_opinion))
    model = fit_model(takes, samples, RECIPE, [names.split(",") for names in together])
    save_model(model, out)
    notes = model.notes
    click.echo(
        f"{out}: {notes['frames']} frames; EER {notes['eer']:.1%} with each {notes['left_out']} left out in turn"
    )
