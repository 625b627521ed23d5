"""The faces before one camera: following those that are known, and scanning for new ones."""

import itertools
import math

from liveness.detection.detectors import FAINT, FAIR, Detection, Detector
from liveness.detection.frame import Frame
from liveness.detection.pose import Pose
from liveness.detection.search import Scanner, examine, settle
from liveness.detection.track import SLOW, Track

MAX_FACES = 10

# Seconds.
_SCAN_EVERY = 0.5 - 1e-6
_SCAN_EMPTY_EVERY = 0.2 - 1e-6
_SCAN_AFTER_LOSS_EVERY = 0.1 - 1e-6
_SCAN_AFTER_NEWCOMER = 0.18
"""A new track needs a scan before it turns live, which is 0.2 s away at the least."""
_SCAN_WHOLE_EVERY = 4.0


class Tracker:
    def __init__(self, detector: Detector, first_track: int = 1) -> None:
        self._detector = detector
        self._numbers = itertools.count(first_track)
        self.reset()

    def reset(self) -> None:
        """Forget every face, but not the numbers that were used."""
        self._scanner = Scanner(self._detector)
        self._tracks: list[Track] = []
        self._size = (0, 0)
        self._put_off: tuple[Frame, float, float] | None = None
        """The last frame, its time, and the interval before it."""
        self._last_seen = self._scanned_whole = self._scan_due = -math.inf
        self.scanned = -math.inf
        self.crowded = False

    def update(self, frame: Frame, now: float) -> list[Track]:
        """Return the `tracks` in the next frame."""
        if self._size != (frame.width, frame.height):
            self.reset()
            self._size = (frame.width, frame.height)
        self.catch_up()
        for track in self._tracks:
            track.glance(self._detector, frame, now)
        interval, self._last_seen = now - self._last_seen, now
        if interval < SLOW:
            self._put_off = frame, now, interval
        else:
            self._follow(frame, now)
            if now >= self._scan_due:
                self._scan(frame, now)
        return self.tracks

    @property
    def tracks(self) -> list[Track]:
        """Largest first. After `catch_up`, none has strayed."""
        return sorted(self._tracks, key=lambda track: -track.pose.size)

    def catch_up(self) -> None:
        """Do the slow work on the last frame, which was put off so as not to delay its verdict.

        Scans begin a frame early for it. The next `update` calls this if nobody else has.
        """
        if not self._put_off:
            return
        (frame, now, interval), self._put_off = self._put_off, None
        known = set(self._tracks)
        self._follow(frame, now)
        if now + interval >= self._scan_due:
            self._scan(frame, now)
            if not known.issuperset(self._tracks):
                self._scan_due = now + _SCAN_AFTER_NEWCOMER

    def _follow(self, frame: Frame, now: float) -> None:
        before, self._tracks = self._tracks, []
        for track in before:
            moved = track.follow(self._detector, frame, now)
            if moved and not self._is_tracked(moved.pose):
                if isinstance(moved, Detection):
                    moved = Track(next(self._numbers), moved, frame, now)
                    self._scan_due = min(self._scan_due, now + _SCAN_AFTER_NEWCOMER)
                self._tracks.append(moved)
        if len(self._tracks) < len(before):
            self._scanned_whole = -math.inf  # the lost face may be in a part that stands still
            self._scan_due = min(self._scan_due, self.scanned + _SCAN_AFTER_LOSS_EVERY)

    def _scan(self, frame: Frame, now: float) -> None:
        overdue = _SCAN_WHOLE_EVERY if self._tracks else 15 * _SCAN_WHOLE_EVERY
        whole = self.crowded or now - self._scanned_whole >= overdue
        self.scanned, self.crowded = now, False
        if whole:
            self._scanned_whole = now
        if found := self._scanner.scan(frame, whole):
            self._admit(found, frame, now)
        self._scan_due = now + (_SCAN_EVERY if self._tracks else _SCAN_EMPTY_EVERY)

    def _admit(self, found: list[Detection], frame: Frame, now: float) -> None:
        """Start tracks. A doubtful face counts only alone, or wallpaper would shut the door."""
        for each in found[: 3 * MAX_FACES]:
            if self._is_tracked(each.pose):
                continue
            each = examine(self._detector, frame, each, keen=each is found[0] and not self._tracks)
            if each.confidence >= FAINT and not self._is_tracked(each.pose):
                each = settle(self._detector, frame, each)
                if each.confidence >= FAIR and not self._is_tracked(each.pose):
                    self._tracks.append(Track(next(self._numbers), each, frame, now))
        best = sorted(self._tracks, key=lambda track: track.confidence)[-1:]
        self._tracks = [track for track in self._tracks if track.sure] or best
        if len(self._tracks) > MAX_FACES:
            self._tracks.sort(key=lambda track: -track.pose.size)
            del self._tracks[MAX_FACES:]
            self.crowded = True

    def _is_tracked(self, pose: Pose) -> bool:
        return any(pose.same_place(track.pose) for track in self._tracks)
