"""The anchored fit: the model's own samples plus the door's, with each part left out in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from liveness.calibration.footage import Footage, is_print
from liveness.images import Array
from liveness.model.confirmer import Confirmer
from liveness.model.drift import SITE_GROUPS_FROM
from liveness.model.rbf import Ensemble, RbfSvm
from liveness.model.svm import STORED, Anchors, SvmClassifier
from liveness.training.folds import evenly
from liveness.training.solver import EMBEDDING_SUPPORT, TEXTURE_SUPPORT, Solver
from liveness.training.takes import LIVE

_TAKE_FOLDS, _ANCHOR_FOLDS = 4, 3
_FULL_TAKE = 10
"""A take with fewer vectors weighs less than the others."""
_MOST_FITTED = 2000
"""More frames than this are all scored, but thinned for the fit."""
_STAND_INS, _VARIED = 200, 600
_PIECE = 2000


@dataclass(frozen=True)
class Settings:
    """Weights are relative to all of the model's own anchors together."""

    site_weight: float = 0.3
    stand_in_weight: float = 0.003
    """For each kind of attack that the model knows and nobody recorded."""


class Refit:
    """Fits of one classifier to one set of takes. Scores are without a second opinion."""

    def __init__(
        self, classifier: SvmClassifier | Confirmer, takes: Sequence[Footage], settings: Settings
    ) -> None:
        """The classifier is uncalibrated, and the takes' vectors are of its projection."""
        self._base, self._take_folds = classifier.anchors, _take_folds(takes)
        recorded, known = (
            set(kinds) - {LIVE} for kinds in ([take.kind for take in takes], self._base.kinds)
        )
        self.only_stricter = all(map(is_print, recorded)) and not all(map(is_print, known))
        """Prints say nothing of screens, which would rise along with this camera's live faces."""
        total = float(self._base.weights.sum())
        self.site = _as_anchors(takes, _take_weights(takes) * settings.site_weight * total)
        fitted = _some(self.site, _MOST_FITTED)
        varied = [_varied(self._base, fitted, live) for live in (True, False)]
        stand_ins = [
            made
            for people in (fitted, varied[0])
            for made in _stand_ins(self._base, people, settings.stand_in_weight * total)
        ]
        samples = joined([self._base, fitted, *varied, *stand_ins])
        self._groups = samples.groups
        originals = classifier.ensemble.svms
        self._menders = [_Mender(original, samples, classifier.penalty) for original in originals]
        unprinted = any(map(is_print, known)) and not any(map(is_print, recorded))
        self._kept = slice(0 if self.only_stricter else 1 if unprinted else len(originals), None)
        """The original SVMs that stay on the ensemble, so that no score rises above theirs."""

    def ensemble(self, rows: Array | None = None) -> Ensemble:
        rows = np.ones(len(self._groups), bool) if rows is None else rows
        kept = [mender.original for mender in self._menders[self._kept]]
        return Ensemble([mender.mended(rows) for mender in self._menders] + kept)

    def left_out_takes(self) -> list[Array]:
        """Score each take's vectors with a fit that never saw that take."""
        scores = np.empty(len(self.site.groups))
        folds = self._take_folds[self.site.groups - SITE_GROUPS_FROM]
        for inside in np.unique(folds)[:, None] == folds:
            ensemble = self.ensemble(~np.isin(self._groups, self.site.groups[inside]))
            scores[inside] = score_all(ensemble, self.site.vectors[inside])
        return np.split(scores, np.flatnonzero(np.diff(self.site.groups)) + 1)

    def left_out_anchors(self, calibrated: bool = True) -> Array:
        """Score each of the model's own anchors with a fit that never saw its camera."""
        scores = self._uncalibrated_anchors
        if calibrated:
            scores = np.r_[self._anchors(np.ones(len(self._groups), bool)), scores[self._kept]]
        return np.asarray(scores.min(axis=0))

    @cached_property
    def _uncalibrated_anchors(self) -> Array:
        return self._anchors(self._groups < SITE_GROUPS_FROM)

    def _anchors(self, rows: Array) -> Array:
        """Return a row of left-out scores for each SVM, fitted to these samples."""
        folds = _anchor_folds(self._base)
        scores = np.empty((len(self._menders), len(folds)))
        for inside in np.unique(folds)[:, None] == folds:
            others = rows & ~np.isin(self._groups, self._base.groups[inside])
            for row, mender in zip(scores, self._menders, strict=True):
                row[inside] = score_all(mender.solver.svm(others), self._base.vectors[inside])
        return scores


class _Mender:
    """Adds to one original SVM only the difference that the takes make.

    The anchors are a part of its samples, so a refit on them alone is a little worse than it.
    """

    def __init__(self, original: RbfSvm, samples: Anchors, penalty: float) -> None:
        count = min(max(len(original.support), TEXTURE_SUPPORT), EMBEDDING_SUPPORT)
        self.original, self.solver = original, Solver(samples, original.member, penalty, count)
        self._alone = self.solver.svm(samples.groups < SITE_GROUPS_FROM)

    def mended(self, rows: Array) -> RbfSvm:
        original, refitted, alone = self.original, self.solver.svm(rows), self._alone
        both = np.concatenate([refitted.support, alone.support])
        support, index = np.unique(both, axis=0, return_inverse=True)
        weights = np.bincount(index.ravel(), np.concatenate([refitted.weights, -alone.weights]))
        return RbfSvm(
            np.concatenate([original.support, support]),
            np.concatenate([original.weights, weights]),
            original.intercept + refitted.intercept - alone.intercept,
            original.member,
        )


