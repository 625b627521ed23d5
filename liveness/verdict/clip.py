"""The one outcome of a whole video."""

from collections.abc import Sequence

from liveness.client.protocol import Outcome, Visit

_RANK: dict[Outcome, int] = {"attack": 0, "undecided": 1, "live": 2}


def judge_clip(visits: Sequence[Visit], any_spoof: bool) -> tuple[Outcome, str]:
    """Return the worst visit's outcome and reason. `any_spoof` is of every face in every frame.

    A visit is `live` if one moment of it was. That is too little for a clip, where a person in one
    part must not vouch for the photo that they show in another.
    """
    if not visits:
        return "undecided", "no_face"
    worst = min(visits, key=lambda visit: _RANK[visit.outcome])
    if worst.outcome == "live" and any_spoof:
        return "undecided", "low_score"
    return worst.outcome, worst.reason
