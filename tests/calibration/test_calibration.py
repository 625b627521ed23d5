"""The anchored fit, its bounds and its refusals, on a made-up feature space."""

import re
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liveness.calibration import display, findings
from liveness.calibration.bounds import Scored, raised
from liveness.calibration.calibrate import calibrate, merged
from liveness.calibration.comparison import Refusal, Side, harms
from liveness.calibration.contents import Contents
from liveness.calibration.footage import Collector, attack_kind
from liveness.calibration.refit import Settings
from liveness.errors import LivenessError
from liveness.model.bounds import Bounds
from liveness.model.drift import DriftWatch
from liveness.model.file import load_model, save_model
from liveness.model.svm import Anchors
from liveness.verdict.sighting import FaceSighting, Sighting

from support.calibration import DOOR, accepted, made_up_model, take, takes, vectors

USUAL = takes("live", "live", "live", "print", "print", "screen", "screen")
QUICK = Settings(support_vectors=(200, 200))
PLAIN = (0, 0)


@pytest.fixture(scope="module")
def base(scene_model):
    return made_up_model(scene_model)


@pytest.fixture(scope="module")
def outcome(base):
    return fit(base, USUAL)


def fit(model, footage, binding=DOOR, max_apcer=None, settings=QUICK):
    return calibrate(Contents.of(model), footage, binding, max_apcer, settings)


def test_a_camera_that_was_misjudged_is_mended(base, outcome):
    model = outcome.model()
    assert accepted(base, "live") < 0.75
    assert accepted(model, "live") > 0.9
    assert max(accepted(model, "print"), accepted(model, "screen")) < 0.02
    assert model.binding == DOOR
    assert model.bounds.live_bound > model.bounds.threshold


def test_the_fit_stays_anchored(outcome):
    assert accepted(outcome.model(), "live", PLAIN) > 0.95
    assert accepted(outcome.model(), "print", PLAIN) < 0.1


def test_no_kind_passes_more_often_at_either_bound(outcome):
    for shares in ("site_shares", "anchor_shares"):
        before, after = getattr(outcome.before, shares), getattr(outcome.after, shares)
        for kind in ("print", "screen"):
            assert np.all(np.subtract(after[kind], before[kind]) < 1e-6)


def test_a_take_is_scored_by_a_fit_that_never_saw_it(base):
    odd = take("live", 7, camera=(0.5, 0.5, -1.5, 1.5, 1.5))
    result = fit(base, [*USUAL, odd])
    fitted = result.candidate.classifier.ensemble(odd.vectors.astype(np.float32))
    assert result.after.site.scores[-40:].mean() < 0 < 0.5 < fitted.mean()


@pytest.mark.parametrize(("gate", "kept"), [(None, True), ("blurred", True), ("moving", False)])
def test_a_poor_picture_of_an_attack_counts_but_a_guessed_box_does_not(gate, kept):
    collector = Collector("take", "print", strict=False)
    for _ in range(10):
        collector.add(Sighting(0, (FaceSighting(1, (0, 0, 90, 90), 0.0, gate),), 0, 1, 0))
    assert collector.usable == kept


def test_stand_ins_hold_off_a_kind_that_was_not_recorded(base):
    screens_only, far = ("live", "live", "screen", "screen"), (0, 0, 1.2, -1.2, 1.2)
    unseen = vectors("print", far, 5).astype(np.float32)
    with_them, without = (
        fit(base, takes(*screens_only, camera=far), settings=s).candidate.classifier.ensemble(
            unseen
        )
        for s in (QUICK, replace(QUICK, stand_in_weight=1e-9))
    )
    assert with_them.mean() < min(without.mean() - 0.3, 0)


def test_without_a_screen_take_nothing_passes_that_did_not_before(base, tmp_path):
    leaky = (-0.5, 0, 0.5, 0.5)  # this camera's prints look live
    result = fit(
        base,
        takes("live", "live", camera=leaky)
        + takes("paper", "paper", seed=7, camera=leaky, looks="print"),
    )
    save_model(result.model(), tmp_path / "door.npz")
    model = load_model(tmp_path / "door.npz")
    anything = np.random.default_rng(0).normal(0, 0.5, (5000, 8)).astype(np.float32)
    assert (model.classifier.ensemble(anything) <= base.classifier.ensemble(anything) + 1e-3).all()
    assert model.bounds.threshold >= base.bounds.threshold
    assert model.bounds.live_bound >= base.bounds.live_bound
    assert accepted(model, "print", leaky) < 0.05 < accepted(base, "print", leaky)
    assert "only makes the door stricter" in str(findings.accepted(result, []))


def test_without_a_print_take_the_original_veto_holds(base):
    """Here the live takes look like prints, so a refitted veto learns to let prints in."""
    people = takes("live", "live", seed=1, camera=PLAIN, looks="print")
    prints, veto = vectors("print", PLAIN, 5).astype(np.float32), base.classifier.ensemble.svms[1]
    without, with_one = (
        fit(base, people + takes("screen", kind, camera=(0.8, 0))).candidate.classifier.ensemble
        for kind in ("screen", "print")
    )
    assert (without(prints) <= veto(prints) + 1e-3).all()
    assert (with_one(prints) > veto(prints)).all()


