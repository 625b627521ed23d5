"""Both classifiers refitted to one set of takes, and how any model does on those takes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from liveness.calibration.bounds import Scored
from liveness.calibration.comparison import Side, are_enough
from liveness.calibration.contents import Contents, svm_of
from liveness.calibration.footage import Footage
from liveness.calibration.refit import Refit, Settings, joined, score_all
from liveness.calibration.replay import TakeScores, attempts_opened
from liveness.images import Array
from liveness.model.base import Binding, Fusion, Model
from liveness.model.bounds import Bounds
from liveness.model.confirmer import Confirmer, combined
from liveness.model.file import shipped_confirmer
from liveness.model.svm import STORED, Anchors


class Trial:
    """A model without a confirmer, as of format 1, gains the shipped one when it can be refitted.

    Until then its frames are compared by texture alone, which is what its bounds are for.
    """

    def __init__(
        self, base: Model, takes: Sequence[Footage], binding: Binding, settings: Settings
    ) -> None:
        self._takes, self._binding = takes, binding
        self._fusion = base.fusion if binding.networks.second_opinion else None
        self._texture = Refit(svm_of(base), takes, settings)
        self._network = None
        self.only_stricter = self._texture.only_stricter
        embedded = [take for take in takes if take.timeline]
        if are_enough(embedded):
            confirmer = base.confirmer or shipped_confirmer()
            base = structs.replace(base, confirmer=confirmer)
            embedded = [_as_embedded(take, confirmer) for take in embedded]
            self._network = Refit(confirmer, embedded, settings)
        self.base = base

    def bounds_of(self, model: Model) -> Bounds:
        """Return those that the verdict goes by."""
        return model.confirmer.bounds if model.confirmer else self._texture_bounds(model)

    def scores_of(self, model: Model) -> list[TakeScores]:
        ensemble, confirmer = svm_of(model).ensemble, model.confirmer or shipped_confirmer()
        return [
            TakeScores(
                self._fused(score_all(ensemble, take.vectors), take.opinions),
                score_all(confirmer.ensemble, _as_embedded(take, confirmer).vectors),
            )
            for take in self._takes
        ]

    def scores_in_use(self, contents: Contents) -> list[TakeScores]:
        """A calibration has seen its own takes, so they count as they did when left out."""
        assert contents.notes
        kept = {
            take.id: TakeScores(np.array(note.scores), np.array(note.network_scores))
            for take, note in zip(contents.takes, contents.notes.takes, strict=True)
        }
        pairs = zip(self._takes, self.scores_of(contents.model), strict=True)
        return [kept.get(take.id, scores) for take, scores in pairs]

    def left_out_scores(self) -> list[TakeScores]:
        network = [scores.network for scores in self.scores_of(self.base)]
        if self._network:
            refitted = iter(self._network.left_out_takes())
            network = [next(refitted) if len(scores) else scores for scores in network]
        parts = zip(self._takes, self._texture.left_out_takes(), network, strict=True)
        return [TakeScores(self._fused(t, take.opinions), n) for take, t, n in parts]

    def frames(self, model: Model, scores: Sequence[TakeScores]) -> Scored:
        """Score each frame alone. In a take without embeddings the network stands neutral."""
        site = self._texture.site
        whole = np.concatenate([each.texture for each in scores])
        if model.confirmer:
            assert self.base.confirmer
            network = [
                each.network[take.timeline.nearest_embeddings]
                if take.timeline
                else np.full(len(take.vectors), self.base.confirmer.bounds.threshold)
                for take, each in zip(self._takes, scores, strict=True)
            ]
            whole = self._combined(model, np.concatenate(network), whole)
        return Scored(replace(site, weights=np.ones(len(whole))), whole)

    def anchors(self, calibrated: bool) -> Scored:
        """Score the model's own samples, each with fits that never saw its camera."""
        own, confirmer = svm_of(self.base).anchors, self.base.confirmer
        texture = self._fused(self._texture.left_out_anchors(calibrated), own.opinions)
        if confirmer is None:
            return Scored(own, texture)
        if self._network:
            network = self._network.left_out_anchors(calibrated)
        else:
            network = score_all(confirmer.ensemble, confirmer.anchors.vectors)
        texture = texture[_partners(confirmer.anchors, own)]
        return Scored(confirmer.anchors, self._combined(self.base, network, texture))

    def side(self, model: Model, scores: Sequence[TakeScores], anchors: Scored) -> Side:
        bounds = self.bounds_of(model)
        plain = structs.replace(model, bounds=self._texture_bounds(model))
        attempts = [
            (take.kind, attempts_opened(plain, take.timeline, each) if take.timeline else [])
            for take, each in zip(self._takes, scores, strict=True)
        ]
        return Side(self.frames(model, scores), bounds, anchors.shares(bounds), attempts)

    def with_bounds(self, bounds: Bounds) -> Model:
        """Return the base model with other bounds for the verdict."""
        if self.base.confirmer:
            return structs.replace(self.base, confirmer=replace(self.base.confirmer, bounds=bounds))
        if self._fusion:
            return structs.replace(self.base, fusion=Fusion(self._fusion.weight, bounds))
        return structs.replace(self.base, bounds=bounds)

    def fitted(self, bounds: Bounds) -> Model:
        """Fit to all the takes."""
        model, own = self.with_bounds(bounds), svm_of(self.base)
        anchors = joined([own.anchors, self._texture.site])
        classifier = replace(own, ensemble=self._texture.ensemble(), anchors=anchors)
        confirmer = model.confirmer
        if confirmer and self._network:
            confirmer = replace(confirmer, ensemble=self._network.ensemble())
        return structs.replace(
            model, classifier=classifier, confirmer=confirmer, binding=self._binding
        )

    def _texture_bounds(self, model: Model) -> Bounds:
        return model.fusion.bounds if model.fusion and self._fusion else model.bounds

    def _fused(self, scores: Array, opinions: Array) -> Array:
        return scores + self._fusion.weight * opinions if self._fusion else scores

    def _combined(self, model: Model, network: Array, texture: Array) -> Array:
        assert model.confirmer
        margin = texture - self._texture_bounds(model).threshold
        return np.asarray(combined(network, margin, model.confirmer.texture_weight))


def _as_embedded(take: Footage, confirmer: Confirmer) -> Footage:
    """Return the take with its projected embeddings for vectors."""
    raw = take.timeline.embeddings if take.timeline else confirmer.projection.mean[None][:0]
    vectors = confirmer.projection(raw.astype(np.float32)).astype(STORED)
    return replace(take, vectors=vectors, opinions=np.zeros(len(vectors), np.float32))


def _partners(anchors: Anchors, others: Anchors) -> Array:
    """Pair each anchor with one of the other classifier's, which keeps other samples.

    The partner is of the same camera and kind, or else of the same kind, or else of the same class.
    """
    partners = np.empty(len(anchors.kinds), int)
    for group, kind in set(zip(anchors.groups.tolist(), anchors.kinds.tolist(), strict=True)):
        rows = np.flatnonzero((anchors.groups == group) & (anchors.kinds == kind))
        alike, side = others.kinds == kind, others.live == anchors.live[rows[0]]
        chosen = next(filter(np.any, (alike & (others.groups == group), alike, side)))
        partners[rows] = np.flatnonzero(chosen)[np.arange(len(rows)) * chosen.sum() // len(rows)]
    return partners
