"""The daemon's one handle on everything that it serves over HTTP."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

from liveness.client.protocol import Verdict
from liveness.config.loading import Config
from liveness.service.control.client import Status
from liveness.service.web.view import View
from liveness.service.worker.pictures import Pictures
from liveness.verdict.sighting import Sighting

log = logging.getLogger(__name__)


class WebServers:
    """A context manager that listens on entry, or raises LivenessError."""

    def __init__(self, config: Config, status: Callable[[], Status]) -> None:
        self._config, self._status = config, status
        self._view = View(config.view, [c.name for c in config.camera]) if config.view else None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if self._view:
                stack.enter_context(self._view)
            if self._config.metrics:
                from liveness.service.web.metrics import serving_metrics

                self._port = stack.enter_context(
                    serving_metrics(self._config.metrics, self._status)
                )
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def announce(self) -> None:
        if self._view:
            log.info("live view at %s", self._view.url)
        if self._config.metrics:
            log.info("metrics at http://%s:%d/metrics", self._config.metrics.host, self._port)

    def set_cameras(self, names: list[str]) -> None:
        """Follow a reload."""

    def show(self, verdict: Verdict, sighting: Sighting | None) -> None:
        if self._view:
            self._view.show(verdict, sighting)

    def add_visit(self, visit: object) -> None:
        """Note a finished visit."""

    def wants_preview(self, camera: str) -> bool:
        return self._view is not None and self._view.wants_preview(camera)

    def illustrate(self, camera: str, captured: float, pictures: Pictures) -> None:
        if self._view and pictures.preview:
            self._view.illustrate(camera, captured, pictures)
