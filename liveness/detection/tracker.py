"""The faces before one camera: following those that are known, and scanning for new ones."""

import itertools
import math
from dataclasses import replace

from liveness.detection.detectors import FAINT, FAIR, SURE, Detection, Detector
from liveness.detection.frame import Frame
from liveness.detection.pose import BOX_SIDE, Pose
from liveness.detection.search import Scanner, examine, settle
from liveness.detection.track import SLOW, Track
from liveness.detection.view import View

MAX_FACES = 10

# Seconds.
_SCAN_EVERY = 0.5 - 1e-6
_SCAN_EMPTY_EVERY = 0.2 - 1e-6
_SCAN_AFTER_LOSS_EVERY = 0.1 - 1e-6
_SCAN_AFTER_NEWCOMER = 0.18
"""A new track needs a scan before it turns live, which is 0.2 s away at the least."""
_SCAN_WHOLE_EVERY = 4.0


class Tracker:
    """Numbers the tracks. Faces outside the view's region count only while one is inside it."""

    def __init__(self, detector: Detector, view: View | None = None) -> None:
        self._detector, self._view = detector, view or View()
        self._numbers = itertools.count(1)
        self.reset()

    def reset(self) -> None:
        """Forget every face, but not the numbers that were used."""
        self._coarse, self._fine = (Scanner(self._detector, fine) for fine in (False, True))
        self._tracks: list[Track] = []
        self._size = (0, 0)
        self._put_off: tuple[Frame, float, float] | None = None
        """The last frame, its time, and the interval before it."""
        self._last_seen = self._last_scan = self._scanned_whole = self._scan_due = -math.inf
        self.scanned = -math.inf
        """When the whole picture was last searched for small faces too."""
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
                self._scan(frame, now, both=True)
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
            self._scan(frame, now, both=False)
            if not known.issuperset(self._tracks):
                self._scan_due = now + _SCAN_AFTER_NEWCOMER

    def _follow(self, frame: Frame, now: float) -> None:
        before, self._tracks = self._tracks, []
        for track in before:
            moved = track.follow(self._detector, frame, now)
            if moved and self._is_new(moved.pose):
                if isinstance(moved, Detection):
                    moved = Track(next(self._numbers), moved, frame, now)
                    self._scan_due = min(self._scan_due, now + _SCAN_AFTER_NEWCOMER)
                self._tracks.append(moved)
        if not any(self._view.holds(track.pose) for track in self._tracks):
            self._tracks = []
        if len(self._tracks) < len(before):
            self._scanned_whole = -math.inf  # the lost face may be in a part that stands still
            self._scan_due = min(self._scan_due, self._last_scan + _SCAN_AFTER_LOSS_EVERY)

    def _scan(self, frame: Frame, now: float, both: bool) -> None:
        """Look for a first face in the region and, if there is one, for all others anywhere."""
        occupied = bool(self._tracks)
        overdue = _SCAN_WHOLE_EVERY if occupied else 15 * _SCAN_WHOLE_EVERY
        whole = self.crowded or now - self._scanned_whole >= overdue
        self._last_scan, self.crowded = now, False
        if whole:
            self._scanned_whole = now
        if not occupied:
            found = self._coarse.scan(self._view.region_of(frame), whole)
            corner = self._view.corner
            self._admit([replace(f, pose=f.pose.moved(1, corner)) for f in found], frame, now)
        if occupied or (both and self._tracks):
            # After a pause, what has changed since the last fine scan says too little.
            found = self._fine.scan(frame, whole or self.scanned < now - _SCAN_WHOLE_EVERY)
            self._admit(found, frame, now)
            self.scanned = now
        self._scan_due = now + (_SCAN_EVERY if self._tracks else _SCAN_EMPTY_EVERY)

    def _admit(self, found: list[Detection], frame: Frame, now: float) -> None:
        """Start tracks, for doubtful faces too: the network tells those from wallpaper."""
        for each in found[: 3 * MAX_FACES]:
            if not self._is_new(each.pose):
                continue
            each = examine(self._detector, frame, each, keen=each is found[0] and not self._tracks)
            if each.confidence >= FAINT and self._is_new(each.pose):
                each = settle(self._detector, frame, each)
                least = SURE if self._is_within_a_face(each.pose) else FAIR
                if each.confidence >= least and self._is_new(each.pose):
                    self._tracks.append(Track(next(self._numbers), each, frame, now))
        if len(self._tracks) > MAX_FACES:
            self._tracks.sort(key=lambda track: -track.pose.size)
            del self._tracks[MAX_FACES:]
            self.crowded = True

    def _is_new(self, pose: Pose) -> bool:
        tracked = any(pose.same_place(track.pose) for track in self._tracks)
        return not tracked and not self._view.ignores(pose)

    def _is_within_a_face(self, pose: Pose) -> bool:
        """There an eye or a nose can pass for a doubtful face."""
        return any(
            abs(pose.centre - track.pose.centre) < BOX_SIDE / 2 * track.pose.size
            for track in self._tracks
            if track.pose.size > pose.size
        )
