import csv
import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta
from sklearn.metrics import roc_auc_score

from liveness.cli import main
from liveness.evaluation.intervals import rate
from liveness.evaluation.scores import NO_FACE, Outcomes, Scores, write_csv
from liveness.evaluation.summary import summarise
from liveness.training import metrics
from liveness.training.takes import Take

from support.dataset import film, write_video

ODD_NAME = "=<script>$x^$</script>"


def liveness(*arguments):
    return CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)


def worked_example(camera="back", kind="screen"):
    takes = [
        Take("front", "live", "a", (), "p1"),
        Take("front", "print", "b", (), "p1"),
        Take(camera, "live", "c", ()),
        Take(camera, kind, "d", ()),
    ]
    scores = [[1, 1, 1, NO_FACE], [-1, -1, -1, 2], [1, 0.5], [0.5, 0.0]]
    take = np.repeat(range(4), [len(each) for each in scores])
    reasons = ["", "too_dark", "low_score", ""]
    attempts = Outcomes(np.array([0, 0, 1, 3]), np.array([True, False, False, True]), reasons)
    return Scores(takes, take, np.arange(12), np.concatenate(scores), 0.5, attempts)


def test_a_worked_example():
    summary = summarise(worked_example())
    assert summary.bpcer == pytest.approx(1 / 6)  # the frame with no face
    assert summary.hter == pytest.approx((1 / 6 + 2 / 6) / 2)
    assert [(k.name, k.frames.attacks_accepted.value) for k in summary.kinds] == [
        ("screen", 0.5),
        ("print", 0.25),
    ]
    assert (summary.apcer, summary.acer) == pytest.approx((0.5, (0.5 + 1 / 6) / 2))
    assert (summary.no_face, summary.accuracy) == pytest.approx((1 / 12, 9 / 12))
    assert summary.mean_camera_hter == pytest.approx(0.25)
    assert [person.name for person in summary.people] == ["front/p1"]
    back, front = summary.cameras
    assert (front.attempts.live_rejected.value, back.attempts.attacks_accepted.value) == (0.5, 1)
    assert back.attempts.hter is None


@given(st.lists(st.tuples(st.integers(-3, 3), st.booleans()), max_size=30))
def test_auc_agrees_with_scikit_learn(rows):
    scores, live = map(np.array, zip(*rows, (0, True), (0, False), strict=True))
    assert metrics.area_under_curve(scores, live) == pytest.approx(roc_auc_score(live, scores))


def test_the_equal_error_rate_of_two_bell_curves():
    live = np.arange(40_000) % 2 == 0
    scores = np.random.default_rng(0).normal(2.0 * live)
    assert metrics.equal_error_rate(scores, live) == pytest.approx(0.1587, abs=0.005)


@pytest.mark.parametrize("failures", [0, 3, 10])
def test_more_frames_of_the_same_takes_leave_jeffreys_interval(failures):
    wrong, take = np.arange(20) < failures, np.arange(20)
    expected = beta.ppf([0.025, 0.975], failures + 0.5, 20.5 - failures)
    for copies in (1, 50):
        found = rate(np.repeat(wrong, copies), np.repeat(take, copies))
        assert (found.low, found.high) == pytest.approx(expected, abs=0.02)
        assert (found.count, found.takes) == (20 * copies, 20)


def test_intervals_cover_the_true_rate():
    rng, take = np.random.default_rng(0), np.repeat(range(15), 20)
    rates = [rate(rng.random(300) < rng.beta(0.2, 1.8, 15)[take], take) for _ in range(200)]
    assert np.mean([each.low <= 0.1 <= each.high for each in rates]) >= 0.93


