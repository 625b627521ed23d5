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
from liveness.calibration.calibrate import Request, calibrate, merged
from liveness.calibration.comparison import Refusal, harms
from liveness.calibration.contents import Contents
from liveness.calibration.refit import Settings
from liveness.errors import LivenessError
from liveness.model.bounds import Bounds
from liveness.model.drift import DriftWatch
from liveness.model.file import load_model, save_model
from liveness.model.rbf import Ensemble, RbfSvm
from liveness.model.svm import Anchors
from liveness.verdict.sighting import FaceSighting, Sighting

from support.calibration import (
    DOOR,
    HAZY,
    accepted,
    made_up_model,
    take,
    takes,
    vectors,
    whole_scores,
)

USUAL = takes("live", "live", "live", "print", "print", "screen", "screen")
PLAIN = (0, 0)


@pytest.fixture(scope="module")
def base():
    return made_up_model()


@pytest.fixture(scope="module")
def outcome(base):
    return fit(base, USUAL)


def fit(model, footage, binding=DOOR, **request):
    return calibrate(Contents.of(model), footage, binding, Request(**request))


def with_bounds(model, bounds):
    return msgspec.structs.replace(model, confirmer=replace(model.confirmer, bounds=bounds))


def test_a_camera_that_was_misjudged_is_mended(base, outcome):
    model = outcome.model()
    assert accepted(base, "live") < 0.75
    assert accepted(model, "live") > 0.9
    assert max(accepted(model, "print"), accepted(model, "screen")) < 0.02
    assert model.binding == DOOR
    assert (
        outcome.before.opened["live"] < outcome.after.opened["live"] == outcome.after.tried["live"]
    )


def test_both_classifiers_are_refitted(base, outcome):
    people = vectors("live", HAZY, 5).astype(np.float32)
    for part in ("classifier", "confirmer"):
        old, new = (getattr(model, part).ensemble(people) for model in (base, outcome.model()))
        assert new.mean() > old.mean() + 0.3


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
    fitted = whole_scores(result.candidate, odd.vectors)
    assert result.after.site.scores[-40:].mean() < 0 < 0.5 < fitted.mean()


