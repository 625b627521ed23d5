"""`liveness train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from liveness.cli.common import methods
from liveness.cli.common.options import FILE, writable

if TYPE_CHECKING:
    from liveness.model.base import Model
    from liveness.training.takes import Take

_OWN_OPTIONS = {
    "liveness": ("augment", "second_opinion"),
    "mblbp": methods.MBLBP_OPTIONS,
    "iqa-ovlbp": ("measure",),
}
_FRAMES, _PAPER_FRAMES = 80, 2000


@click.command("train")
@click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--out", required=True, type=FILE, callback=writable, help="The model file to write.")
@click.option("--method", type=methods.METHOD, default="liveness", show_default=True)
@click.option("--training-part", is_flag=True, help="Use only a dataset's official training set.")
@click.option(
    "--frames",
    type=click.IntRange(4),
    help=f"Frames for each camera and label.  [default: {_FRAMES}; mblbp: {_PAPER_FRAMES}]",
)
@click.option(
    "--augment/--no-augment",
    default=True,
    show_default=True,
    help="Add varied copies and simulated attacks.",
)
@click.option("--detector", type=FILE, help="YuNet ONNX file, in place of dlib's detector.")
@click.option("--second-opinion", type=FILE, help="MiniFASNetV2 ONNX file: also fit its fusion.")
@methods.method_options
def command(data: tuple[Path, ...], out: Path, method: str, **options: Any) -> None:
    """Fit a model to recordings laid out as DATA/<camera>/<label>/<take>.

    The label is `live` or an attack's kind; a take is a video or a folder of frames. DATA may
    also be NUAA, CASIA-FASD, Replay-Attack or OULU-NPU, as their owners distribute them.
    """
    methods.refuse_for_other_methods(method, _OWN_OPTIONS)

    from liveness.model.file import save_model
    from liveness.training.datasets import load_takes
    from liveness.training.folds import group_takes

    takes = [take for root in data for take in load_takes(root, options["training_part"])]
    group_takes(takes, options["together"])  # too few takes fail here, before any work
    model = _fit(takes, method, options)
    holds_faces = method == "iqa-ovlbp"
    save_model(model, out, 0o600 if holds_faces else 0o644)
    notes = model.notes
    click.echo(
        f"{click.format_filename(out)}: {notes['frames']} frames; "
        f"EER {notes['eer']:.1%} with each {notes['left_out']} left out in turn"
    )
    if holds_faces:
        click.echo("It holds pictures of faces, so only you can read it. Do not share it.")


def _fit(takes: list["Take"], method: str, options: dict[str, Any]) -> "Model":
    frames = options["frames"] or (_PAPER_FRAMES if method == "mblbp" else _FRAMES)
    detector, together, jobs = options["detector"], options["together"], options["jobs"] or -1
    if method == "liveness":
        from liveness.training.feature_config import FEATURES
        from liveness.training.fit import fit_model
        from liveness.training.samples import Sampling, collect

        sampling = Sampling(
            FEATURES, frames, options["augment"], detector, options["second_opinion"]
        )
        return fit_model(takes, collect(takes, sampling, jobs), FEATURES, together)

    from liveness.evaluation.selection import Selection
    from liveness.papers import cascade_protocol, mblbp_protocol
    from liveness.papers.faces import find_faces

    faces = find_faces(takes, Selection(budget=frames), detector, jobs)
    if method == "mblbp":
        return mblbp_protocol.train(faces, methods.configuration(options), together)
    return cascade_protocol.train(
        faces, options["measure"] or cascade_protocol.PAPER_MEASURE, together
    )
