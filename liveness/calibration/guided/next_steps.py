"""What an installer has to do once a calibration is stored, which depends on where it went."""

import shlex
from pathlib import Path

from liveness.calibration.guided.target import Door
from liveness.config.loading import SYSTEM_STATE
from liveness.evaluation.opening import Point
from liveness.model.base import Binding

_SERVICE_USER = "liveness"
_TRY = "Try the door with each resident, a photo and a phone, and add takes of what goes wrong."


def next_steps(door: Door, binding: Binding) -> list[Point]:
    stored, wanted = door.store.path.absolute(), Path(str(door.camera.calibration)).absolute()
    if stored.resolve() == wanted.resolve():
        when = "takes it up at once" if door.followed else "takes it up when it runs"
        undo = "`liveness calibrate --rollback` undoes this."
        return [Point("Next", f"The daemon {when}. {_TRY} {undo}")]
    system = SYSTEM_STATE / "calibration" / wanted.name
    as_root = f"sudo install -D -m 600 -o {_SERVICE_USER} {shlex.join(map(str, (stored, system)))}"
    as_user = f"install -D -m 600 {shlex.join(map(str, (stored, wanted)))}"
    steps = [
        Point(
            "Next",
            f"No door uses this file yet. It fits a camera named {binding.camera} with frames of"
            f" {binding.width}x{binding.height}. Copy it to that camera's `calibration` path, where"
            f" the daemon takes it up without a restart. {_TRY}",
        ),
        Point("Install", "For the system service:", [as_root]),
    ]
    if wanted != system:
        steps.append(Point("Or", "For a daemon that you start yourself:", [as_user]))
    return steps
