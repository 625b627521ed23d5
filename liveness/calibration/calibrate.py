"""From a model and takes to a calibrated model, or to the reasons against one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from liveness.calibration import comparison
from liveness.calibration.bounds import Scored, natural_bounds, raised
from liveness.calibration.comparison import Refusal, Side
from liveness.calibration.contents import NOTE, Contents, Notes, TakeNote, joined
from liveness.calibration.footage import Footage
from liveness.calibration.refit import Refit, Settings, score_all
from liveness.images import Array
from liveness.model.base import Binding, Fusion, Model
from liveness.model.bounds import Bounds
from liveness.model.drift import SITE_GROUPS_FROM
from liveness.model.svm import Anchors


@dataclass(frozen=True)
class Outcome:
    takes: Sequence[Footage]
    before: Side
    after: Side
    extends: bool
    """Whether `before` is an earlier calibration. Otherwise it is the model without any."""
    objections: list[str]
    candidate: Model
    only_stricter: bool
    leaking: Side | None = None
    """The fit before its bounds were raised, if an objection gives figures of that."""

    def model(self) -> Model:
        if self.objections:
            raise Refusal(*self.objections)
        return self.candidate


def merged(earlier: Sequence[Footage], new: Sequence[Footage]) -> list[Footage]:
    """Add takes. One that is given again counts once, under the label that it has now."""
    labels: dict[str, Footage] = {}
    for take in new:
        if (twin := labels.setdefault(take.id, take)).live != take.live:
            raise Refusal(f"{twin.name} and {take.name} are one recording, both live and an attack")
    return list(({take.id: take for take in earlier} | labels).values())


def calibrate(
    contents: Contents,
    takes: Sequence[Footage],
    binding: Binding,
    max_apcer: float | None = None,
    settings: Settings | None = None,
) -> Outcome:
    """Fit to `takes`, whose vectors must be of this model's projection. May raise a Refusal.

    If they include all of the model's own takes, the result has to match that calibration. If
    not, the calibration is no yardstick any more, and the model without it is.
    """
    comparison.check_count(takes)
    earlier = {(take.id, take.kind) for take in contents.takes}
    extends = bool(earlier) and earlier <= {(take.id, take.kind) for take in takes}
    trial = _Trial(contents, takes, binding, Refit(contents, takes, settings or Settings()))
    before = trial.calibration_in_use() if extends else trial.without_calibration()
    fresh = np.array([not extends or (take.id, take.kind) not in earlier for take in takes])
    rows = fresh[trial.refit.site.groups - SITE_GROUPS_FROM]
    comparison.check_labels(before.site.scores[rows], before.site.samples.live[rows])

    site = trial.frames(trial.refit.left_out_takes())
    anchors = trial.anchors(trial.refit.left_out_anchors())
    natural = trial.at_least_uncalibrated(natural_bounds(site, anchors, max_apcer))
    bounds = raised(raised(natural, site, before.site_shares), anchors, before.anchor_shares)
    after = Side(site, bounds, anchors.shares(bounds))
    objections = comparison.harms(before, after, max_apcer is not None)
    unraised, leaking = Side(site, natural, anchors.shares(natural)), None
    if objections and (leaks := comparison.leaks(before, unraised)):
        leaking = unraised
        objections = [
            f"attacks would pass more often: {', '.join(leaks)}",
            f"with bounds that stop that, {objections[0]}",
            *objections[1:],
        ]
    model = trial.model(after, max_apcer)
    only_stricter = trial.refit.only_stricter
    return Outcome(takes, before, after, extends, objections, model, only_stricter, leaking)


@dataclass(frozen=True)
class _Trial:
    """Adds the second opinion to the SVMs' scores, if the camera's pipeline has one."""

    contents: Contents
    takes: Sequence[Footage]
    binding: Binding
    refit: Refit

    @property
    def fusion(self) -> Fusion | None:
        return self.contents.model.fusion if "+" in self.binding.pipeline else None

    def frames(self, scores: Array) -> Scored:
        """Errors at the door are plain shares of frames, as in every other report."""
        return self._scored(replace(self.refit.site, weights=np.ones(len(scores))), scores)

    def anchors(self, scores: Array) -> Scored:
        return self._scored(self.contents.base, scores)

    def at_least_uncalibrated(self, bounds: Bounds) -> Bounds:
        """Where no score may rise, no bound may fall."""
        if not self.refit.only_stricter:
            return bounds
        old = self._in_force(*self.contents.uncalibrated_bounds)
        return Bounds(max(bounds.threshold, old.threshold), max(bounds.live_bound, old.live_bound))

    def without_calibration(self) -> Side:
        bounds = self._in_force(*self.contents.uncalibrated_bounds)
        site = self.frames(score_all(self.contents.uncalibrated_ensemble, self.refit.site.vectors))
        return Side(site, bounds, self.anchors(self.refit.left_out_anchors(False)).shares(bounds))

    def calibration_in_use(self) -> Side:
        contents, notes = self.contents, self.contents.notes
        assert notes
        site = self.frames(score_all(contents.classifier.ensemble, self.refit.site.vectors))
        # The SVM has seen its own takes, so they count as they did when they were left out.
        kept = {take.id: note for take, note in zip(contents.takes, notes.takes, strict=True)}
        for group, take in enumerate(self.takes, SITE_GROUPS_FROM):
            if take.id in kept:
                site.scores[site.samples.groups == group] = kept[take.id].scores
        bounds = self._in_force(contents.model.bounds, contents.model.fusion)
        return Side(site, bounds, notes.anchor_shares)

    def model(self, after: Side, max_apcer: float | None) -> Model:
        contents, site = self.contents, self.refit.site
        takes = [
            TakeNote(t.name, t.kind, t.recorded, after.site.scores[site.groups == group].tolist())
            for group, t in enumerate(self.takes, SITE_GROUPS_FROM)
        ]
        bounds, fusion = contents.uncalibrated_bounds
        original = [(len(m.support), m.intercept) for m in contents.uncalibrated_ensemble.svms]
        notes = Notes(takes, after.anchor_shares, max_apcer, original, bounds, fusion)
        return Model(
            replace(
                contents.classifier,
                ensemble=self.refit.ensemble(),
                anchors=joined([contents.base, site]),
            ),
            bounds if self.fusion else after.bounds,
            Fusion(self.fusion.weight, after.bounds) if self.fusion else fusion,
            self.binding,
            contents.model.notes | {NOTE: msgspec.to_builtins(notes)},
        )

    def _scored(self, samples: Anchors, scores: Array) -> Scored:
        weight = self.fusion.weight if self.fusion else 0.0
        return Scored(samples, scores + weight * samples.opinions)

    def _in_force(self, bounds: Bounds, fusion: Fusion | None) -> Bounds:
        return fusion.bounds if fusion and self.fusion else bounds