def test_stand_ins_hold_off_a_kind_that_was_not_recorded(base):
    screens_only, far = ("live", "live", "screen", "screen"), (0, 0, 1.2, -1.2, 1.2)
    unseen = vectors("print", far, 5).astype(np.float32)
    with_them, without = (
        fit(base, takes(*screens_only, camera=far), settings=s).candidate.classifier.ensemble(
            unseen
        )
        for s in (Settings(), Settings(stand_in_weight=1e-9))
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
    assert (whole_scores(model, anything) <= whole_scores(base, anything) + 1e-3).all()
    assert model.confirmer.bounds.threshold >= base.confirmer.bounds.threshold
    assert model.confirmer.bounds.live_bound >= base.confirmer.bounds.live_bound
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
    lax = with_bounds(base, Bounds(-0.6, -0.55))
    usual, strict, loose = (fit(lax, USUAL, max_apcer=share).after for share in (None, 0.0, 0.9))
    assert strict.bounds.live_bound > usual.bounds.live_bound == loose.bounds.live_bound
    assert strict.bounds.threshold == usual.bounds.threshold
    assert strict.anchor_shares["print"][1] == strict.site_shares["print"][1] == 0


def test_the_second_opinion_counts_where_the_pipeline_has_one(base):
    footage = [replace(t, opinions=t.opinions + (2 if t.live else -2)) for t in USUAL]
    plain = fit(base, footage)
    fused = fit(base, footage, msgspec.structs.replace(DOOR, pipeline="dlib+minifasnet"))
    gain = fused.after.site.scores - plain.after.site.scores
    live = plain.after.site.samples.live
    assert gain[live].min() >= 0 > gain[~live].mean() + 0.2
    assert fused.model().fusion == plain.model().fusion == base.fusion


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
    result = fit(base, footage, settings=Settings(site_weight=2))
    with pytest.raises(Refusal, match=r"print among the anchors.*unrecorded people"):
        result.model()


def test_one_attempt_worse_is_refused_on_either_side(outcome):
    good = outcome.after
    assert not harms(good, good)
    for index, said in (
        (0, "fewer live attempts would open the door: 5 of 6, against 6"),
        (-1, "more screen attempts would open the door: 1 of 4, against 0"),
    ):
        attempts = list(good.attempts)
        kind, (first, second) = attempts[index]
        attempts[index] = kind, [not first, second]
        assert harms(good, replace(good, attempts=attempts)) == [said]
    assert "HTER goes from" in harms(good, replace(good, bounds=Bounds(1.1, 9)))[-1]


def test_a_stricter_bound_has_a_cost_and_never_shuts_everyone_out(base):
    plain = takes(*(t.kind for t in USUAL), camera=PLAIN)
    anchors = base.confirmer.anchors
    assert not fit(base, plain, max_apcer=0.5).costs

    def with_a_print_that_scores(rank):
        """One anchor that is labelled a print, and looks as live as this share of live ones."""
        rows = np.flatnonzero(anchors.live)
        row = rows[np.argsort(whole_scores(base, anchors.vectors[rows]))[int(rank * len(rows))]]
        odd = replace(
            anchors, kinds=np.where(np.arange(len(anchors.kinds)) == row, "print", anchors.kinds)
        )
        parts = {n: replace(getattr(base, n), anchors=odd) for n in ("classifier", "confirmer")}
        model = msgspec.structs.replace(base, **parts)
        return fit(model, plain, max_apcer=0.0)

    costly = with_a_print_that_scores(0.5)
    assert costly.costs and not costly.objections
    assert "would keep live people out" in str(findings.costly(costly))
    assert str(findings.accepted(costly, [])).startswith("Accepted, at a cost")
    assert "--yes to accept" in str(findings.refused(findings.Rejected(costly)))
    with pytest.raises(Refusal, match="nobody would get in"):
        with_a_print_that_scores(0.999).model()


def test_a_night_has_to_let_people_in_and_no_attack(base):
    assert "judged at night" in str(findings.accepted(fit(base, USUAL, night=True), []))
    alike = takes("live", "live", "screen", "screen", camera=PLAIN, looks="live")
    with pytest.raises(Refusal, match="too few people would get in at night"):
        fit(base, alike, night=True).model()
    short = [replace(t, timeline=replace(t.timeline, attempts=np.full(40, -1))) for t in USUAL]
    with pytest.raises(Refusal, match="too short"):
        fit(base, short, night=True).model()
    assert "counts frames" in str(findings.accepted(fit(base, short), []))


def test_takes_move_to_a_newer_model_by_their_embeddings(base, outcome):
    old = base.confirmer
    turn = np.roll(np.eye(8, dtype=np.float32), 1, axis=0)
    svm = old.ensemble.svms[0]
    confirmer = replace(
        old,
        projection=replace(old.projection, axes=turn @ old.projection.axes),
        ensemble=Ensemble([RbfSvm(svm.support @ turn.T, svm.weights, svm.intercept, svm.member)]),
        anchors=replace(old.anchors, vectors=old.anchors.vectors @ turn.T),
    )
    texture = base.classifier.projection
    other = replace(base.classifier, projection=replace(texture, axes=-texture.axes))
    newer = msgspec.structs.replace(base, classifier=other, confirmer=confirmer)
    moved = fit(outcome.model(), USUAL, base=Contents.of(outcome.model()).moved_to(newer))
    model, people = moved.model(), vectors("live", HAZY, 5).astype(np.float32) @ turn.T
    assert moved.extends and model.classifier.projection is texture
    assert model.confirmer.projection is confirmer.projection
    assert model.confirmer.ensemble(people).mean() > confirmer.ensemble(people).mean() + 0.3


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
    assert removed.before.bounds == base.confirmer.bounds
    models = removed.model(), direct.model()
    svms = ([*m.classifier.ensemble.svms, *m.confirmer.ensemble.svms] for m in models)
    for one, other in zip(*svms, strict=True):
        assert np.array_equal(one.support, other.support)
    assert np.allclose(*(whole_scores(model, USUAL[0].vectors) for model in models), atol=0.01)
    assert models[0].attachments.keys() == models[1].attachments.keys()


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


def test_the_opening_counts_attempts_and_owns_up_to_a_cost(outcome):
    text = str(findings.accepted(outcome, []))
    assert text.startswith("Accepted: on these takes, more people get in")
    assert "7 takes (3 live, 2 print, 2 screen) with 14 attempts" in text
    assert "Who gets in: 6 of 6 live attempts" in text
    assert "What gets through: 0 of 8 attack attempts" in text
    shares = outcome.after.anchor_shares | {"live": (0.9, 0.1)}
    strict = replace(outcome, after=replace(outcome.after, anchor_shares=shares))
    assert "people who were not recorded may be kept out" in str(findings.accepted(strict, []))


def test_every_figure_of_a_refusal_is_in_its_tables(base, outcome):
    prints_as_live = takes("live", "live", "live", seed=1, looks="print")
    elsewhere = takes("live", "live", seed=1, camera=PLAIN, looks="print")
    elsewhere += takes("screen", "print", camera=(0.8, 0))
    for result in (
        fit(outcome.model(), [*USUAL, *prints_as_live]),
        fit(base, elsewhere, settings=Settings(site_weight=2)),
    ):
        rows = display.as_text("", result).splitlines()
        pairs = re.findall(r"([\d.]+%) to ([\d.]+%)", "; ".join(result.objections))
        assert len(pairs) >= 2
        for old, new in pairs:
            assert any(re.search(rf" {old} .* {new}", row) for row in rows), (old, new)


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
    ensemble = fit(base, USUAL, settings=Settings(1e-9, 1e-9)).candidate.classifier.ensemble
    assert np.allclose(ensemble(frames), base.classifier.ensemble(frames), atol=1e-3)
