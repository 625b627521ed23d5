"""Following faces from frame to frame, with scans for new ones in between.

A track keeps its number only while its face looks as it just did. Anything else in its place, such
as a photo sliding over it, is a new track that has to earn `live` for itself.
"""

import itertools
import math
from collections import deque
from dataclasses import dataclass, field

from liveness.faces.appearance import KeyFrame, Stillness, appearance, surroundings
from liveness.faces.detectors import FAINT, FAIR, SURE, Detection, Detector
from liveness.faces.frame import Frame
from liveness.faces.landmarks import align
from liveness.faces.pose import Pose
from liveness.faces.search import CLOSE_SPAN, WIDE_SPAN, Scanner, examine, look_again, settle
from liveness.kernels._looks import Thumbnail

MAX_FACES = 10

# Seconds.
_SCAN_EVERY = 0.5 - 1e-6
_SCAN_EMPTY_EVERY = 0.2 - 1e-6
_SCAN_URGENT_EVERY = 0.1 - 1e-6
_SCAN_WHOLE_EVERY = 4.0
_CONFIRM_EVERY, _CONFIRM_SETTLED_EVERY = 0.4, 0.9
_COAST = 1.0
"""How long a face is followed on its looks alone, as when it turns away."""
_RECALL = 0.25
_SLOW = 0.12

# Likeness, from -1 to 1.
_STEADY = 0.85
"""To the key frame: it can still be followed."""
_DRIFTED = 0.65
"""To the face when its landmarks were last fitted: less calls for a new fit."""
_NEAR = 0.75
"""To the last frame: no need to ask the detector."""
_ROUGH = 0.55
"""To the last frame: close enough for landmarks to be fitted before the detector is asked."""
_SAME = 0.65
"""To the last frame: still the same face."""
_SAME_AS_RECALLED = 0.5
"""To the face of `_RECALL` ago, which a gradual cover-up cannot pass frame by frame."""
_SAME_IF_COLOURS_ARE = 0.3

# Distance of colours, as the mean logarithm of their ratios.
_SAME_COLOURS, _OTHER_COLOURS = 0.22, 0.3


@dataclass(slots=True)
class Track:
    number: int
    pose: Pose
    confidence: float
    """The detector's, when it last looked."""
    checked: float
    confirmed: float
    looks: deque[tuple[float, Thumbnail]]
    key: KeyFrame
    aligned: Thumbnail
    """The face when its landmarks were last fitted."""
    head: Thumbnail | None
    """The last frame's wider view, which is kept only at a slow camera."""
    sure: bool
    """Whether the detector was ever sure that this is a face."""
    stillness: Stillness = field(default_factory=Stillness)

    @property
    def look(self) -> Thumbnail:
        return self.looks[-1][1]


@dataclass(frozen=True, slots=True)
class _Fit:
    """One guess at where a track's face is in a new frame."""

    pose: Pose
    look: Thumbnail
    likeness: float

    @classmethod
    def at(cls, pose: Pose, track: Track, frame: Frame) -> "_Fit":
        look = appearance(frame, pose)
        return cls(pose, look, look.likeness(track.look))

    @classmethod
    def near(cls, rough: Pose, track: Track, frame: Frame) -> "_Fit":
        return cls.at(align(frame, rough), track, frame)


def _is_same(fit: _Fit, head: Thumbnail | None, track: Track) -> bool:
    """Between a slow camera's frames a head turns too far for its detail to tell, but not colours."""
    if fit.look.colour_distance(track.look) > _OTHER_COLOURS:
        return False
    if fit.likeness >= _SAME and fit.look.likeness(track.looks[0][1]) >= _SAME_AS_RECALLED:
        return True
    return (
        fit.likeness >= _SAME_IF_COLOURS_ARE
        and head is not None
        and track.head is not None
        and max(head.colour_distance(track.head), fit.look.colour_distance(track.look))
        < _SAME_COLOURS
    )


