"""Prometheus metrics: read off the daemon's status at each scrape, and counted from its visits."""

from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import get_args

from aiohttp import web
from prometheus_client import CollectorRegistry, Counter, Histogram, Info, ProcessCollector
from prometheus_client.aiohttp import make_aiohttp_handler
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from liveness.client.protocol import PROTOCOL, Outcome, State, Visit
from liveness.service.control.client import Status
from liveness.service.web.server import admitted

MAX_CONNECTIONS = 32
_SECONDS_TO_LIVE = (0.25, 0.5, 0.75, 1, 1.5, 2, 3, 5, 10)
_FIELDS = (
    (CounterMetricFamily, "frames", "Frames judged."),
    (CounterMetricFamily, "busy_seconds", "Time spent on judging frames."),
    (CounterMetricFamily, "outages", "Times that the camera or its worker had to be restarted."),
    (GaugeMetricFamily, "calibrated", "1 if a calibration for this camera is in use."),
    (GaugeMetricFamily, "drift", "1 if the picture has drifted from what was calibrated."),
)


class _StatusCollector(Collector):
    def __init__(self, status: Callable[[], Status]) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status = self._status()
        states = GaugeMetricFamily(
            "liveness_state", "1 for the present state.", labels=["camera", "state"]
        )
        models = InfoMetricFamily("liveness_model", "The model in use.", labels=["camera"])
        for camera in status.cameras:
            models.add_metric([camera.name], {"model_id": camera.model_id})
            for state in get_args(State):
                states.add_metric([camera.name, state], camera.state == state)
        yield from (states, models)
        for kind, field, text in _FIELDS:
            family = kind(f"liveness_{field}", text, labels=["camera"])
            for camera in status.cameras:
                family.add_metric([camera.name], getattr(camera, field))
            yield family
        text = "Faults of the daemon itself, such as an audit trail that cannot be written."
        yield GaugeMetricFamily("liveness_problems", text, len(status.problems))


class Metrics:
    def __init__(self, status: Callable[[], Status]) -> None:
        registry = CollectorRegistry()
        registry.register(_StatusCollector(status))
        ProcessCollector(registry=registry)
        build = Info("liveness_build", "The daemon's version.", registry=registry)
        build.info({"version": version("liveness"), "protocol": PROTOCOL})
        self._visits = Counter(
            "liveness_visits", "Finished visits.", ["camera", "outcome"], registry=registry
        )
        self._seconds_to_live = Histogram(
            "liveness_time_to_live_seconds",
            "From a visit's start to its first `live`.",
            ["camera"],
            buckets=_SECONDS_TO_LIVE,
            registry=registry,
        )
        self._export = make_aiohttp_handler(registry)
        self.app = web.Application()
        self.app.router.add_get("/{any_path:.*}", self._scrape)

    def set_cameras(self, names: list[str]) -> None:
        """Start each series at 0, or `increase()` would miss its first visit."""
        for name in names:
            self._seconds_to_live.labels(name)
            for outcome in get_args(Outcome):
                self._visits.labels(name, outcome)

    def count(self, visit: Visit) -> None:
        self._visits.labels(visit.camera, visit.outcome).inc()
        if visit.seconds_to_live is not None:
            self._seconds_to_live.labels(visit.camera).observe(visit.seconds_to_live)

    async def _scrape(self, request: web.Request) -> web.StreamResponse:
        with admitted(request):
            return await self._export(request)
