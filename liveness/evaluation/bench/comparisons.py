"""What `liveness bench` compares. Frames are decoded beforehand, for every contender."""

import itertools
import logging
from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np

from liveness.checker import replay
from liveness.detection.frame import grey
from liveness.evaluation.bench.clips import Clip, crowded, simulated, widened
from liveness.evaluation.bench.peer import RUNTIMES, Peer
from liveness.evaluation.bench.timing import Contender, Result, compare
from liveness.features.histograms import multi_block_lbp
from liveness.images import Image
from liveness.pipeline import ModelFiles, Pipeline

log = logging.getLogger(__name__)

_FRAMES_PER_SCAN = 15


def side_by_side(clips: list[Clip], files: ModelFiles, rounds: int) -> Iterator[list[Result]]:
    cv2.setNumThreads(1)
    products, peers = _products(files), _peers(files)
    if kernels := _kernels(clips[0][0].image):
        yield compare("LBP and 4x4 histograms, 128x128", kernels, rounds)
    yield compare("a face, 640x480", _contenders(peers, products, clips, rarely=True), rounds)
    yield compare("empty scene", _contenders(peers, products, [simulated("empty")]), rounds)
    person = simulated("person")
    pairs = {
        "frame size": {"640x480": clips[:2], "1920x1080": list(map(widened, clips[:2]))},
        "simulated faces": {"one": [person], "ten, 1280x720": [crowded(person)]},
    }
    for (title, pair), (name, pipeline) in itertools.product(pairs.items(), products.items()):
        both = [_product(each, pipeline, shown) for each, shown in pair.items()]
        yield compare(f"{title}, {name}", both, rounds)


def _products(files: ModelFiles) -> dict[str, Pipeline]:
    choices = {"liveness": ModelFiles(files.model)}
    if files.detector:
        choices["liveness --detector"] = ModelFiles(files.model, files.detector)
    return {name: Pipeline(chosen, use_fetched=False) for name, chosen in choices.items()}


def _peers(files: ModelFiles) -> dict[str, Peer]:
    if not (files.detector and files.second_opinion):
        log.warning("no peer: give its files with --detector and --second-opinion")
        return {}
    peers = {}
    for runtime in RUNTIMES:
        try:
            peers[f"peer on {runtime}"] = Peer(runtime, files.detector, files.second_opinion)
        except ImportError:
            log.warning("no peer on %s: it is not installed", runtime)
    return peers


def _contenders(
    peers: dict[str, Peer], products: dict[str, Pipeline], clips: list[Clip], rarely: bool = False
) -> list[Contender]:
    images = [frame.image for clip in clips for frame in clip]
    field = [
        Contender(name, partial(peer.run, images), len(images)) for name, peer in peers.items()
    ]
    if rarely:
        field += [
            Contender(
                f"{name}, detecting twice a second",
                partial(peer.run, images, _FRAMES_PER_SCAN),
                len(images),
            )
            for name, peer in peers.items()
            if "fastest" in name
        ]
    return field + [_product(name, pipeline, clips) for name, pipeline in products.items()]


def _product(name: str, pipeline: Pipeline, clips: list[Clip]) -> Contender:
    def run() -> int:
        return sum(len(decision.faces) for clip in clips for *_, decision in replay(pipeline, clip))

    return Contender(name, run, sum(map(len, clips)))


def _kernels(image: Image) -> list[Contender]:
    try:
        from skimage.feature import local_binary_pattern
    except ImportError:
        log.warning("no kernel comparison: scikit-image is not installed")
        return []
    patch = cv2.resize(grey(image), (128, 128), interpolation=cv2.INTER_AREA)

    def theirs() -> int:
        for _ in range(100):
            codes = local_binary_pattern(patch, 8, 1, "nri_uniform").astype(np.uint8)
            for block in codes.reshape(4, 32, 4, 32).swapaxes(1, 2).reshape(16, -1):
                np.bincount(block, minlength=59)
        return 0

    def ours() -> int:
        for _ in range(5000):
            multi_block_lbp(patch)
        return 0

    return [Contender("scikit-image and NumPy", theirs, 100), Contender("liveness", ours, 5000)]
