"""What a calibrated model remembers, so that it can be extended with nothing but its own file.

A vector means something only under the projection that made it. So the takes live in the model,
beside that projection and the anchors that it came with, and no upgrade can part them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Literal

import msgspec
import numpy as np

from liveness.calibration.footage import Footage
from liveness.errors import LivenessError
from liveness.images import Array
from liveness.model.base import Fusion, Model
from liveness.model.bounds import Bounds
from liveness.model.drift import SITE_GROUPS_FROM
from liveness.model.rbf import Ensemble, RbfSvm
from liveness.model.svm import Anchors, SvmClassifier

NOTE = "calibration"
Shares = dict[str, tuple[float, float]]
"""For each label, the shares of its frames that reach the threshold and the live bound."""


class TakeNote(msgspec.Struct, frozen=True):
    name: str
    kind: str
    recorded: str
    scores: list[float]
    """From a fit that left the take out: what a later calibration has to match."""


class Notes(msgspec.Struct, frozen=True, rename={"base_svms": "base_machines"}):
    """The take at index n has the anchors of group SITE_GROUPS_FROM + n."""

    takes: list[TakeNote]
    anchor_shares: Shares
    max_apcer: float | None
    base_svms: list[tuple[int, float]]
    """The uncalibrated ensemble: a count of each SVM's first support vectors, and an intercept."""
    base_bounds: Bounds
    base_fusion: Fusion | None
    format: Literal[1] = 1


@dataclass(frozen=True)
class Contents:
    """A model taken apart. One that was never calibrated has no `notes` and no `takes`."""

    model: Model
    classifier: SvmClassifier
    base: Anchors
    notes: Notes | None
    takes: list[Footage]

    @classmethod
    def of(cls, model: Model) -> "Contents":
        classifier = model.classifier
        if not isinstance(classifier, SvmClassifier):
            raise LivenessError(f"a model of kind {classifier.kind!r} cannot be calibrated")
        anchors = classifier.anchors
        base = anchors.rows(anchors.groups < SITE_GROUPS_FROM)
        if min(len(set(base.groups[side])) for side in (base.live, ~base.live)) < 2:
            raise LivenessError("the model carries too few anchor vectors to be calibrated")
        if NOTE not in model.notes:
            return cls(model, classifier, base, None, [])
        try:
            notes = msgspec.convert(model.notes[NOTE], Notes)
            takes = [_footage(anchors, *numbered) for numbered in enumerate(notes.takes)]
        except ValueError as error:
            raise LivenessError(
                f"the calibration's list of takes is damaged, or of a newer release ({error})"
            ) from error
        return cls(model, classifier, base, notes, takes)

    @property
    def uncalibrated_ensemble(self) -> Ensemble:
        if self.notes is None:
            return self.classifier.ensemble
        pairs = zip(self.classifier.ensemble.svms, self.notes.base_svms, strict=False)
        return Ensemble([RbfSvm(m.support[:n], m.weights[:n], b, m.member) for m, (n, b) in pairs])

    @property
    def uncalibrated_bounds(self) -> tuple[Bounds, Fusion | None]:
        if self.notes:
            return self.notes.base_bounds, self.notes.base_fusion
        return self.model.bounds, self.model.fusion


def joined(parts: Sequence[Anchors]) -> Anchors:
    return Anchors(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(Anchors)))


def as_anchors(takes: Sequence[Footage], weights: Array) -> Anchors:
    """Spread each take's weight over its frames."""
    sizes = np.array([len(take.vectors) for take in takes])
    return Anchors(
        np.concatenate([take.vectors for take in takes]),
        np.repeat([take.kind for take in takes], sizes),
        np.repeat(SITE_GROUPS_FROM + np.arange(len(takes)), sizes),
        np.repeat(weights / sizes, sizes).astype(np.float32),
        np.concatenate([take.opinions for take in takes]),
    )


def _footage(anchors: Anchors, index: int, note: TakeNote) -> Footage:
    own = anchors.rows(anchors.groups == SITE_GROUPS_FROM + index)
    if not 0 < len(own.vectors) == len(note.scores):
        raise ValueError(f"take {note.name!r} does not fit its vectors")
    return Footage(note.name, note.kind, note.recorded, own.vectors, own.opinions)
