"""Scripted verdicts on the simulated scene, and HTTP servers that they are shown to."""

import http.client
import json
import threading
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode, urlsplit

from liveness.client.protocol import LIFETIME, FaceVerdict, Scores, Verdict, Visit
from liveness.config.loading import CameraConfig, Config
from liveness.detection.pose import TEMPLATE, Pose
from liveness.service.web.servers import WebServers
from liveness.service.worker import pictures
from liveness.simulation.scene import Act, Scene
from liveness.verdict.sighting import FaceSighting, Sighting

HOSTILE = "<b>front/#+ door"
FRAME = Scene([Act("person", 1)]).frame_at(0)
POSE = Pose(320 + 212j, 66)
BOX = POSE.box(640, 480)
POINTS = tuple((POSE.at(point).real, POSE.at(point).imag) for point in TEMPLATE)


def judged(state="live", reason="passed", score=1.25, camera="front", age=0.0, **fields):
    """Return the verdict and sighting of FRAME, captured `age` seconds ago."""
    seen = state not in ("no_face", "camera_down")
    faces = (FaceVerdict(7, BOX, state, reason, score, -0.25, 0.5),) if seen else ()
    at = time.time() - age
    fields = {"origin": "simulated", "calibrated": False, "faces": faces, **fields}
    verdict = Verdict(camera, "run", 1, at, at + LIFETIME, state, reason, **fields)
    sighted = (FaceSighting(7, BOX, score, points=POINTS),) if seen else ()
    return verdict, Sighting(at, sighted, -0.25, 0.5, at)


def show(view, state="live", *args, **kwargs):
    """Hand the view one frame as the daemon does: with a picture only if it asks for one."""
    verdict, sighting = judged(state, *args, **kwargs)
    preview = state != "camera_down" and view.wants_preview(verdict.camera)
    view.show(verdict, sighting)
    if shown := pictures.encode(FRAME, sighting, pictures.Wanted(preview=preview)):
        view.illustrate(verdict.camera, sighting.captured, shown)
    return verdict


@contextmanager
def playing(web, *verdict, **details):
    """Show one verdict 30 times a second, from before the block until its end."""
    stop = threading.Event()

    def play():
        while not stop.wait(1 / 30):
            show(web, *verdict, **details)

    show(web, *verdict, **details)
    thread = threading.Thread(target=play)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def finished_visit(outcome="live", reason="passed", camera="front", start=1_800_000_000.0):
    to_live = 0.8 if outcome == "live" else None
    scores = Scores(0.1, 0.6, 1.2)
    return Visit(camera, f"v{start}", start, 4.2, outcome, reason, scores, to_live, "m1", "camera")


def servers(cameras=("front",), **keys):
    """Return the servers of a config with these keys, with no daemon behind them."""
    config = Config(camera=tuple(CameraConfig(name=name) for name in cameras), **keys)
    return WebServers(config, lambda: SimpleNamespace(cameras=[], problems=[]))


def address(url):
    return urlsplit(url).hostname, urlsplit(url).port


def fetch(url, path, headers=(), body=None, **query):
    """Ask the server of `url` for `path`, with the token of `url` unless another is given."""
    query = dict(parse_qsl(urlsplit(url).query)) | query
    with closing(http.client.HTTPConnection(*address(url), timeout=150)) as connection:
        method = "GET" if body is None else "POST"
        connection.request(method, f"{path}?{urlencode(query)}", body, dict(headers))
        response = connection.getresponse()
        content = response.read()
    is_json = response.headers.get_content_type() == "application/json"
    parsed = json.loads(content) if is_json else None
    return SimpleNamespace(
        status=response.status, headers=response.headers, body=content, json=parsed
    )
