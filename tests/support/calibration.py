"""A made-up feature space, in which a test decides what each camera and attack looks like.

Axis 0 is high for a print, axis 1 for a screen, and the other axes tell cameras and takes apart.
"""

from dataclasses import replace

import numpy as np

from liveness.calibration.footage import Footage
from liveness.model.base import Binding, Fusion, Model
from liveness.model.bounds import Bounds
from liveness.model.file import load_model
from liveness.model.rbf import Ensemble, Member
from liveness.model.svm import STORED, Anchors, Projection
from liveness.training.solver import Solver

AXES = 8
SEATS = Member(0.5), Member(0.5, stop=4, margin=0.3)
LOOKS = {"live": (0, 0), "print": (0.8, 0), "screen": (0, 0.8)}
DOOR = Binding("door", 640, 480, 0, "dlib")
HAZY = (0.55, 0.1, 0.6, -0.6)
"""A camera on which live faces look much like other cameras' prints."""


def vectors(kind, camera, seed, count=40):
    rng = np.random.default_rng(seed)
    centre = np.zeros(AXES)
    centre[:2] = LOOKS[kind]
    centre[: len(camera)] += camera
    return (centre + rng.normal(0, 0.03, AXES) + rng.normal(0, 0.1, (count, AXES))).astype(STORED)


def take(kind, seed, camera=HAZY, looks=None, opinion=0.0):
    frames = vectors(looks or kind, camera, seed)
    return Footage(f"take{seed}", kind, "", frames, np.full(len(frames), opinion, np.float32))


def takes(*kinds, seed=100, **options):
    return [take(kind, number, **options) for number, kind in enumerate(kinds, seed)]


def made_up_model(template):
    """Return a model of nine such cameras. It saves and loads, but judges no picture."""
    classifier, rng = load_model(template).classifier, np.random.default_rng(0)
    cameras = rng.normal(0, [0.13, 0.13, *[0.2] * (AXES - 2)], (9, AXES))
    parts = [(kind, group) for group in range(9) for kind in LOOKS]
    kinds, groups = (np.repeat(column, 40) for column in zip(*parts, strict=True))
    live = kinds == "live"
    anchors = Anchors(
        np.concatenate([vectors(kind, cameras[g], seed) for seed, (kind, g) in enumerate(parts)]),
        kinds,
        groups,
        np.where(live, 0.5 / live.sum(), 0.5 / (~live).sum()).astype(np.float32),
        np.where(live, 2, -2).astype(np.float32),
    )
    old = classifier.projection
    classifier = replace(
        classifier,
        projection=Projection(old.mean, old.scale, old.axes[:AXES]),
        ensemble=Ensemble([Solver(anchors, s, 3000.0, 200).svm(np.ones_like(live)) for s in SEATS]),
        penalty=3000.0,
        anchors=anchors,
    )
    return Model(classifier, Bounds(0.0, 0.5), Fusion(0.25, Bounds(0.1, 0.6)))


def accepted(model, kind, camera=HAZY, bound="threshold"):
    """Return the share of new takes' frames that reach a bound."""
    frames = np.concatenate([vectors(kind, camera, seed) for seed in range(900, 910)])
    scores = model.classifier.ensemble(frames.astype(np.float32))
    return np.mean(scores >= getattr(model.bounds, bound))
