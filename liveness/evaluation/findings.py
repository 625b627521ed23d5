"""An evaluation in plain words: what was tried, who gets in, what gets through, what to do next."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np

from liveness.evaluation.intervals import Rate
from liveness.evaluation.opening import Opening, Point, counted, share, some
from liveness.evaluation.recordings import ATTEMPT_SECONDS, SHORTEST_ATTEMPT
from liveness.evaluation.scores import NO_FACE, Scores
from liveness.evaluation.summary import Errors, Group, Summary
from liveness.evaluation.videos import VideoErrors
from liveness.training.takes import Take
from liveness.verdict.reasons import explain

_SWAPPED_BELOW = 0.35
"""An AUC. A model that knows nothing gets 0.5."""
_MANY_KEPT_OUT = 0.1
_MANY_FACELESS = 0.2


def findings(scores: Scores, summary: Summary) -> Opening:
    """Speak of attempts where there are any, as they are what a door decides; else of frames."""
    words = _Words(scores, summary)
    points = [
        Point("Tried", words.tried()),
        Point("Left out", words.left_out()),
        Point("Who gets in", words.people()),
        Point("What gets through", words.attacks()),
        Point("By video", _by_video(summary.videos)),
        Point("Next", words.next_step()),
    ]
    return Opening(words.conclusion(), [point for point in points if point.text], words.tone())


class _Words:
    def __init__(self, scores: Scores, summary: Summary) -> None:
        self._scores, self._summary = scores, summary
        self._replayed = scores.attempts is not None and len(scores.attempts.take) > 0
        self._unit = "attempt" if self._replayed else "frame"
        overall = self._errors(summary.overall)
        self._live, self._attacks = overall.live_rejected, overall.attacks_accepted
        self._leaks = bool(self._attacks and self._attacks.wrong)
        self._shuts_out = bool(self._live and self._live.value > _MANY_KEPT_OUT)
        self._swapped = summary.auc is not None and summary.auc < _SWAPPED_BELOW

    def tone(self) -> Literal["good", "mixed", "bad", "plain"]:
        if not (self._replayed and self._live and self._attacks):
            return "plain"
        return "bad" if self._leaks else "mixed" if self._shuts_out else "good"

    def conclusion(self) -> str:
        live, attacks, unit = self._live, self._attacks, self._unit
        parts = [
            *([f"{_passed(live):,} of {counted(live.count, f'live {unit}')}"] if live else []),
            *(
                [f"{attacks.wrong:,} of {counted(attacks.count, f'attack {unit}')}"]
                if attacks
                else []
            ),
        ]
        if self._replayed:
            return f"The door would open for {' and for '.join(parts)}."
        return f"The model accepts {' and '.join(parts)}."

    def tried(self) -> str:
        scores = self._scores
        takes = [scores.takes[index] for index in np.unique(scores.take)]
        kinds = Counter(take.kind for take in sorted(takes, key=lambda t: (not t.live, t.kind)))
        cameras = counted(len({take.camera for take in takes}), "camera")
        text = (
            f"{counted(len(takes), 'take')} from {cameras}"
            f" ({', '.join(f'{count:,} {kind}' for kind, count in kinds.items())})."
            f" {counted(len(scores.take), 'frame')} scored one by one"
        )
        if faceless := int(np.sum(scores.score == NO_FACE)):
            text += f", {faceless:,} of them with no face found"
        if scores.attempts and self._replayed:
            attempts = counted(len(scores.attempts.take), "attempt")
            text += f"; {attempts} of up to {ATTEMPT_SECONDS:g} s judged as at a door"
        return f"{text}."

    def left_out(self) -> str:
        if not (short := self._summary.short_takes):
            return ""
        return (
            f"{counted(len(short), 'take')} under {SHORTEST_ATTEMPT:g} s, too short for an attempt"
            f" and counted among the frames only: {some(short)}."
            " If a folder of frames lasts longer than that, give its rate with --fps."
        )

    def people(self) -> str:
        if not (live := self._live):
            return f"Unknown: there is no live {self._unit}."
        text = f"{share(_passed(live), live.count, f'live {self._unit}')}."
        for groups in (self._summary.people, self._summary.cameras):
            rates = [(r, g.name) for g in groups if (r := self._errors(g).live_rejected)]
            if live.wrong and len(rates) > 1:
                worst, name = max(rates, key=lambda pair: (pair[0].value, pair[0].count))
                text += f" {name} fares worst, with {_passed(worst):,} of {worst.count:,}."
                break
        if reasons := self._reasons():
            reason, count = reasons.most_common(1)[0]
            text += f" The commonest reason, in {count:,} of {live.wrong:,} refusals,"
            text += f" is `{reason}`: {explain(reason)}"
        return text

    def attacks(self) -> str:
        if not (attacks := self._attacks):
            return f"Unknown: there is no attack {self._unit}."
        rates = [
            (g.name, r) for g in self._summary.kinds if (r := self._errors(g).attacks_accepted)
        ]
        rates.sort(key=lambda pair: -pair[1].value)
        kinds = ", ".join(f"{name} {rate.wrong:,} of {rate.count:,}" for name, rate in rates)
        text = f"{share(attacks.wrong, attacks.count, f'attack {self._unit}')}: {kinds}."
        if self._leaks and self._replayed:
            text += f" The door opens in {some([take.path for take in self._leaking()])}."
        return (
            f"{text} With {counted(attacks.takes, 'take')} of attacks, the true share may be as"
            f" high as {attacks.high:.0%}."
        )

    def next_step(self) -> str:
        if self._swapped:
            return "Check the folders' labels: attacks score higher than live faces, as if swapped."
        if self._summary.no_face > _MANY_FACELESS:
            return (
                f"Check the recordings: no face is found in {self._summary.no_face:.0%} of the"
                " frames. Faces must be upright, large enough and in view throughout."
            )
        if self._scores.attempts is None:
            return (
                "These figures compare methods. To learn what a door would do, make a model with"
                " `liveness train`, and evaluate it on other recordings with --model."
            )
        if not (self._live and self._attacks and self._replayed):
            return (
                f"Record live people and attacks, in takes of {ATTEMPT_SECONDS:g} s or more."
                " It takes both to tell how well the door works."
            )
        again = "with `liveness calibrate`, then evaluate the result on new takes with --model."
        if self._leaks:
            return f"Do not rely on this model alone yet. Add the attacks that got through {again}"
        if self._shuts_out:
            return f"Remove that reason if you can, or add takes of those who are kept out {again}"
        return (
            "These takes call for no change, provided the model was not trained or calibrated on"
            " them. Try other people, light and attacks as well."
        )

    def _errors(self, group: Group) -> Errors:
        return group.attempts if self._replayed else group.frames

    def _reasons(self) -> Counter[str]:
        """Count why live attempts were refused."""
        attempts, takes = self._scores.attempts, self._scores.takes
        if attempts is None:
            return Counter()
        rows = zip(attempts.take, attempts.reasons, strict=False)
        return Counter(reason for take, reason in rows if reason and takes[take].live)

    def _leaking(self) -> Sequence[Take]:
        attempts, takes = self._scores.attempts, self._scores.takes
        assert attempts
        opened = Counter(attempts.take[attempts.accepted].tolist()).most_common()
        return [takes[index] for index, _ in opened if not takes[index].live]


def _passed(rejected: Rate) -> int:
    return rejected.count - rejected.wrong


def _by_video(videos: VideoErrors | None) -> str:
    if videos is None:
        return ""
    splits = f", each the mean of {len(videos.splits)} splits" if len(videos.splits) > 1 else ""
    return (
        f"APCER {videos.apcer:.1%}, BPCER {videos.bpcer:.1%} and ACER {videos.acer:.1%}{splits}."
        " These are the figures to compare with published ones."
    )
