"""The script of the simulated scene. It needs neither NumPy nor OpenCV."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from liveness.errors import LivenessError

KINDS = {
    "person": "a person",
    "print": "a printed photo of that person",
    "phone": "that photo on a phone",
    "empty": "an empty room",
    "unplugged": "the camera is unplugged",
    "stranger": "another person",
    "stranger_with_print": "another person, holding the print",
    "slide": "the print slides over the person",
}


@dataclass(frozen=True, slots=True)
class Act:
    """What the camera sees, and for how long."""

    kind: str
    seconds: float

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise LivenessError(f"no simulated act {self.kind!r}; choose from {', '.join(KINDS)}")
        if not 0 < self.seconds < math.inf:
            raise LivenessError(f"the simulated act {self.kind} must last more than 0 seconds")


# The person comes first, because the evidence against a photo counts against the next face too.
# The pauses are long enough to end a visit.
DEMO = (
    Act("person", 4.0),
    Act("empty", 2.0),
    Act("print", 2.5),
    Act("empty", 2.0),
    Act("phone", 2.5),
    Act("unplugged", 2.5),
)


def parse_acts(text: str) -> tuple[Act, ...]:
    """Read a script such as `person=2,print=1.5`. An empty one is the demo's."""
    return tuple(_parse_act(part) for part in text.split(",")) if text.strip() else DEMO


def _parse_act(text: str) -> Act:
    kind, _, seconds = text.partition("=")
    try:
        return Act(kind.strip(), float(seconds))
    except ValueError:
        raise LivenessError(f"simulated act {text!r}: write KIND=SECONDS, as in person=2") from None


def act_at(acts: Sequence[Act], time: float) -> tuple[int, float]:
    """Return the index of the act at `time`, and how much of it has played, from 0 to 1."""
    for index, act in enumerate(acts):
        if time < act.seconds:
            return index, max(time, 0) / act.seconds
        time -= act.seconds
    return len(acts) - 1, 1.0
