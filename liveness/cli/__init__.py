"""The `liveness` command. Each module here defines one subcommand, as `command`.

A command imports NumPy, OpenCV and the rest inside its function, so that `--help` and `check`
start without them.
"""

import importlib
import os
import pkgutil
from typing import Any

import click

from liveness.errors import LivenessError


class Commands(click.Group):
    """Loads a subcommand's module on demand, and turns expected failures into one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [found.name for found in pkgutil.iter_modules(__path__) if not found.ispkg]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader, such as `head`, has gone
        except (LivenessError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="liveness")
def main() -> None:
    """Tell a live face at a door camera from a photo or a screen."""
    # The libraries read these when they load. Frames are small, so threads only add CPU, and
    # their own diagnostics would repeat our errors, with stream passwords in them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    # As images.MAX_PIXELS: a header that claims more is refused before anything is allocated.
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", "64000000")
