"""`liveness calibrate`."""

import re
import shutil
import sys
from pathlib import Path
from typing import Any

import click

from liveness.cli.common.options import FILE, Number, model_options, writable
from liveness.cli.common.passwords import out_of_process_list

_LISTS = ("--live", "--attack", "--remove")
_TAKE = click.Path(exists=True, path_type=Path)


class _Command(click.Command):
    """Lets several values follow one flag, which click itself does not."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelt_out: list[str] = []
        flag = None
        for argument in args:
            if argument.startswith("-"):
                if spelt_out[-1:] == [flag]:
                    raise click.UsageError(f"Option '{flag}' requires at least one value.", ctx)
                name = argument.partition("=")[0]
                flag = name if name in _LISTS else None
            elif flag and spelt_out[-1] != flag:
                spelt_out.append(flag)
            spelt_out.append(argument)
        return super().parse_args(ctx, spelt_out)


class _Terminal:
    """Progress is one line on standard error, rewritten in place, and only on a terminal."""

    def __init__(self) -> None:
        self._shown = ""

    def say(self, text: str) -> None:
        self.progress("")
        click.echo(text)

    def progress(self, text: str) -> None:
        if text != self._shown and sys.stderr.isatty():
            width = shutil.get_terminal_size().columns - 1
            click.echo(f"\r\x1b[K{text[:width]}", nl=False, err=True)
            self._shown = text

    def confirm(self, question: str, default: bool) -> bool:
        self.progress("")
        return click.confirm(question, default)

    def agrees(self, question: str) -> bool:
        try:
            return self.confirm(question, False)
        except click.Abort:
            return False


def _attack_kind(_: click.Context, __: click.Parameter, kind: str | None) -> str | None:
    if kind is not None and (not re.fullmatch(r"[\w-]{1,32}", kind) or kind.casefold() == "live"):
        raise click.BadParameter("give one word other than `live`, such as print or screen.")
    return kind and kind.casefold()


@click.command("calibrate", cls=_Command)
@click.option("--live", multiple=True, type=_TAKE, metavar="PATH...", help="Takes of live people.")
@click.option("--attack", multiple=True, type=_TAKE, metavar="PATH...", help="Takes of attacks.")
@click.option("--kind", callback=_attack_kind, help="The attacks' kind.  [default: from the path]")
@click.option("--fps", type=Number(0.1, 1000), help="The recordings' rate, if not their own.")
@click.option(
    "--out", type=FILE, callback=writable, help="The calibration file.  [default: the camera's own]"
)
@click.option(
    "--report",
    type=FILE,
    callback=writable,
    help="The HTML report.  [default: beside the calibration]",
)
@click.option(
    "--max-apcer",
    type=Number(0, 1, max_open=True),
    metavar="SHARE",
    help="The most of any attack kind's frames that may reach the live bound, such as 0.01.",
)
@click.option("--night", is_flag=True, help="The takes are in night infrared.")
@click.option("--fresh", is_flag=True, help="Drop the earlier takes, and do not add to them.")
@click.option("--seconds", type=Number(0.5, 60), default=6.0, help="A guided take's length.")
@click.option("--countdown", type=Number(0, 60), default=3.0, help="Seconds before each take.")
@click.option("--keep-images", is_flag=True, help="Also store the guided takes' faces.")
@click.option("--list", "list_takes", is_flag=True, help="List the stored takes.")
@click.option("--remove", multiple=True, metavar="ID...", help="Fit again without these takes.")
@click.option("--upgrade", is_flag=True, help="Move the takes to the model that is now installed.")
@click.option("--rollback", is_flag=True, help="Go back to the previous calibration.")
@click.option("--erase", is_flag=True, help="Delete the calibration, its features and pictures.")
@click.option("--yes", is_flag=True, help="Erase, or accept what --max-apcer costs, unasked.")
@click.option("--config", type=FILE, help="A service.toml.  [default: the system service's]")
@click.option("--connect", "publish", metavar="ENDPOINT", help="Where the daemon publishes.")
@click.option("--camera", metavar="NAME", help="The camera's name, if there are several.")
@click.option("--source", help="Open this camera or URL, without the daemon.")
@model_options
def command(**given: Any) -> None:
    """Fit the model to one camera, and switch to it unless that would make the door worse.

    With no options, guides you through a few short takes at the door. With --live and --attack,
    each PATH is one take: a video or a folder of frames. New takes add to the earlier ones.
    """
    recordings = bool(given["live"] or given["attack"])
    others = "list_takes", "remove", "upgrade", "rollback", "erase"
    chosen = [name for name in others if given[name]]
    if len(chosen) + recordings > 1:
        raise click.UsageError(
            "Give one of --live/--attack, --list, --remove, --upgrade, --rollback, --erase."
        )
    if given["night"] and given["rollback"]:
        raise click.UsageError(
            "--rollback undoes the last change, by day or by night; leave out --night."
        )
    guided = not (chosen or recordings)
    if given["keep_images"] and not guided:
        raise click.UsageError("--keep-images is for guided takes.")
    given["source"] = given["source"] and out_of_process_list(given["source"])

    from liveness.calibration.guided.actions import Actions
    from liveness.calibration.guided.guide import Timing
    from liveness.calibration.guided.target import Door
    from liveness.config.loading import MODEL_FILES

    overrides = {name: given[name] for name in ("source", "publish", *MODEL_FILES)}
    alone = bool(given["out"] and not guided and not given["config"])
    door = Door.find(given["config"], given["camera"], given["out"], alone, **overrides)
    if given["report"] and given["report"].resolve() == door.store.path.resolve():
        raise click.BadParameter("that is the calibration's own file", param_hint="--report")
    choices = given["fresh"], given["max_apcer"], given["report"], bool(given["model"])
    actions = Actions(door, _Terminal(), *choices, given["night"], given["yes"])
    if recordings:
        actions.add_files(given["live"], given["attack"], given["kind"], given["fps"])
    elif given["list_takes"]:
        actions.list_takes()
    elif given["remove"]:
        actions.remove(given["remove"])
    elif given["upgrade"]:
        actions.upgrade()
    elif given["rollback"]:
        actions.roll_back()
    elif given["erase"]:
        actions.erase()
    else:
        actions.record(Timing(given["seconds"], given["countdown"]), given["keep_images"])
