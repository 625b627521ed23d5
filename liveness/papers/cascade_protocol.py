"""Training and testing image quality plus overlapped LBP: the paper's 30 runs, and a split."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from liveness.errors import LivenessError
from liveness.evaluation.scores import Scores
from liveness.evaluation.tables import Table, percent
from liveness.features.image_quality import MEASURES
from liveness.images import Array
from liveness.model.base import Model
from liveness.model.bounds import Bounds
from liveness.model.cascade import cut_face, nearest_class
from liveness.papers.baselines import TEXTURES, distances, fit_cascade
from liveness.papers.experiment import Experiment, Result, hter, shown, spread
from liveness.papers.faces import Faces
from liveness.papers.folds import development_folds, require_both_classes
from liveness.training import metrics
from liveness.training.fit import bounds_from
from liveness.training.folds import evenly
from liveness.training.jobs import progress

PAPER_MEASURE = "mse"
FRAMES = 10
"""Of each class, for each subject. Half are references and half are tested."""
PARAMETER_SHARE = 15 / 50
PEOPLE_SPLITS, FRAME_SPLITS = 3, 10
_LEAST_SUBJECTS = 3
_MOST_REFERENCES = 1000
_LEAST_LIVE_BOUND = 0.01
_PROTOCOLS = {"shared": "shared", "apart": "kept apart"}


def evaluate(experiment: Experiment, measure: str | None = None) -> Result:
    """With no `measure`, the 30 runs choose theirs, and the split takes the paper's: MSE."""
    splits, faces = experiment.splits, experiment.faces
    unit, subjects = _subjects(faces, experiment.together)
    pictures = faces.describe(cut_face)
    runs, chosen = _thirty_runs(pictures[subjects.ravel()], measure)
    by_method = defaultdict(list)
    for split in progress(splits, "splits"):
        known = _references(faces, experiment.with_faces(split.train, "the training set"))
        test = faces.among(split.test)
        scored = _all_scores(
            pictures[test], pictures[known], faces.live[known], measure or PAPER_MEASURE
        )
        for method, scores in scored.items():
            by_method[method].append(faces.scored(test, scores, 0.0))
    joined = {method: Scores.joined(parts) for method, parts in by_method.items()}
    on_split = {method: hter(scores.score, scores.live) for method, scores in joined.items()}
    rows = [
        [method, *(shown(runs[p][method]) for p in _PROTOCOLS), percent(on_split.get(method))]
        for method in runs["shared"]
    ]
    title = (
        f"HTER in 30 runs on {len(subjects)} {unit} (stage 1: {', '.join(chosen)}), "
        f"and on the test split (stage 1: {measure or PAPER_MEASURE})"
    )
    table = Table(title, ["method", *_PROTOCOLS.values(), "test split"], rows)
    details = {"subjects": len(subjects), "chosen": chosen, "runs": runs, "split": on_split}
    heading = f"Image quality and overlapped LBP on {experiment.name}"
    return experiment.pooled(heading, by_method["cascade"], details, [table])


def train(faces: Faces, measure: str, together: Sequence[Sequence[str]]) -> Model:
    """Keep references of everyone. The live bound comes from folds by person."""
    rows = _references(faces, faces.found)
    pictures, live = faces.describe(cut_face)[rows], faces.live[rows]
    folds = development_folds(faces.takes, faces.take[rows], "person", together)
    scores = np.zeros(len(rows))
    for fold in np.unique(folds):
        inside = folds == fold
        require_both_classes(live[~inside], "a training set")
        cascade = fit_cascade(pictures[~inside], live[~inside], measure)
        scores[inside] = [cascade.stages(face).min() for face in pictures[inside]]
    live_bound = bounds_from(scores, live, np.ones(len(live))).live_bound
    return Model(
        fit_cascade(pictures, live, measure),
        Bounds(0.0, max(live_bound, _LEAST_LIVE_BOUND)),
        notes={
            "method": f"iqa-ovlbp: {measure}",
            "left_out": "fold",
            "frames": len(rows),
            "eer": metrics.equal_error_rate(scores, live),
        },
    )


