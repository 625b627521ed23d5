"""Scripted verdicts on the simulated scene, for the tests of the view and the overlay."""

import time

from liveness.client.protocol import LIFETIME, FaceVerdict, Verdict
from liveness.detection.pose import TEMPLATE, Pose
from liveness.service.worker import pictures
from liveness.simulation.scene import Act, Scene
from liveness.verdict.sighting import FaceSighting, Sighting

HOSTILE = "<b>front/#+ door"
FRAME = Scene([Act("person", 1)]).frame_at(0)
POSE = Pose(320 + 212j, 66)
BOX = POSE.box(640, 480)
POINTS = tuple((POSE.at(point).real, POSE.at(point).imag) for point in TEMPLATE)


def judged(state="live", reason="passed", score=1.25, camera="front", age=0.0):
    """Return the verdict and sighting of FRAME, captured `age` seconds ago."""
    seen = state not in ("no_face", "camera_down")
    faces = (FaceVerdict(7, BOX, state, reason, score, -0.25, 0.5),) if seen else ()
    at = time.time() - age
    verdict = Verdict(camera, "run", 1, at, at + LIFETIME, state, reason, "simulated", False, faces)
    sighted = (FaceSighting(7, BOX, score, points=POINTS),) if seen else ()
    return verdict, Sighting(at, sighted, -0.25, 0.5, at)


def show(view, state="live", *args, **kwargs):
    """Hand the view one frame as the daemon does: with a picture only if it asks for one."""
    verdict, sighting = judged(state, *args, **kwargs)
    preview = state != "camera_down" and view.wants_preview(verdict.camera)
    view.show(verdict, sighting)
    if shown := pictures.encode(FRAME, sighting, pictures.Wanted(preview=preview)):
        view.illustrate(verdict.camera, sighting.captured, shown)
    return verdict
