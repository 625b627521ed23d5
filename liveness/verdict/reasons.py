"""Every state and reason code, in plain words."""

STATES = {
    "live": "Live",
    "spoof": "Spoof",
    "undecided": "Undecided",
    "no_face": "No face",
    "camera_down": "Camera down",
}

REASONS = {
    # The score
    "passed": "The face looks like a live person's, frame after frame.",
    "low_score": "The face looks like a photo or a screen.",
    "uncertain": "The score is between the bounds: neither clearly live nor clearly a picture.",
    # The evidence over time
    "no_face": "Nobody is facing the camera.",
    "collecting": "The face passes so far. A few more frames are needed.",
    "scanning": "The rest of the picture is being searched for other faces.",
    "confirming": "The network has not confirmed this face yet.",
    "network_missing": "The network is missing or damaged. Run `liveness models fetch`.",
    "motionless": "The face is still, or moves as a flat picture does. Turn your head a little.",
    "recent_spoof": "A face scored low just now, so this one has to pass for longer.",
    "other_face": "A second face in view is not live, or there are too many faces.",
    "stale": "Frames arrive, or are judged, too late to be trusted.",
    # The challenge
    "challenge": "The visitor has to turn their head as asked.",
    "challenge_failed": "The head did not turn as asked, or the face was lost on the way.",
    # The picture
    "too_small": "The face is too small. Come closer.",
    "too_close": "Too little around the face is in the picture. Step back.",
    "too_dark": "The face is too dark. It needs more light.",
    "too_bright": "The face is blown out by too much light.",
    "blurred": "The face is blurred. Hold still, or check the focus.",
    "turned_away": "The face is turned away. Look at the camera.",
    "moving": "The face has jumped or gone, and is being looked for.",
    "monochrome": "The picture has no colour, as in night infrared. The face needs white light.",
    # Calibration
    "calibrating": "The camera is being calibrated. Nobody is live until that ends.",
    "calibration_unreadable": "The calibration file cannot be read. Roll it back, or calibrate.",
    "calibration_mismatch": "The calibration was made with other camera settings. Calibrate again.",
    # The camera
    "starting": "The daemon is waiting for the camera's first frame.",
    "no_frames": "The camera has stopped sending frames.",
    "frozen": "The camera repeats one frame. The daemon is reopening it.",
    "restarting": "The camera's worker has failed, and the daemon is starting another.",
    "ended": "The recording has played to its end.",
    "unplugged": "The camera is not there. Check its cable.",
    "busy": "Another program is using the camera.",
    "unreachable": "The stream cannot be opened. Check its address, password and network.",
    "login_refused": "The camera refuses the user name or password.",
    "untrusted_certificate": "The camera's certificate is not trusted. The daemon's log says how.",
    "disconnected": "The connection to the camera broke. The daemon is trying again.",
    "unusable": "The camera gives no picture that can be used. The daemon's log says why.",
    "stopped": "The daemon has been stopped.",
    # Given by a client, in place of the daemon's
    "no_daemon": "No verdicts arrive. Is the daemon running?",
    "connecting": "The client has only just connected.",
    "expired": "The last verdict has expired, and no newer one has arrived.",
    "untimed": "The client cannot tell yet how old the verdict is.",
    "out_of_order": "The verdict is older than one that came before it.",
    "malformed": "The last message could not be read.",
    "not_a_camera": "The verdict is on a recording or a simulation, which opens no door.",
    "timeout": "Nobody was live before the wait ran out.",
    "closed": "The client has been closed.",
    "bridge_stopped": "The MQTT bridge has been stopped.",
}

TRANSIENT = frozenset({"moving", "collecting", "scanning", "confirming", "stale"})
"""Reasons that come between others, and say little of why a visitor is kept waiting."""


def explain(reason: str) -> str:
    """Return a sentence for a reason code. A code from a later release is spelt out as it is."""
    return REASONS.get(reason) or f"{reason.replace('_', ' ').capitalize()}."
