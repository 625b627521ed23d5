"""Pictures of the simulated scene, and a pipeline's decisions on them."""

from liveness.capture.recording import RecordedFrame
from liveness.checker import replay
from liveness.simulation.scene import Act, Scene


def film(*acts, fps=30, seed=5, size=(640, 480)):
    scene = Scene([Act(*act) for act in acts], size, seed)
    return [scene.frame_at(n / fps) for n in range(int(scene.seconds * fps))]


def decisions(pipeline, images, fps=30):
    frames = (RecordedFrame(image, n, n / fps) for n, image in enumerate(images))
    return [decision for *_, decision in replay(pipeline, frames)]


def states(pipeline, images, fps=30):
    return [decision.state for decision in decisions(pipeline, images, fps)]