def score_all(judge: RbfSvm | Ensemble, vectors: Array) -> Array:
    """Score in pieces, so that the kernel's memory does not grow with the frames."""
    pieces = np.array_split(vectors.astype(np.float32), len(vectors) // _PIECE + 1)
    return np.concatenate([judge(piece) for piece in pieces]).astype(np.float64)


def joined(parts: Sequence[Anchors]) -> Anchors:
    return Anchors(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(Anchors)))


def _as_anchors(takes: Sequence[Footage], weights: Array) -> Anchors:
    """Spread each take's weight over its frames."""
    sizes = np.array([len(take.vectors) for take in takes])
    return Anchors(
        np.concatenate([take.vectors for take in takes]),
        np.repeat([take.kind for take in takes], sizes),
        np.repeat(SITE_GROUPS_FROM + np.arange(len(takes)), sizes),
        np.repeat(weights / sizes, sizes).astype(np.float32),
        np.concatenate([take.opinions for take in takes]),
    )


def _take_weights(takes: Sequence[Footage]) -> Array:
    """Weigh both classes equally, and the kinds of attack equally. The weights sum to 1."""
    weights = np.array([min(1, len(take.vectors) / _FULL_TAKE) for take in takes], float)
    kinds = np.array([take.kind for take in takes])
    attacks = {take.kind for take in takes if not take.live}
    for kind in set(kinds):
        share = 0.5 / len(attacks) if kind in attacks else 0.5
        weights[kinds == kind] *= share / weights[kinds == kind].sum()
    return weights


def _take_folds(takes: Sequence[Footage]) -> Array:
    """Deal each class out over the folds, so that no fold holds all takes of a label."""
    folds = np.zeros(len(takes), int)
    for live in (True, False):
        rows = [row for row, take in enumerate(takes) if take.live == live]
        folds[sorted(rows, key=lambda row: takes[row].kind)] = np.arange(len(rows)) % _TAKE_FOLDS
    return folds


def _anchor_folds(base: Anchors) -> Array:
    """Deal the groups out by the rarest label that each has, which spreads the few with prints."""
    groups, index = np.unique(base.groups, return_inverse=True)
    owners = [np.isin(groups, base.groups[base.kinds == kind]) for kind in np.unique(base.kinds)]
    order = np.lexsort(sorted(owners, key=lambda has: -has.sum()))
    return np.asarray(np.argsort(order)[index] % _ANCHOR_FOLDS)


def _some(samples: Anchors, most: int) -> Anchors:
    """Keep an even part of the samples, with the weight of the whole."""
    kept = samples.rows(evenly(np.arange(len(samples.weights)), most))
    return replace(kept, weights=kept.weights * (samples.weights.sum() / kept.weights.sum()))


def _varied(base: Anchors, site: Anchors, live: bool) -> Anchors:
    """Move the door's frames of a class, each by the difference of two such on one other camera.

    A few takes show few people, pictures and lights, and a fit to them alone favours just those.
    The copies weigh as much as their frames, and keep their group.
    """
    own, pool = site.rows(site.live == live), base.rows(base.live == live)
    pool = pool.rows(np.lexsort([pool.kinds, pool.groups]))
    runs = np.cumsum(np.r_[0, (np.diff(pool.groups) != 0) | (pool.kinds[1:] != pool.kinds[:-1])])
    rng, odds = np.random.default_rng(0), pool.weights.astype(np.float64)
    first = rng.choice(len(odds), _VARIED, p=odds / odds.sum())
    run = runs[first]
    second = rng.integers(np.searchsorted(runs, run), np.searchsorted(runs, run + 1))
    copies = own.rows(rng.integers(len(own.weights), size=_VARIED))
    moves = pool.vectors[first].astype(np.float32) - pool.vectors[second]
    return replace(
        copies,
        vectors=(copies.vectors + moves).astype(STORED),
        weights=copies.weights * (own.weights.sum() / copies.weights.sum()),
    )


def _stand_ins(base: Anchors, site: Anchors, weight: float) -> list[Anchors]:
    """Make up attacks of each kind that was not recorded, as this camera might see them.

    Without them, the fit may learn that whatever this camera shows, but for the recorded attacks,
    is live. Each is a live frame of the door, moved as that kind moves faces on another camera.
    Each keeps its frame's group, so it is left out with that take.
    """
    people = _some(site.rows(site.live), _STAND_INS)
    count, made = len(people.weights), []
    for kind in sorted(set(base.kinds[~base.live]) - set(site.kinds)):
        moves = [
            _centre(base, group, base.kinds == kind) - _centre(base, group, base.live)
            for group in np.intersect1d(base.groups[base.kinds == kind], base.groups[base.live])
        ]
        if moves:
            vectors = (people.vectors + np.array(moves)[np.arange(count) % len(moves)]).astype(
                STORED
            )
            weights = people.weights * np.float32(weight / people.weights.sum())
            made.append(
                replace(people, vectors=vectors, kinds=np.full(count, kind), weights=weights)
            )
    return made


def _centre(samples: Anchors, group: int, chosen: Array) -> Array:
    return np.asarray(samples.vectors[chosen & (samples.groups == group)].mean(0, np.float32))
