"""The options of the papers' methods, which `evaluate` and `train` share."""

from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from liveness.cli.common.options import Function

if TYPE_CHECKING:
    from liveness.papers.mblbp import Configuration

METHOD = click.Choice(["liveness", "mblbp", "iqa-ovlbp"])
MBLBP_OPTIONS = ("region", "blocks", "patterns", "pca")
_REGIONS = ("wide_face", "cropped_face", "eyes", "nose", "mouth", "eyes+nose")
_MEASURES = ("mse", "psnr", "md", "nae", "ad", "ssim", "nxc")


def method_options(function: Function) -> Function:
    """Add `MBLBP_OPTIONS`, `measure`, `together` and `jobs`."""
    for option in (
        click.option("--jobs", type=click.IntRange(1), help="Processes.  [default: one a core]"),
        click.option(
            "--together",
            multiple=True,
            metavar="A,B",
            callback=lambda _, __, given: [[n.strip() for n in text.split(",")] for text in given],
            help="Cameras that share a person.",
        ),
        choice("--measure", _MEASURES, None, "iqa-ovlbp: the first stage's quality measure."),
        click.option("--pca/--no-pca", default=True, help="mblbp: keep 95% of the variance."),
        choice("--patterns", ("all", "uniform"), "all", "mblbp: 256 bins or 59."),
        choice("--blocks", (1, 2, 4), 4, "mblbp: blocks along each side."),
        choice("--region", _REGIONS, "wide_face", "mblbp: the part of the face."),
    ):
        function = option(function)
    return function


def choice(
    name: str, values: Collection[object], default: object, text: str
) -> Callable[[Function], Function]:
    return click.option(
        name, type=click.Choice(values), default=default, show_default=True, help=text
    )


def configuration(options: Mapping[str, Any]) -> "Configuration":
    from liveness.papers.mblbp import Configuration

    uniform = options["patterns"] == "uniform"
    return Configuration(options["region"], options["blocks"], uniform, options["pca"])


def refuse(names: Collection[str], reason: str) -> None:
    """Stop if any of these options was given, rather than ignore it."""
    context = click.get_current_context()
    for option in context.command.params:
        given = context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
        if given and option.name in names:
            raise click.UsageError(f"{option.opts[0]} {reason}")


def refuse_for_other_methods(method: str | None, own: Mapping[str, Collection[str]]) -> None:
    for name, options in own.items():
        if name != method:
            refuse(options, f"needs --method {name}")
