"""Prometheus metrics, read off the daemon's status at each scrape."""

import contextlib
from collections.abc import Callable, Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from liveness.client.protocol import State
from liveness.config.web import MetricsConfig
from liveness.errors import LivenessError
from liveness.service.control.client import Status

_FIELDS = (
    (CounterMetricFamily, "frames", "Frames judged."),
    (CounterMetricFamily, "busy_seconds", "Time spent on judging frames."),
    (CounterMetricFamily, "outages", "Times that the camera or its worker had to be restarted."),
    (GaugeMetricFamily, "calibrated", "1 if a calibration for this camera is in use."),
    (GaugeMetricFamily, "drift", "1 if the picture has drifted from what was calibrated."),
)


class _Cameras(Collector):
    def __init__(self, status: Callable[[], Status]) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        cameras = self._status().cameras
        states = GaugeMetricFamily(
            "liveness_state", "1 for the present state.", labels=["camera", "state"]
        )
        for camera in cameras:
            for state in get_args(State):
                states.add_metric([camera.name, state], camera.state == state)
        yield states
        for kind, field, text in _FIELDS:
            family = kind(f"liveness_{field}", text, labels=["camera"])
            for camera in cameras:
                family.add_metric([camera.name], getattr(camera, field))
            yield family


@contextlib.contextmanager
def serving_metrics(config: MetricsConfig, status: Callable[[], Status]) -> Iterator[int]:
    """Serve from a thread, and yield the port."""
    registry = CollectorRegistry()
    registry.register(_Cameras(status))
    ProcessCollector(registry=registry)
    try:
        server, _ = start_http_server(config.port, config.host, registry)
    except (OSError, UnicodeError) as error:
        raise LivenessError(
            f"metrics: cannot listen on {config.host} port {config.port}: {error}"
        ) from error
    try:
        yield server.server_port
    finally:
        server.shutdown()
        server.server_close()
