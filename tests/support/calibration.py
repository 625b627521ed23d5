"""A made-up feature space, in which a test decides what each camera and attack looks like.

Axis 0 is high for a print, axis 1 for a screen, and the other axes tell cameras and takes apart.
Texture and the network see the same.
"""

from dataclasses import replace

import numpy as np

from liveness.calibration.footage import Footage, Timeline
from liveness.features.embedding import EMBEDDING_SIZE
from liveness.model.base import Binding, Fusion, Model
from liveness.model.bounds import Bounds
from liveness.model.confirmer import Confirmer, combined
from liveness.model.file import load_model, shipped_model_path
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
    opinions = np.full(len(frames), opinion, np.float32)
    return Footage(f"take{seed}", kind, "", frames, opinions, timeline(frames))


def timeline(frames):
    """Ten frames a second of one face that keeps turning, so that only scores keep it out."""
    times, zeros = np.arange(len(frames)) / 10, np.zeros(len(frames), int)
    embeddings = np.pad(frames[::3], ((0, 0), (0, EMBEDDING_SIZE - AXES)))
    attempts, gates = np.arange(len(frames)) // 20, np.full(len(frames), "")
    return Timeline(times, attempts, zeros, gates, times, times, zeros, times[::3], embeddings)


def takes(*kinds, seed=100, **options):
    return [take(kind, number, **options) for number, kind in enumerate(kinds, seed)]


def made_up_model():
    """Return a model of nine such cameras. It saves and loads, but judges no picture."""
    classifier, rng = load_model(shipped_model_path()).classifier, np.random.default_rng(0)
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
    ones = np.ones(EMBEDDING_SIZE, np.float32)
    confirmer = Confirmer(
        Projection(0 * ones, ones, np.eye(AXES, EMBEDDING_SIZE, dtype=np.float32)),
        Ensemble(classifier.ensemble.svms[:1]),
        3000.0,
        anchors,
        np.zeros(EMBEDDING_SIZE + 1, np.float32),
        0.6,
        Bounds(0.0, 0.3),
    )
    fusion = Fusion(0.25, Bounds(0.1, 0.6))
    return Model(classifier, Bounds(0.0, 0.5), fusion, confirmer=confirmer)


def whole_scores(model, frames):
    frames = frames.astype(np.float32)
    margin = model.classifier.ensemble(frames) - model.bounds.threshold
    return combined(model.confirmer.ensemble(frames), margin, model.confirmer.texture_weight)


def accepted(model, kind, camera=HAZY, bound="threshold"):
    """Return the share of new takes' frames that reach a bound."""
    frames = np.concatenate([vectors(kind, camera, seed) for seed in range(900, 910)])
    return np.mean(whole_scores(model, frames) >= getattr(model.confirmer.bounds, bound))
