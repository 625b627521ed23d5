"""Following one face from frame to frame.

A track keeps its number only while its face looks as it just did. Anything else in its place, such
as a photo sliding over it, is a new track that has to earn `live` for itself.
"""

from collections import deque
from dataclasses import dataclass

from liveness.detection.depth import Depth
from liveness.detection.detectors import FAIR, SURE, UNJUDGED, Detection, Detector
from liveness.detection.frame import Frame
from liveness.detection.landmarks import align
from liveness.detection.pose import Pose
from liveness.detection.search import WIDE_SPAN, confidence_at, detect_near, place
from liveness.detection.templates import KeyFrame, appearance, surroundings
from liveness.kernels._templates import Template

# Seconds.
SLOW = 0.12
"""Between the frames of a slow camera."""
_CONFIRM_EVERY, _CONFIRM_SETTLED_EVERY = 0.4, 0.9
_CONFIRM_DOUBTFUL_EVERY = 0.1
"""Sooner than a track can turn live: what passed for a face once may be a bush."""
_COAST = 1.0
"""How long a face is followed on its looks alone, as when it turns away."""
_RECALL = 0.25
_MEASURE_TURN_EVERY, _MEASURE_SLIGHT_TURN_EVERY = 0.1 - 1e-6, 0.5

# Likeness, from -1 to 1.
_UNTURNED, _UNMOVED = 0.9, 0.97
"""To the face when its turn was last measured: less calls for a new measurement."""
_STEADY = 0.85
"""To the key frame: it can still be followed."""
_DRIFTED = 0.6
"""To the face when its landmarks were last fitted: less calls for a new fit."""
_NEAR = 0.75
"""To the last frame: no need to ask the detector."""
_ROUGH = 0.55
"""To the last frame: close enough for the detector to look there first."""
_SAME = 0.65
"""To the last frame: still the same face."""
_SAME_AS_RECALLED = 0.5
"""To the face of `_RECALL` ago, which a gradual cover-up cannot pass frame by frame."""
_SAME_IF_COLOURS_ARE = 0.3
"""To either, if the colours are as they were: a head may have turned that far."""

# Distance of colours, as the mean logarithm of their ratios.
_SAME_COLOURS, _OTHER_COLOURS = 0.22, 0.3


@dataclass(slots=True)
class _Fit:
    """One guess at where a track's face is in a new frame."""

    pose: Pose
    template: Template
    likeness: float


@dataclass(slots=True)
class _Recalled:
    """The face in an earlier frame."""

    time: float
    template: Template
    alignment: Pose | None = None
    """If landmarks have been fitted since, where its pose lies in the new one's coordinates."""


