"""The metrics, as Prometheus reads them."""

import re
from importlib.metadata import version

from prometheus_client.parser import text_string_to_metric_families

from liveness.config.web import MetricsConfig

from support.daemon import Daemon, camera_table, wait_until
from support.view import HOSTILE, fetch, finished_visit, servers

NAME = HOSTILE + ' "\\'


def samples(url, name, path="/metrics", **labels):
    families = text_string_to_metric_families(fetch(url, path).body.decode())
    found = (sample for family in families for sample in family.samples)
    return [s for s in found if s.name == f"liveness_{name}" and labels.items() <= s.labels.items()]


def value(url, name, **labels):
    (sample,) = samples(url, name, **labels)
    return sample.value


def test_visits_are_counted_by_outcome_from_zero():
    with servers([NAME], metrics=MetricsConfig(port=0)) as web:
        url = web.urls["metrics"]
        for outcome in "live", "attack", "attack":
            web.add_visit(finished_visit(outcome, camera=NAME))
        counts = {s.labels["outcome"]: s.value for s in samples(url, "visits_total", camera=NAME)}
        assert counts == {"live": 1, "attack": 2, "undecided": 0}
        assert value(url, "time_to_live_seconds_sum") == 0.8
        assert value(url, "time_to_live_seconds_bucket", le="0.75") == 0
        assert value(url, "time_to_live_seconds_bucket", le="1.0") == 1
        web.set_cameras([NAME, "back"])
        assert value(url, "visits_total", camera="back", outcome="attack") == 0
        assert samples(url, "build_info", path="/", version=version("liveness"))


def test_the_real_daemon_counts_its_visits_and_names_its_model(scene_model):
    camera = camera_table("simulated:person=4,empty=6", model=scene_model, loop=True)
    with Daemon(f"{camera}[metrics]\nport = 0\n") as daemon:
        daemon.wait_for_log("metrics at")
        url = re.search(r"http://\S+", daemon.log)[0]
        wait_until(lambda: value(url, "visits_total", outcome="live"), timeout=90)
        assert value(url, "time_to_live_seconds_count") >= 1
        assert value(url, "model_info", camera="door", model_id=daemon.camera().model_id) == 1
        assert value(url, "problems") == 0
