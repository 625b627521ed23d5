"""A simulated door camera, for the demo and the tests. assets/CREDITS.md names its two faces.

It shows that the parts work together, never how accurate a model is: every act, the "live" ones
too, is drawn from a photograph.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache

import cv2
import numpy as np

from liveness.config.acts import DEMO, Act, act_at, parse_acts
from liveness.images import Image
from liveness.simulation import props
from liveness.simulation.sprites import Sprite, portrait

__all__ = ["DEMO", "Act", "Scene", "parse_acts"]

_EYE_LEVEL = 212
_NOISE_LEVELS = 1.0
_NOISE_SLACK = 64
"""Each frame cuts its noise from one larger sheet, at an offset below this."""

_SPRITES: dict[str, Callable[[], Sprite]] = {
    "person": lambda: portrait("person", props.EYE_DISTANCE).by_a_window(),
    "stranger": lambda: portrait("stranger", props.EYE_DISTANCE),
    "print": props.paper_print,
    "phone": props.phone,
}
# For each act, back to front: a sprite, its pixels right of the centre, and its scale.
_CAST: dict[str, tuple[tuple[str, int, float], ...]] = {
    "person": (("person", 0, 1.0),),
    "print": (("print", 0, 1.0),),
    "phone": (("phone", 0, 1.0),),
    "empty": (),
    "unplugged": (),
    "stranger": (("stranger", 0, 1.0),),
    "stranger_with_print": (("stranger", -130, 1.0), ("print", 150, 0.8)),
    "slide": (("person", 0, 1.0), ("print", 0, 1.0)),
}


@cache
def _sprite(name: str) -> Sprite:
    return _SPRITES[name]()


class Scene:
    """Plays acts one after another. A frame depends only on the acts, size, seed and time."""

    def __init__(
        self, acts: Sequence[Act], size: tuple[int, int] = (640, 480), seed: int = 0
    ) -> None:
        self.acts = tuple(acts)
        self.size = width, height = size
        self.seconds = sum(act.seconds for act in acts)
        self._seed = seed
        random = np.random.default_rng(seed)
        self._phases: list[float] = random.uniform(0, math.tau, 8).tolist()
        self._room = props.room(round(props.STAGE_HEIGHT * width / height))
        self._noise = _sensor_noise(width + _NOISE_SLACK, height + _NOISE_SLACK, random)
        # Drawn now, so that the camera does not stall when an act begins.
        self._sprites = {name: _sprite(name) for act in acts for name, *_ in _CAST[act.kind]}

    def frame_at(self, time: float) -> Image | None:
        """Return the BGR frame at `time` seconds, or None while the camera is unplugged."""
        index, progress = act_at(self.acts, time)
        kind = self.acts[index].kind
        if kind == "unplugged":
            return None
        # A webcam's exposure follows a bright screen, and the room goes dim.
        frame = cv2.convertScaleAbs(self._room, alpha=0.65 if kind == "phone" else 1)
        for name, offset, scale in _CAST[kind]:
            x = frame.shape[1] / 2 + offset
            if kind == "slide" and name == "print":
                # From beyond the right edge; it covers the face for the last 40% of the act.
                x += (frame.shape[1] / 2 + 170) * max(1 - progress / 0.6, 0)
            draw = self._draw_held if name in ("print", "phone") else self._draw_standing
            draw(frame, self._sprites[name], x, scale, time)
        return self._expose(frame, time)

    def _draw_standing(
        self, frame: Image, sprite: Sprite, x: float, scale: float, time: float
    ) -> None:
        """A body leans from the hips and breathes, and its head turns on its own."""
        lean = self._wander(0, time, 0.22)
        angle = math.tau * 0.6 * time + self._phases[1]
        head = sprite.turned(0.13 * math.sin(angle), 0.1 * math.cos(angle))
        at = x + 12 * lean, _EYE_LEVEL + 2.5 * self._wander(3, time, 0.27)
        head.draw(frame, at, -1.5 * lean, scale * (1 + 0.015 * self._wander(4, time, 0.13)))

    def _draw_held(self, frame: Image, sprite: Sprite, x: float, scale: float, time: float) -> None:
        """A held object drifts and trembles, all in one piece."""
        at = x + 8 * self._wander(5, time, 0.35), _EYE_LEVEL + 8 + 5 * self._wander(6, time, 0.5)
        sprite.draw(frame, at, 2 + 2 * self._wander(7, time, 0.3), scale)

    def _wander(self, channel: int, time: float, hertz: float) -> float:
        """A smooth movement between -1 and 1 that does not visibly repeat."""
        angle = math.tau * hertz * time + self._phases[channel]
        return 0.7 * math.sin(angle) + 0.3 * math.sin(2.71 * angle)

    def _expose(self, stage: Image, time: float) -> Image:
        width, height = self.size
        if height != props.STAGE_HEIGHT:
            method = cv2.INTER_AREA if height < props.STAGE_HEIGHT else cv2.INTER_LINEAR
            stage = cv2.resize(stage, self.size, interpolation=method)
        random = np.random.default_rng([self._seed, abs(round(time * 1000))])
        left, top = random.integers(_NOISE_SLACK, size=2)
        noise = self._noise[top : top + height, left : left + width]
        return cv2.addWeighted(stage, 1, noise, 1, -128, dst=stage)


def _sensor_noise(width: int, height: int, random: np.random.Generator) -> Image:
    """Noise around 128, as a webcam leaves it: fine in brightness, coarse and faint in colour."""
    brightness = cv2.GaussianBlur(random.standard_normal((height, width), np.float32), (0, 0), 0.6)
    colour = random.standard_normal((height // 4, width // 4, 3), np.float32)
    noise = cv2.resize(colour, (width, height)) * 0.5 + brightness[..., None] * 2
    return cv2.convertScaleAbs(noise, alpha=_NOISE_LEVELS, beta=128)
