"""The audit trail: what counts as an attempt, and its bound."""

import json

from liveness.client.protocol import FaceVerdict, Verdict
from liveness.service.audit import Audit


def play(audit, *acts):
    """Each act is seconds, a state, and the face's track or None."""
    now = 0.0
    for seconds, state, track in acts:
        faces = (FaceVerdict(track, (0, 0, 9, 9), state, "why", 0.25, 0, 1),) if track else ()
        for _ in range(round(seconds * 10)):
            now += 0.1
            audit.note(
                Verdict('a"\\b', "r", 1, now, now, state, "why", "camera", False, faces), now
            )
    audit.close()


def test_one_line_for_each_attempt(tmp_path):
    play(
        Audit(tmp_path / "audit", 10_000),
        *[(1, "undecided", 1), (2, "live", 1), (0.2, "undecided", 1), (1, "live", 1)],
        *[(2, "no_face", None), (1, "spoof", 2), (0.3, "no_face", None), (1, "spoof", 3)],
        *[(2, "no_face", None), (1, "undecided", 4), (2, "camera_down", None)],
    )
    entries = [json.loads(line) for line in (tmp_path / "audit").read_text().splitlines()]
    assert [entry["outcome"] for entry in entries] == ["live", "spoof", "undecided"]
    assert entries[0]["time"] == "1970-01-01T00:00:01.100+00:00"
    assert (entries[0]["camera"], entries[0]["score"]) == ('a"\\b', 0.25)


def test_the_trail_is_bounded_and_keeps_the_newest(tmp_path):
    play(Audit(tmp_path / "audit", 4000), *[(0.1, "live", n) for n in range(1, 601)])
    assert 2000 < sum(file.stat().st_size for file in tmp_path.iterdir()) <= 4000
    assert "T00:01:00" in (tmp_path / "audit").read_text().splitlines()[-1]


def test_a_full_disk_is_reported_once(tmp_path, caplog):
    (tmp_path / "audit").symlink_to("/dev/full")
    play(Audit(tmp_path / "audit", 4000), *[(0.1, "live", n) for n in range(1, 9)])
    assert caplog.text.count("attempts go unrecorded") == 1
