"""The API's routes, put together behind its guard."""

from collections.abc import Callable

from aiohttp import web

from liveness.config.web import ApiConfig
from liveness.service.control.client import Status
from liveness.service.web.api.cameras import CameraRoutes
from liveness.service.web.api.guard import OPENAPI_PATH, guard, json_response
from liveness.service.web.api.media import MediaRoutes
from liveness.service.web.api.openapi import OPERATIONS, document
from liveness.service.web.recent import Recent

MAX_CONNECTIONS = 256


class Api:
    def __init__(
        self, config: ApiConfig, token: str, recent: Recent, status: Callable[[], Status]
    ) -> None:
        self.cameras, media = CameraRoutes(recent, status), MediaRoutes(config)
        self._document = document()
        self.app = web.Application(
            middlewares=[guard(token, config.requests_per_second)],
            client_max_size=int(config.max_megabytes * 1e6),
        )
        for name, operation in OPERATIONS.items():
            routes = media if operation.method == "post" else self.cameras
            self.app.router.add_route(operation.method, operation.path, getattr(routes, name))
        self.app.router.add_get(OPENAPI_PATH, self._serve_document)
        self.app.on_shutdown.append(self.cameras.close)
        self.app.on_cleanup.append(media.close)

    async def _serve_document(self, _: web.Request) -> web.Response:
        return json_response(self._document)