class Tracker:
    """The faces before one camera."""

    def __init__(self, detector: Detector, first_track: int = 1) -> None:
        self._detector = detector
        self._numbers = itertools.count(first_track)
        self.reset()

    def reset(self) -> None:
        """Forget every face, but not the numbers that were used."""
        self._scanner = Scanner(self._detector)
        self._tracks: list[Track] = []
        self._size = (0, 0)
        self._urgent = False
        self._scanned_whole = -math.inf
        self.scanned = -math.inf
        self.crowded = False

    def update(self, frame: Frame, now: float) -> list[Track]:
        """Return the faces in the next frame, largest first."""
        if self._size != (frame.width, frame.height):
            self.reset()
            self._size = (frame.width, frame.height)
        numbers = [track.number for track in self._tracks]
        followed = [self._follow(track, frame, now) for track in self._tracks]
        self._tracks = []
        for track in followed:
            if track and not self._is_tracked(track.pose):
                self._tracks.append(track)
        if len(self._tracks) < len(numbers):
            self._scanned_whole = -math.inf  # the lost face may be in a part that stands still
        self._urgent |= numbers != [track.number for track in self._tracks]
        pause = _SCAN_EVERY if self._tracks else _SCAN_EMPTY_EVERY
        if now - self.scanned >= (_SCAN_URGENT_EVERY if self._urgent else pause):
            self._scan(frame, now)
        return sorted(self._tracks, key=lambda track: -track.pose.size)

    def _follow(self, track: Track, frame: Frame, now: float) -> Track | None:
        fit = _Fit.at(track.key.follow(frame, track.pose), track, frame)
        if fit.likeness < _STEADY:
            sought = _Fit.at(track.key.seek(frame, track.pose), track, frame)
            fit = max(fit, sought, key=lambda each: each.likeness)
        as_aligned = fit.look.likeness(track.aligned)
        # The detector would say the same again of a face that has hardly changed.
        settled = as_aligned >= _STEADY and track.confidence >= SURE
        pause = _CONFIRM_SETTLED_EVERY if settled else _CONFIRM_EVERY
        if now - track.checked >= pause or fit.likeness < _NEAR:
            fit = self._confirm(fit, track, frame, now)
            track.aligned = fit.look
        elif as_aligned < _DRIFTED:
            fit = _Fit.near(fit.pose, track, frame)
            track.aligned = fit.look
        if fit.look is track.aligned or fit.look.likeness(track.key.look) < _STEADY:
            track.key = KeyFrame(frame, fit.pose, fit.look)
        while len(track.looks) > 1 and now - track.looks[1][0] >= _RECALL:
            track.looks.popleft()
        slow = now - track.looks[-1][0] >= _SLOW
        head = surroundings(frame, fit.pose) if slow else None
        if not _is_same(fit, head, track):
            if track.confidence < FAIR:
                return None
            return self._begin(Detection(fit.pose, track.confidence), frame, now)
        if now - track.confirmed > _COAST:
            return None
        track.pose, track.head = fit.pose, head
        track.looks.append((now, fit.look))
        return track

    def _confirm(self, fit: _Fit, track: Track, frame: Frame, now: float) -> _Fit:
        """Ask the detector whether this is still a face, and if not, where it went."""
        found = None
        if fit.likeness >= _ROUGH:
            fit = _Fit.near(fit.pose, track, frame)
            found = look_again(self._detector, frame, fit.pose, CLOSE_SPAN)
        # Landmarks fit something wherever they are put, so only the detector can say where to.
        if not (found and found.confidence >= FAIR and found.pose.agrees(fit.pose)):
            found = look_again(self._detector, frame, track.pose, WIDE_SPAN)
            if found and found.confidence >= FAIR:
                fit = _Fit.near(align(frame, found.pose), track, frame)
        track.checked = now
        track.confidence = found.confidence if found else -math.inf
        if track.confidence >= FAIR:
            track.confirmed = now
        track.sure |= track.confidence >= SURE
        return fit

    def _scan(self, frame: Frame, now: float) -> None:
        overdue = _SCAN_WHOLE_EVERY if self._tracks else 15 * _SCAN_WHOLE_EVERY
        whole = self.crowded or now - self._scanned_whole >= overdue
        found = self._scanner.scan(frame, whole)
        self.scanned, self._urgent, self.crowded = now, False, False
        if whole:
            self._scanned_whole = now
        if found:
            self._admit(found, frame, now)

    def _admit(self, found: list[Detection], frame: Frame, now: float) -> None:
        """Start tracks. A doubtful face counts only alone, or wallpaper would shut the door."""
        for each in found[: 3 * MAX_FACES]:
            if self._is_tracked(each.pose):
                continue
            each = examine(self._detector, frame, each, keen=each is found[0] and not self._tracks)
            if each.confidence >= FAINT and not self._is_tracked(each.pose):
                each = settle(self._detector, frame, each)
                if each.confidence >= FAIR and not self._is_tracked(each.pose):
                    self._tracks.append(self._begin(each, frame, now))
        best = sorted(self._tracks, key=lambda track: track.confidence)[-1:]
        self._tracks = [track for track in self._tracks if track.sure] or best
        if len(self._tracks) > MAX_FACES:
            self._tracks.sort(key=lambda track: -track.pose.size)
            del self._tracks[MAX_FACES:]
            self.crowded = True

    def _begin(self, found: Detection, frame: Frame, now: float) -> Track:
        look = appearance(frame, found.pose)
        number, looks = next(self._numbers), deque([(now, look)])
        return Track(
            number,
            found.pose,
            found.confidence,
            now,
            now,
            looks,
            KeyFrame(frame, found.pose, look),
            look,
            surroundings(frame, found.pose),
            found.confidence >= SURE,
        )

    def _is_tracked(self, pose: Pose) -> bool:
        return any(pose.same_place(track.pose) for track in self._tracks)