def test_max_apcer_only_tightens(base):
    lax = msgspec.structs.replace(base, bounds=Bounds(0.0, 0.05))
    usual, strict, loose = (fit(lax, USUAL, max_apcer=share).after for share in (None, 0.0, 0.9))
    assert strict.bounds.live_bound > usual.bounds.live_bound == loose.bounds.live_bound
    assert strict.bounds.threshold == usual.bounds.threshold
    assert strict.anchor_shares["print"][1] == strict.site_shares["print"][1] == 0


def test_the_second_opinion_counts_where_the_pipeline_has_one(base):
    footage = [replace(t, opinions=t.opinions + (2 if t.live else -2)) for t in USUAL]
    plain = fit(base, footage)
    fused = fit(base, footage, msgspec.structs.replace(DOOR, pipeline="dlib+minifasnet"))
    gain = fused.after.site.scores - plain.after.site.scores
    assert np.allclose(gain, np.where(plain.after.site.samples.live, 0.5, -0.5))
    assert fused.before.bounds == base.fusion.bounds
    assert fused.model().fusion.bounds == fused.after.bounds != base.fusion.bounds
    assert plain.model().fusion == base.fusion


@pytest.mark.parametrize("kinds", [("live", "print", "print"), ("live", "live", "live", "print")])
def test_too_few_takes_are_refused(base, kinds):
    with pytest.raises(Refusal, match="too few takes"):
        fit(base, takes(*kinds))


def test_swapped_labels_are_refused_at_first_and_later(base, outcome):
    swapped = takes("live", "live", seed=1, looks="print") + takes("print", "print", looks="live")
    with pytest.raises(Refusal, match="look swapped"):
        fit(base, swapped)
    with pytest.raises(Refusal, match="look swapped"):
        fit(outcome.model(), [*USUAL, *swapped[:2], take("print", 3, looks="live")])


def test_prints_recorded_as_live_are_refused(outcome):
    result = fit(outcome.model(), [*USUAL, *takes("live", "live", "live", seed=1, looks="print")])
    with pytest.raises(Refusal, match="attacks would pass more often: print in the takes"):
        result.model()


def test_takes_that_would_open_other_doors_are_refused(base):
    """They are consistent among themselves, so only the anchors show the harm."""
    footage = takes("live", "live", seed=1, camera=PLAIN, looks="print")
    footage += takes("screen", "print", camera=(0.8, 0))
    result = fit(base, footage, settings=replace(QUICK, site_weight=2))
    with pytest.raises(Refusal, match=r"print among the anchors.*unrecorded people"):
        result.model()


def test_a_worse_result_is_refused(outcome):
    good = outcome.after
    shut = Side(good.site, Bounds(0.9, 9), good.anchor_shares)
    assert not harms(good, good, tightened=False)
    assert [reason[:24] for reason in harms(good, shut, tightened=True)] == [
        "the result is worse: HTE",
        "the result is worse: liv",
    ]


def test_later_takes_add_to_earlier_ones_from_the_file_alone(outcome, tmp_path):
    evening = (0.5, 0.3, -0.7, 0.7, 0.5)
    save_model(outcome.model(), tmp_path / "door.npz")
    stored = Contents.of(load_model(tmp_path / "door.npz"))
    assert [t.id for t in stored.takes] == [t.id for t in USUAL]
    new = takes(*2 * ["live", "print", "screen"], seed=1, camera=evening)
    result = fit(stored.model, merged(stored.takes, new))
    assert result.extends
    assert np.array_equal(result.before.site.scores[:280], outcome.after.site.scores)
    assert accepted(stored.model, "live", evening) < 0.5
    assert min(accepted(result.model(), "live", evening), accepted(result.model(), "live")) > 0.85


def test_removing_a_take_leaves_no_trace_of_it(base, outcome):
    removed, direct = fit(outcome.model(), USUAL[1:]), fit(base, USUAL[1:])
    assert not removed.extends
    assert removed.before.bounds == base.bounds
    panels = [result.model().classifier.ensemble for result in (removed, direct)]
    gone = USUAL[0].vectors.astype(np.float32)
    for one, other in zip(*(ensemble.svms for ensemble in panels), strict=True):
        assert np.array_equal(one.support, other.support)
    assert np.allclose(panels[0](gone), panels[1](gone), atol=0.01)


def test_a_recording_counts_once():
    assert len(merged(USUAL, [replace(USUAL[0], name="again"), USUAL[1], USUAL[1]])) == len(USUAL)
    with pytest.raises(Refusal, match="both live and an attack"):
        merged([], [USUAL[0], replace(USUAL[0], kind="print")])


def test_takes_of_a_newer_release_are_not_misread(outcome):
    model = outcome.model()
    notes = {"calibration": model.notes["calibration"] | {"format": 2}}
    with pytest.raises(LivenessError, match="newer release"):
        Contents.of(msgspec.structs.replace(model, notes=notes))


