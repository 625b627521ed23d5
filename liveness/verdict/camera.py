"""All the rules of one camera: the policy, faults and outages, visits, hints and the challenge."""

import secrets
from dataclasses import replace

from liveness.client.protocol import Origin, Verdict
from liveness.verdict.challenge import ChallengeMode as ChallengeMode
from liveness.verdict.challenge import Challenges
from liveness.verdict.hints import CHALLENGE_HINTS, Hints, SteadyReason
from liveness.verdict.policy import Decision, Policy
from liveness.verdict.sighting import Sighting
from liveness.verdict.visits import FinishedVisit, Visits


class CameraDecision(Decision, frozen=True):
    """A decision, with the visit that it belongs to and what the visitor is told."""

    visit: str | None = None
    hint: str | None = None
    challenge: str | None = None

    def message(
        self, camera: str, run: str, seq: int, origin: Origin, calibrated: bool, clock_offset: float
    ) -> Verdict:
        verdict = super().message(camera, run, seq, origin, calibrated, clock_offset)
        return replace(verdict, visit=self.visit, hint=self.hint, challenge=self.challenge)


class CameraRules:
    """Keep it across restarts and reloads of its camera, so that evidence and visits last."""

    def __init__(self, challenge: ChallengeMode = "uncertain", *, repeatable: bool = False) -> None:
        """`repeatable` makes the same frames give the same visit ids and challenges."""
        self.challenge = challenge
        """When visitors are challenged. A reload may set it."""
        self._policy = Policy()
        self._challenges = Challenges(repeatable)
        self._hints, self._reason = Hints(), SteadyReason()
        self._visits = Visits("" if repeatable else f"{secrets.token_hex(6)}-")
        self._behind = False
        """Frames come, but are judged too slowly: not the camera's fault."""
        self._last: Decision | None = None
        """On the last frame, with what a challenge or a refusal made of it."""

    def step(
        self,
        sighting: Sighting | None,
        now: float,
        *,
        down: str | None = None,
        fault: str | None = None,
        calibrating: bool = False,
    ) -> CameraDecision:
        """Judge a new frame or, given None, say what still holds of the last one.

        `down` is the reason why the camera gives no frames, and `fault` the reason why none of
        its frames can be trusted.
        """
        decision = self._policy.step(sighting, now)
        refusal = "calibrating" if calibrating else fault
        if sighting:
            self._behind = decision.reason == "stale"
            may_ask = self._hints.may_change(now) and not refusal
            decision = self._challenges.judge(decision, sighting, self.challenge, now, may_ask)
            self._last = decision
        elif self._last and self._last.captured == decision.captured:
            decision = self._last
        if down:
            decision = Decision("camera_down", down, now)
        elif decision.state == "camera_down" and self._behind:
            decision = Decision("undecided", "stale", now)
        elif refusal and decision.state != "camera_down":
            faces = tuple(replace(f, state="undecided", reason=refusal) for f in decision.faces)
            self._last = decision = Decision("undecided", refusal, decision.captured, faces)
        if calibrating:
            self._visits.end()
        else:
            self._visits.note(decision, sighting, now)
        asked = self._challenges.asked if decision.faces and not refusal else None
        if asked:
            self._hints.show(CHALLENGE_HINTS[asked], now)
        else:
            self._hints.note(decision, now)
        return CameraDecision(
            decision.state, self._reason.of(decision), decision.captured, decision.faces,
            self._visits.current, self._hints.current, asked,
        )  # fmt: skip

    def note_idle(self) -> None:
        """Note that the worker is waiting for frames, so a silence is the camera's."""
        self._behind = False

    def note_behind(self) -> None:
        """Note that the worker has frames but no time for them, so a silence is `stale`."""
        self._behind = True

    def end_visit(self) -> None:
        """End the visit in progress, as when the daemon stops or a recording ends."""
        self._visits.end()

    def finished_visits(self) -> list[FinishedVisit]:
        """Return the visits that have ended since the last call."""
        finished, self._visits.finished = self._visits.finished, []
        return finished