def test_names_stay_text_in_the_csv(tmp_path):
    scores = worked_example(ODD_NAME, ODD_NAME)
    write_csv(scores, tmp_path / "scores.csv")
    rows = list(csv.DictReader((tmp_path / "scores.csv").read_text().splitlines()))
    assert rows[-1]["camera"] == "'" + ODD_NAME
    assert (rows[3]["score"], rows[3]["accepted"]) == ("", "0")


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    root = tmp_path_factory.mktemp("porte d'entrée")
    for label, name, act, seconds in (
        ("live", "long-p1.avi", "person", 3.0),
        ("live", "away.avi", "empty", 1.0),
        ("Print", "held-p1.AVI", "print", 2.8),
        ("screen", "short.avi", "phone", 0.8),
    ):
        path = write_video(
            root / "door" / label / "new.avi", film(act, round(seconds * 10), 10), 10
        )
        path.rename(path.with_name(name))
    return root


def test_evaluate_measures_frames_as_score_does_and_attempts(recordings, scene_model, tmp_path):
    table, report = tmp_path / "scores.csv", tmp_path / "report.html"
    common = ("--model", scene_model, "--json")
    done = liveness("evaluate", recordings, *common, "--scores", table, "--report", report)
    found = json.loads(done.stdout)
    assert found["no_face"] == pytest.approx(10 / 76)
    assert (found["apcer"], found["bpcer"], found["hter"]) == (0, 0.25, 0.125)
    attempts = found["overall"]["attempts"]
    # A last piece counts from 1 s: the live takes give 2 + 1 attempts and the attacks 1 + 0.
    assert attempts["live_rejected"]["count"] == 3
    assert attempts["live_rejected"]["value"] == pytest.approx(1 / 3)
    assert (attempts["attacks_accepted"]["count"], attempts["attacks_accepted"]["value"]) == (1, 0)
    rows = [r for r in csv.DictReader(table.read_text().splitlines()) if r["label"] == "screen"]
    scored = liveness("score", recordings / "door/screen/short.avi", *common).stdout.splitlines()
    assert [float(row["score"]) for row in rows] == [
        json.loads(s)["faces"][0]["score"] for s in scored
    ]
    conclusion = "The door would open for 2 of 3 live attempts and for 0 of 1 attack attempt."
    assert conclusion in report.read_text() and "DET curve" in report.read_text()
    assert found["short_takes"] == ["door/screen/short.avi"]
    text = liveness("evaluate", recordings, "--model", scene_model).stdout
    assert text.startswith(conclusion)
    assert "1 take under 1 s" in text and "door/screen/short.avi" in text and "`no_face`" in text
    text = liveness("evaluate", recordings, "--model", scene_model, "--attack", "Print").stdout
    assert "Attempts by person" in text and "door/p1" in text and "screen" not in text


def test_live_takes_alone_give_their_own_rates(recordings, scene_model, tmp_path):
    shutil.copytree(recordings / "door/live", tmp_path / "data/door/live")
    options = ("--model", scene_model, "--frames", 4, "--report", tmp_path / "r.html")
    found = json.loads(liveness("evaluate", tmp_path / "data", *options, "--json").stdout)
    assert (found["hter"], found["apcer"], found["auc"]) == (None, None, None)
    assert found["bpcer"] == found["no_face"] > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--report", "/absent/r.html"], "/absent: no such folder"),
        (["--model", "/absent/m.npz"], "cannot read the model"),
        (["--report", "out", "--scores", "./out"], "--report and --scores name the same file"),
        (["--scores", "m.npz", "--model", "m.npz"], "--scores and --model name the same file"),
        (["--fps", "nan"], "not a number"),
        (["--attack", "mask"], "no attack kind named 'mask'"),
        (["--scenario", "low"], "only a public dataset has scenarios"),
        (["--region", "nose"], "--region needs --method mblbp"),
        (["--method", "mblbp", "--model", "m.npz"], "trains its own"),
        (["--method", "mblbp", "--sweep", "--blocks", "2"], "--blocks cannot go with --sweep"),
        (["--method", "mblbp", "--together", "door,gate"], "no camera named 'gate'"),
        (["--method", "iqa-ovlbp", "--attack", "print"], "need at least 2 live takes"),
    ],
)
def test_bad_requests_name_their_cause(recordings, options, message):
    done = liveness("evaluate", recordings, *options)
    assert done.exit_code != 0
    assert message in done.stderr
