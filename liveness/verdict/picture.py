"""The verdict on one picture with no others before it."""

from liveness.client.protocol import FaceVerdict
from liveness.verdict.policy import Decision, judge_alone
from liveness.verdict.sighting import Sighting

CAVEAT = (
    "One picture is weaker evidence than video: it shows no movement and no depth, and anyone can"
    " send a stored picture. Do not open a door on it."
)


def judge_picture(sighting: Sighting) -> Decision:
    """Judge each face alone. As in video, a live face lends no verdict to another beside it."""
    bounds = sighting.threshold, sighting.live_bound
    faces = tuple(
        FaceVerdict(face.track, face.box, *judge_alone(face, *bounds), face.score, *bounds)
        for face in sighting.faces
    )
    if not faces:
        return Decision("no_face", "no_face", sighting.captured)
    if sighting.crowded or (len(faces) > 1 and any(face.state != "live" for face in faces)):
        return Decision("undecided", "other_face", sighting.captured, faces)
    return Decision(faces[0].state, faces[0].reason, sighting.captured, faces)
