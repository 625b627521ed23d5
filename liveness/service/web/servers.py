"""The daemon's one handle on everything that it serves over HTTP.

aiohttp and each server's module are imported only if the config turns that server on.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Self

from liveness.client.clock import now
from liveness.client.protocol import Verdict, Visit
from liveness.config.loading import Config
from liveness.config.web import ApiConfig, MetricsConfig, ViewConfig
from liveness.service.control.client import Status
from liveness.service.web import tokens
from liveness.service.web.addresses import base_urls
from liveness.service.web.recent import Recent
from liveness.service.worker.pictures import Pictures
from liveness.verdict.sighting import Sighting

if TYPE_CHECKING:
    from aiohttp.web import Application

    from liveness.service.web.api.app import Api
    from liveness.service.web.metrics import Metrics

_WATCHED_SECONDS, _FAREWELL_SECONDS = 2.0, 0.5

log = logging.getLogger(__name__)


class WebServers:
    """A context manager that listens on entry, or raises LivenessError. No other call blocks."""

    def __init__(self, config: Config, status: Callable[[], Status]) -> None:
        self._config, self._status = config, status
        self._recent = Recent()
        self._api: Api | None = None
        self._metrics: Metrics | None = None
        self._announcements: list[str] = []
        self.urls: dict[str, str] = {}
        """An address of each running server, by the name of its section."""

    def __enter__(self) -> Self:
        config = self._config
        self.set_cameras([camera.name for camera in config.camera])
        with ExitStack() as self._stack:
            if config.view:
                self._start_view(config.view)
            if config.metrics:
                self._start_metrics(config.metrics)
            if config.api:
                self._start_api(config.api)
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack:
            if any(now() - c.watched < _WATCHED_SECONDS for c in self._recent.cameras.values()):
                time.sleep(_FAREWELL_SECONDS)  # so that an open page learns why the daemon goes

    def announce(self) -> None:
        for line in self._announcements:
            log.info("%s", line)

    def set_cameras(self, names: list[str]) -> None:
        """Follow a reload."""
        if self._config.view or self._config.api:
            self._recent.set_cameras(names)
        if self._metrics:
            self._metrics.set_cameras(names)

    def show(self, verdict: Verdict, sighting: Sighting | None) -> None:
        """Note a verdict that has just been published. A heartbeat has no sighting."""
        if camera := self._recent.cameras.get(verdict.camera):
            previous = camera.reading.verdict
            camera.note(verdict, sighting)
            if self._api:
                self._api.cameras.notice(previous, verdict)

    def add_visit(self, visit: Visit) -> None:
        if camera := self._recent.cameras.get(visit.camera):
            camera.visits.append(visit)
        if self._metrics:
            self._metrics.count(visit)

    def wants_preview(self, camera: str) -> bool:
        """Say whether a browser waits for a new picture. Ask again after every `illustrate`."""
        return camera in self._recent.cameras and self._recent.cameras[camera].wants_preview()

    def illustrate(self, camera: str, captured: float, pictures: Pictures) -> None:
        """Add the picture of the frame that was captured then, after its verdict was shown."""
        if pictures.preview and camera in self._recent.cameras:
            self._recent.cameras[camera].illustrate(captured, pictures)

    def _start_view(self, config: ViewConfig) -> None:
        from liveness.service.web.view import MAX_CONNECTIONS, View

        view = View(config, self._recent)
        path = f"/?token={view.token_for_log}"
        self._serve("view", "live view", path, view.app, config, MAX_CONNECTIONS)
        if view.token_source:
            self._announcements.append(f"the view's token is in {view.token_source}")

    def _start_metrics(self, config: MetricsConfig) -> None:
        from liveness.service.web.metrics import MAX_CONNECTIONS, Metrics

        self._metrics = Metrics(self._status)
        self._metrics.set_cameras([camera.name for camera in self._config.camera])
        self._serve("metrics", "metrics", "/metrics", self._metrics.app, config, MAX_CONNECTIONS)

    def _start_api(self, config: ApiConfig) -> None:
        from liveness.service.web.api.app import MAX_CONNECTIONS, Api

        source = config.token_file or "LIVENESS_API_TOKEN"
        if not (token := tokens.configured_token("api", config.token_file)):
            source = str(Path(self._config.state_dir, "api.token"))
            token = tokens.stored_token("api", Path(source))
        self._api = Api(config, token, self._recent, self._status)
        self._serve("api", "HTTP API", "/v1", self._api.app, config, MAX_CONNECTIONS)
        self._announcements.append(f"the API's token is in {source}")

    def _serve(
        self,
        section: str,
        title: str,
        path: str,
        app: Application,
        config: ViewConfig | MetricsConfig | ApiConfig,
        max_connections: int,
    ) -> None:
        from liveness.service.web.server import HttpServer

        server = HttpServer(section, app, config.host, config.port, max_connections)
        urls = [
            base + path for base in base_urls(config.host, self._stack.enter_context(server).port)
        ]
        self.urls[section] = urls[0]
        self._announcements += [f"{title} at {url}" for url in urls]