@given(st.lists(st.floats(-3, 3, width=16), min_size=1), st.floats(0, 1), st.floats(0, 1))
def test_raised_bounds_keep_any_scores_to_their_shares(scores, first, second):
    ones = np.ones(len(scores))
    scored = Scored(Anchors(ones, np.full(len(ones), "print"), ones, ones, ones), np.array(scores))
    bounds = raised(Bounds(-1, 0), scored, {"print": (first, second)})
    assert np.all(np.subtract(scored.shares(bounds)["print"], (first, second)) < 1e-6)
    if bounds.threshold > -1:  # and no further than it takes
        assert scored.shares(Bounds(bounds.threshold - 1e-5, 9))["print"][0] > first


def test_the_report_shows_each_kind_and_keeps_names_as_text(base, tmp_path):
    result = fit(base, [replace(USUAL[0], name="<script>x"), *USUAL[1:]])
    opening = findings.accepted(result, [])
    display.write_html(tmp_path / "report.html", "<b>door", opening, result)
    page, text = (tmp_path / "report.html").read_text("utf-8"), display.as_text(opening, result)
    assert "<script>" not in page and "<b>" not in page and "&lt;script&gt;x" in page
    for row in ("print accepted", "screen accepted", "live rejected", "HTER"):
        assert row in page and row in text
    assert "0.0% (0.0-0.0)" not in text  # two faultless takes prove no rate of zero


def test_the_opening_counts_frames_and_owns_up_to_a_cost(outcome):
    live = outcome.after.site.samples.live
    passed = (outcome.after.site.scores >= outcome.after.bounds.live_bound)[live].sum()
    text = str(findings.accepted(outcome, []))
    assert text.startswith("Accepted: on these takes, more live frames")
    assert "7 takes (3 live, 2 print, 2 screen) with 280 frames" in text
    assert f"Who gets in: {passed} of 120 live frames" in text
    halved = Bounds(outcome.after.bounds.threshold, np.median(outcome.after.site.scores[live]))
    strict = replace(outcome, before=outcome.after, after=replace(outcome.after, bounds=halved))
    assert str(findings.accepted(strict, [])).startswith("Accepted, at a cost: live people")
    shares = outcome.after.anchor_shares | {"live": (0.9, 0.1)}
    strict = replace(strict, after=replace(outcome.after, anchor_shares=shares))
    assert "people who were not recorded may be kept out" in str(findings.accepted(strict, []))


def test_every_figure_of_a_refusal_is_in_its_tables(base, outcome):
    prints_as_live = takes("live", "live", "live", seed=1, looks="print")
    elsewhere = takes("live", "live", seed=1, camera=PLAIN, looks="print")
    elsewhere += takes("screen", "print", camera=(0.8, 0))
    for result in (
        fit(outcome.model(), [*USUAL, *prints_as_live]),
        fit(base, elsewhere, settings=replace(QUICK, site_weight=2)),
    ):
        rows = display.as_text("", result).splitlines()
        pairs = re.findall(r"([\d.]+%) to ([\d.]+%)", "; ".join(result.objections))
        assert len(pairs) >= 2
        for old, new in pairs:
            assert any(re.search(rf" {old} .* {new}", row) for row in rows), (old, new)


def test_an_attack_is_named_by_its_path(tmp_path):
    (tmp_path / "cam/live").mkdir(parents=True)
    names = "cam/Mask/1.mp4", "clips/Phone 2.MOV", "prints/1", "clips/1.mp4", "cam/live/1"
    kinds = [attack_kind(tmp_path / name) for name in names]
    assert kinds[:3] == ["mask", "screen", "print"]
    assert kinds[3:] == ["attack", "attack"]


def watch_for(watch, seconds, start, kind="live", gate=None, **where):
    frames = np.concatenate([take(kind, seed, **where).vectors for seed in range(500, 504)])
    for second, vector in enumerate(frames[:seconds].astype(np.float32), start):
        face = FaceSighting(second, (0, 0, 99, 99), 0.0, gate, vector=vector.tobytes())
        watch.see(Sighting(second, (face,), 0, 0.5, second))
    return watch.drifted


def test_drift_is_noticed_and_forgotten(base, outcome):
    moved = (0, 0, -0.6, 0.6)
    watch = DriftWatch(outcome.model())
    assert not watch_for(watch, 100, 0)
    assert not watch_for(watch, 100, 100, "print")
    assert not watch_for(watch, 100, 200, gate="monochrome", camera=moved)
    assert not watch_for(watch, 20, 300, camera=moved)  # one odd visitor is no drift
    assert watch_for(watch, 40, 320, camera=moved)
    assert watch_for(watch, 15, 360)  # nor does one usual visitor end it
    assert not watch_for(watch, 45, 375)
    assert not watch_for(DriftWatch(base), 100, 0, camera=moved)


def test_takes_of_no_weight_leave_the_scores_as_they_were(base):
    frames = USUAL[0].vectors.astype(np.float32)
    ensemble = fit(
        base, USUAL, settings=Settings(1e-9, 1e-9, (20, 20))
    ).candidate.classifier.ensemble
    assert np.allclose(ensemble(frames), base.classifier.ensemble(frames), atol=1e-3)
