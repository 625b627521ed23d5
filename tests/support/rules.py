"""A camera's rules, driven with made-up sightings and no pixels."""

from liveness.verdict.camera import CameraRules
from liveness.verdict.sighting import FaceSighting, Sighting

THRESHOLD, BOUND = 0.0, 0.4
PERSON, DOUBTFUL, PHOTO = 1.0, 0.2, -0.8


def face(score=PERSON, track=1, **fields):
    """Return a face as a function of time. By default it has depth, and has just been confirmed."""

    def at(now):
        fresh = dict.fromkeys(("confirmed", "assessed", "depth_seen"), now)
        return FaceSighting(track, (0, 0, 100, 100), score, **fresh | fields)

    return at


class Camera:
    """`story` holds the time and the decision of every step."""

    def __init__(self, challenge="uncertain", fps=30, repeatable=False):
        self.rules, self.fps = CameraRules(challenge, repeatable=repeatable), fps
        self.story = []

    @property
    def now(self):
        return len(self.story) / self.fps

    @property
    def last(self):
        return self.story[-1][1]

    def step(self, *faces, **conditions):
        seen = tuple(each(self.now) for each in faces)
        return self._step(Sighting(self.now, seen, THRESHOLD, BOUND, self.now), conditions)

    def heartbeat(self, **conditions):
        return self._step(None, conditions)

    def show(self, seconds, *faces, **conditions):
        """Show the same faces for a while, and return the decisions."""
        return [self.step(*faces, **conditions) for _ in range(round(seconds * self.fps))]

    def visits(self):
        self.rules.end_visit()
        return self.rules.finished_visits()

    def changes(self, name):
        """Return the time and the new value of each change of one field."""
        values = [(now, getattr(decision, name)) for now, decision in self.story]
        before = [None, *(value for _, value in values)]
        return [(now, new) for (now, new), old in zip(values, before, strict=False) if new != old]

    def _step(self, sighting, conditions):
        self.story.append((self.now, self.rules.step(sighting, self.now, **conditions)))
        return self.last
