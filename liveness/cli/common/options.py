"""Options that several commands share."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Function = TypeVar("Function", bound=Callable[..., Any])
FILE = click.Path(dir_okay=False, path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")


class Number(click.FloatRange):
    """Also refuses nan, which no comparison finds out of range."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail("nan is not a number.", param, ctx)
        return number


def writable(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    """Check an output's folder before the work, not after it."""
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"{path.parent}: no such folder")
    return path


def model_options(function: Function) -> Function:
    """Add `model`, `detector` and `second_opinion`, the fields of `pipeline.ModelFiles`."""
    for name, text in (
        ("--second-opinion", "MiniFASNetV2 ONNX file, fused with the model's score."),
        ("--detector", "YuNet ONNX file, to find faces in place of dlib's detector."),
        ("--model", "Model file, in place of the shipped one."),
    ):
        function = click.option(name, type=FILE, help=text)(function)
    return function