class Track:
    """Each frame takes two steps: `glance`, which is enough for a verdict, and then `follow`."""

    def __init__(self, number: int, found: Detection, frame: Frame, now: float) -> None:
        self.number, self.pose = number, found.pose
        self.confidence = found.confidence
        """The detector's, when it last looked."""
        self.sure = found.confidence >= SURE
        """Whether the detector was ever sure that this is a face."""
        self.strayed = False
        """Whether `pose` is a mere guess, until `follow` has found the face again."""
        self.changed = now
        """When it appeared, or last looked so unlike itself that earlier answers are void."""
        self.may_be_challenged = False
        """Whether `turn` and depth have to be kept up to date, which costs time."""
        self.depth = Depth()
        self.template = self._aligned = appearance(frame, found.pose)
        self._last = self._guess = _Fit(self.pose, self.template, 1.0)
        self._templates = deque([_Recalled(now, self.template)])
        self.turn = found.pose.turn
        """As in `Pose`, whose own landmarks only move along with the face."""
        self._turn_measured = now, self.template
        self._key = KeyFrame(frame, found.pose, self.template)
        self._surroundings: Template | None = surroundings(frame, found.pose)
        self._checked = self._confirmed = now

    def glance(self, detector: Detector, frame: Frame, now: float) -> None:
        """Move on by the pixels. The detector looks only if they have changed much."""
        fit = self._fit(frame, self._key.follow(frame, self.pose))
        if fit.likeness < _STEADY:
            sought = self._fit(frame, self._key.seek(frame, self.pose))
            fit = max(fit, sought, key=lambda each: each.likeness)
        while len(self._templates) > 1 and now - self._templates[1].time >= _RECALL:
            self._templates.popleft()
        self._guess, self.pose, self.template = fit, fit.pose, fit.template
        known = fit.likeness >= _NEAR or self._confirm(fit, detector, frame, now)
        same = known and self._is_same(fit, frame, None)
        self.strayed = not (same and now - self._confirmed <= _COAST)
        if self.strayed and known and self._has_turned(fit, frame):
            self.strayed, self.changed = now - self._confirmed > _COAST, now
            self._templates = deque([_Recalled(self._templates[-1].time, self._last.template)])

    def follow(self, detector: Detector, frame: Frame, now: float) -> "Track | Detection | None":
        """Return this track moved on, another face that is in its place, or None for no face."""
        fit = self._refine(self._guess, detector, frame, now)
        around = surroundings(frame, fit.pose) if now - self._templates[-1].time >= SLOW else None
        # New landmarks shift the template, which is no reason to doubt the same pixels.
        guess = self._guess
        if fit is not guess and fit.pose.agrees(guess.pose) and self._is_same(guess, frame, None):
            self._realign(guess.pose, fit.pose)
            self.depth.see(frame, guess.pose, now, often=self.may_be_challenged)
            self.depth.restart(frame, fit.pose, now)
        elif not self._is_same(fit, frame, around):
            return Detection(fit.pose, self.confidence) if self.confidence >= FAIR else None
        if now - self._confirmed > _COAST:
            return None
        self._last, self.pose, self.template = fit, fit.pose, fit.template
        self._surroundings, self.strayed = around, False
        self._templates.append(_Recalled(now, fit.template))
        if self.may_be_challenged:
            self._measure_turn(frame, now)
        self.depth.see(frame, fit.pose, now, often=self.may_be_challenged)
        return self

    def _refine(self, fit: _Fit, detector: Detector, frame: Frame, now: float) -> _Fit:
        """Ask the landmarks and the detector, but only as often as needed."""
        as_aligned = fit.template.likeness(self._aligned)
        # The detector would say the same again of a face that has hardly changed.
        settled = as_aligned >= _STEADY and self.confidence >= SURE
        if fit.likeness < _NEAR:
            missed = self._checked != now
        else:
            usual = _CONFIRM_SETTLED_EVERY if settled else _CONFIRM_EVERY
            due = now - self._checked >= (usual if self.sure else _CONFIRM_DOUBTFUL_EVERY)
            missed = due and not self._confirm(fit, detector, frame, now)
        # Landmarks fit something wherever they are put, so only the detector can say where to.
        elsewhere = self._search(detector, frame, now) if missed else None
        if elsewhere or (as_aligned < _DRIFTED and self.confidence >= FAIR):
            fit = self._fit(frame, place(detector, frame, elsewhere or fit.pose))
            self._aligned = fit.template
        if fit.template is self._aligned or fit.template.likeness(self._key.template) < _STEADY:
            self._key = KeyFrame(frame, fit.pose, fit.template)
        return fit

    def _confirm(self, fit: _Fit, detector: Detector, frame: Frame, now: float) -> bool:
        """Ask the detector whether there is a face just where the pixels say."""
        if fit.likeness < _ROUGH or (confidence := confidence_at(detector, frame, fit.pose)) < FAIR:
            return False
        self._note(confidence, now)
        return True

    def _search(self, detector: Detector, frame: Frame, now: float) -> Pose | None:
        """Ask the detector where, near its last place, the face has gone."""
        found = detect_near(detector, frame, self._last.pose, WIDE_SPAN)
        self._note(found.confidence if found else UNJUDGED, now)
        return found.pose if found and found.confidence >= FAIR else None

    def _note(self, confidence: float, now: float) -> None:
        self._checked, self.confidence = now, confidence
        if confidence >= FAIR:
            self._confirmed = now
        self.sure |= confidence >= SURE

    def _measure_turn(self, frame: Frame, now: float) -> None:
        time, template = self._turn_measured
        least = _UNMOVED if now - time >= _MEASURE_SLIGHT_TURN_EVERY else _UNTURNED
        if now - time >= _MEASURE_TURN_EVERY and self.template.likeness(template) < least:
            self.turn, self._turn_measured = align(frame, self.pose).turn, (now, self.template)

    def _realign(self, old: Pose, new: Pose) -> None:
        for recalled in self._templates:
            pose = _placed(recalled.alignment, old) if recalled.alignment else old
            recalled.alignment = pose.moved(1 / new.axis, -new.origin / new.axis)

    def _likeness_to_recalled(self, fit: _Fit, frame: Frame) -> float:
        recalled = self._templates[0]
        if recalled.alignment is None:
            return fit.template.likeness(recalled.template)
        return appearance(frame, _placed(recalled.alignment, fit.pose)).likeness(recalled.template)

    def _has_turned(self, fit: _Fit, frame: Frame) -> bool:
        """Whether the face has changed smoothly but far, and kept its colours."""
        return (
            fit.likeness >= _STEADY
            and fit.template.colour_distance(self._templates[0].template) < _SAME_COLOURS
            and self._likeness_to_recalled(fit, frame) >= _SAME_IF_COLOURS_ARE
        )

    def _is_same(self, fit: _Fit, frame: Frame, around: Template | None) -> bool:
        colours = fit.template.colour_distance(self._last.template)
        if colours > _OTHER_COLOURS:
            return False
        if fit.likeness >= _SAME and self._likeness_to_recalled(fit, frame) >= _SAME_AS_RECALLED:
            return True
        # Between a slow camera's frames a head turns too far for its detail, but not its colours.
        return (
            around is not None
            and self._surroundings is not None
            and fit.likeness >= _SAME_IF_COLOURS_ARE
            and max(colours, around.colour_distance(self._surroundings)) < _SAME_COLOURS
        )

    def _fit(self, frame: Frame, pose: Pose) -> _Fit:
        template = appearance(frame, pose)
        return _Fit(pose, template, template.likeness(self._last.template))


def _placed(relative: Pose, pose: Pose) -> Pose:
    return relative.moved(pose.axis, pose.origin)
