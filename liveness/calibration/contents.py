"""What a calibrated model remembers, so that it can be extended with nothing but its own file.

A vector means something only under the projection that made it. So the takes live in the model,
beside that projection and the anchors that it came with, and no upgrade can part them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Literal

import msgspec
import numpy as np

from liveness.calibration.footage import Footage, Timeline
from liveness.calibration.replay import TakeScores
from liveness.errors import LivenessError
from liveness.features.embedding import EMBEDDING_SIZE
from liveness.model.base import Fusion, Model
from liveness.model.bounds import Bounds
from liveness.model.drift import SITE_GROUPS_FROM
from liveness.model.rbf import Ensemble, RbfSvm
from liveness.model.svm import SvmClassifier

NOTE = "calibration"


class TakeNote(msgspec.Struct, frozen=True):
    """Its scores are from a fit that left the take out: what a later calibration has to match."""

    name: str
    kind: str
    recorded: str
    scores: list[float]
    network_scores: list[float] = []


_Originals = list[tuple[int, float]]
"""An uncalibrated ensemble: a count of each SVM's first support vectors, and its intercept."""


class Notes(msgspec.Struct, frozen=True, rename={"base_svms": "base_machines"}):
    """The take at index n has the anchors of group SITE_GROUPS_FROM + n, and attachments `n_*`."""

    takes: list[TakeNote]
    max_apcer: float | None
    base_svms: _Originals
    base_bounds: Bounds
    base_fusion: Fusion | None
    base_confirmer: tuple[_Originals, Bounds] | None = None
    format: Literal[1] = 1


@dataclass(frozen=True)
class Contents:
    """A model taken apart. One that was never calibrated has no `notes` and no `takes`."""

    model: Model
    base: Model
    """The same without any calibration, by day or by night."""
    notes: Notes | None
    takes: list[Footage]

    @classmethod
    def of(cls, model: Model) -> "Contents":
        classifier = svm_of(model)
        anchors = classifier.anchors
        own = anchors.rows(anchors.groups < SITE_GROUPS_FROM)
        if min(len(set(own.groups[side])) for side in (own.live, ~own.live)) < 2:
            raise LivenessError("the model carries too few anchor vectors to be calibrated")
        if NOTE not in model.notes:
            return cls(model, msgspec.structs.replace(model, night=None), None, [])
        try:
            notes = msgspec.convert(model.notes[NOTE], Notes)
            takes = [_footage(model, *numbered) for numbered in enumerate(notes.takes)]
        except (ValueError, KeyError) as error:
            raise LivenessError(
                f"the calibration's list of takes is damaged, or of a newer release ({error})"
            ) from error
        confirmer = model.confirmer
        if confirmer and notes.base_confirmer:
            originals, bounds = notes.base_confirmer
            ensemble = _uncalibrated(confirmer.ensemble, originals)
            confirmer = replace(confirmer, ensemble=ensemble, bounds=bounds)
        ensemble = _uncalibrated(classifier.ensemble, notes.base_svms)
        base = Model(
            replace(classifier, ensemble=ensemble, anchors=own),
            notes.base_bounds,
            notes.base_fusion,
            notes={key: value for key, value in model.notes.items() if key != NOTE},
            confirmer=confirmer,
        )
        return cls(model, base, notes, takes)

    def moved_to(self, newer: Model) -> Model:
        """Return as much of a newer model as the takes can be used with.

        Embeddings suit any model. Texture vectors suit only the projection that made them.
        """
        newer = Contents.of(newer).base
        if same_projection(self.base, newer):
            return newer
        return msgspec.structs.replace(self.base, confirmer=newer.confirmer or self.base.confirmer)


def remembering(
    model: Model,
    base: Model,
    takes: Sequence[Footage],
    scores: Sequence[TakeScores],
    max_apcer: float | None,
) -> Model:
    """Add to a calibrated model the notes and attachments that `Contents.of` reads."""
    notes = Notes(
        [
            TakeNote(t.name, t.kind, t.recorded, s.texture.tolist(), s.network.tolist())
            for t, s in zip(takes, scores, strict=True)
        ],
        max_apcer,
        _originals(svm_of(base).ensemble),
        base.bounds,
        base.fusion,
        (_originals(base.confirmer.ensemble), base.confirmer.bounds) if base.confirmer else None,
    )
    attachments = {
        f"{index}_{each.name}": getattr(take.timeline, each.name)
        for index, take in enumerate(takes)
        if take.timeline
        for each in fields(Timeline)
    }
    return msgspec.structs.replace(
        model, notes=base.notes | {NOTE: msgspec.to_builtins(notes)}, attachments=attachments
    )


def svm_of(model: Model) -> SvmClassifier:
    if not isinstance(model.classifier, SvmClassifier):
        raise LivenessError(f"a model of kind {model.classifier.kind!r} cannot be calibrated")
    return model.classifier


def same_projection(one: Model, other: Model) -> bool:
    first, second = svm_of(one), svm_of(other)
    return first.feature_config == second.feature_config and all(
        map(
            np.array_equal,
            *((p.mean, p.scale, p.axes) for p in (first.projection, second.projection)),
        )
    )


def _originals(ensemble: Ensemble) -> _Originals:
    return [(len(svm.support), svm.intercept) for svm in ensemble.svms]


def _uncalibrated(ensemble: Ensemble, originals: _Originals) -> Ensemble:
    pairs = zip(ensemble.svms, originals, strict=False)
    return Ensemble([RbfSvm(m.support[:n], m.weights[:n], b, m.member) for m, (n, b) in pairs])


def _footage(model: Model, index: int, note: TakeNote) -> Footage:
    anchors = svm_of(model).anchors
    own, timeline = anchors.rows(anchors.groups == SITE_GROUPS_FROM + index), None
    whole = 0 < len(own.vectors) == len(note.scores)
    if count := len(note.network_scores):
        arrays = {each.name: model.attachments[f"{index}_{each.name}"] for each in fields(Timeline)}
        shapes = dict.fromkeys(arrays, own.groups.shape)
        shapes |= {"embedded": (count,), "embeddings": (count, EMBEDDING_SIZE)}
        whole &= all(
            array.shape == shapes[name] and (array.dtype.kind == "U") == (name == "gates")
            for name, array in arrays.items()
        )
        timeline = Timeline(**arrays)
    if not whole:
        raise ValueError(f"take {note.name!r} does not fit its vectors")
    return Footage(note.name, note.kind, note.recorded, own.vectors, own.opinions, timeline)