def partitions(subjects: int) -> Iterator[tuple[Array, dict[str, list[tuple[Array, Array]]]]]:
    """For each split of the subjects, yield the rows that set parameters, and the runs of the rest.

    Rows number a (subject, class, frame) array. Parameter rows and each run are a pair: references
    and tests. Under `apart`, half the subjects give only references and the others only tests.
    """
    rng = np.random.default_rng(0)
    rows = np.arange(subjects * 2 * FRAMES).reshape(subjects, 2, FRAMES)

    def halves(chosen: Array) -> Array:
        return np.array(np.split(rng.permuted(chosen, axis=2), 2, axis=2)).reshape(2, -1)

    for _ in range(PEOPLE_SPLITS):
        setters, rest = np.split(rng.permutation(rows), [round(PARAMETER_SHARE * subjects)])
        runs = defaultdict(list)
        for _ in range(FRAME_SPLITS):
            known, tested = halves(rest)
            runs["shared"].append((known, tested))
            first, second = np.array_split(rng.permutation(rest), 2)
            runs["apart"].append((first.ravel(), second.ravel()))
        yield halves(setters), runs


def _thirty_runs(
    pictures: Array, measure: str | None
) -> tuple[dict[str, dict[str, dict[str, float]]], list[str]]:
    live = np.arange(len(pictures)) // FRAMES % 2 == 0
    methods = progress([*MEASURES, *TEXTURES], "distances")
    between = {method: distances(method, pictures, pictures) for method in methods}

    def error(method: str, known: Array, tested: Array) -> float:
        scores = nearest_class(between[method][np.ix_(tested, known)], live[known])
        return hter(scores, live[tested])

    errors: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in _PROTOCOLS}
    chosen = []
    splits = partitions(len(pictures) // (2 * FRAMES))
    for setters, runs in progress(splits, "runs", PEOPLE_SPLITS):
        on_setters = {name: error(name, *setters) for name in MEASURES}
        chosen.append(measure or min(on_setters, key=on_setters.__getitem__))
        for protocol, found in errors.items():
            for known, tested in runs[protocol]:
                for method in between:
                    found[method].append(error(method, known, tested))
                two = _cascade_scores(pictures[tested], pictures[known], live[known], chosen[-1])
                for method in ("ovlbp+lda", "cascade"):
                    found[method].append(hter(two[method], live[tested]))
    return {p: {m: spread(v) for m, v in found.items()} for p, found in errors.items()}, chosen


def _cascade_scores(faces: Array, references: Array, live: Array, measure: str) -> dict[str, Array]:
    cascade = fit_cascade(references, live, measure)
    first, second = np.array([cascade.stages(face) for face in faces]).T
    return {measure: first, "ovlbp+lda": second, "cascade": np.minimum(first, second)}


def _all_scores(faces: Array, references: Array, live: Array, measure: str) -> dict[str, Array]:
    scores = {name: nearest_class(distances(name, faces, references), live) for name in TEXTURES}
    return scores | _cascade_scores(faces, references, live, measure)


def _subjects(faces: Faces, together: Sequence[Sequence[str]]) -> tuple[str, Array]:
    """Return rows as (subject, class, frame), live first.

    A subject is a person seen both live and in attacks. Where most people are not, it is a camera.
    """
    alias = {camera: names[0] for names in together for camera in names}
    cameras = [alias.get(take.camera, take.camera) for take in faces.takes]
    people = [t.person and f"{c}/{t.person}" for c, t in zip(cameras, faces.takes, strict=True)]
    found = {}
    for unit, names in (("people", people), ("cameras", cameras)):
        rows = _spread_rows(faces, names, faces.found)
        whole = Counter(
            name for (name, _), chosen in rows.items() if name and len(chosen) == FRAMES
        )
        found[unit] = [[rows[n, True], rows[n, False]] for n, count in whole.items() if count == 2]
    unit = max(found, key=lambda each: len(found[each]))
    if len(found[unit]) < _LEAST_SUBJECTS:
        raise LivenessError(
            f"the protocol needs {_LEAST_SUBJECTS} people or cameras with {FRAMES} live and "
            f"{FRAMES} attack faces each, found {len(found[unit])}"
        )
    return unit, np.array(found[unit])


def _references(faces: Faces, mask: Array) -> Array:
    """Take the paper's number of frames of each person and class, within a limit on them all."""
    names = [f"{take.camera}/{take.person or take.name}" for take in faces.takes]
    return evenly(np.concatenate(list(_spread_rows(faces, names, mask).values())), _MOST_REFERENCES)


def _spread_rows(faces: Faces, names: Sequence[str], mask: Array) -> dict[tuple[str, bool], Array]:
    rows = defaultdict(list)
    for row in np.flatnonzero(mask):
        rows[names[faces.take[row]], bool(faces.live[row])].append(row)
    return {key: evenly(np.array(found), FRAMES) for key, found in rows.items()}
