"""The API's answers about the cameras: verdicts, events, visits and health."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import msgspec
from aiohttp import web

from liveness.client.camera_state import SILENCE
from liveness.client.clock import now
from liveness.client.protocol import Verdict
from liveness.service.control.client import Status
from liveness.service.web.api import schema
from liveness.service.web.api.guard import Refusal, Slots, json_response, parse_query
from liveness.service.web.api.openapi import EVENT_STREAM
from liveness.service.web.recent import Recent, RecentCamera
from liveness.service.web.server import IDLE_SECONDS

MAX_WAITING = 64
_RENEWAL = 0.2
"""Seconds after which a waiting request reads the verdict again, though nothing has changed."""
_SILENT = "the daemon is publishing no verdicts"


class CameraRoutes:
    def __init__(self, recent: Recent, status: Callable[[], Status]) -> None:
        self._recent, self._status, self._version = recent, status, version("liveness")
        self._waiting = Slots(MAX_WAITING, "long polls and event streams")
        self._changed = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._closing = False

    def notice(self, old: Verdict | None, new: Verdict) -> None:
        """Wake the waiting requests if a verdict says something new. For the supervisor's thread.

        Waking them for every frame would keep the interpreter from the verdicts.
        """
        if self._waiting.taken and self._loop and (old is None or _gist(old) != _gist(new)):
            self._loop.call_soon_threadsafe(self._wake)

    async def close(self, _: web.Application) -> None:
        """Have every waiting request give its last answer."""
        self._closing = True
        self._wake()

    async def verdict(self, request: web.Request) -> web.Response:
        asked, query = now(), parse_query(request, schema.VerdictQuery)
        name = self._choose(query.camera)
        message = self._message(name, query, asked)
        if query.wait and not _is_live(message):
            with self._waiting.take():
                while not (_is_live(message) or self._closing) and now() < asked + query.wait:
                    await self._change(min(asked + query.wait - now(), _RENEWAL))
                    message = self._message(name, query, asked)
        if message is None:
            raise Refusal(503, _SILENT)
        return json_response(message)

    async def events(self, request: web.Request) -> web.StreamResponse:
        asked, query = now(), parse_query(request, schema.EventsQuery)
        name = self._choose(query.camera)
        camera = self._camera(name)
        response = web.StreamResponse(headers={"Content-Type": EVENT_STREAM})
        told = camera.visits.copy()
        with self._waiting.take():
            await response.prepare(request)
            while self._recent.cameras.get(name) is camera:
                last, visits = self._closing, camera.visits.copy()
                known = set(map(id, told))
                events = [_event("visit", v.to_dict()) for v in visits if id(v) not in known]
                told = visits
                if message := _timed(camera, query, asked):
                    events.append(_event("verdict", message))
                try:
                    async with asyncio.timeout(IDLE_SECONDS):
                        await response.write(b"".join(events) or b": no verdict\n\n")
                except TimeoutError:
                    raise ConnectionResetError("the client does not read") from None
                if last:
                    break
                await self._change(_RENEWAL)
        return response

    async def visits(self, request: web.Request) -> web.Response:
        query = parse_query(request, schema.VisitsQuery)
        cameras = [self._camera(query.camera)] if query.camera else self._recent.cameras.values()
        visits = [visit for camera in cameras for visit in camera.visits.copy()]
        visits.sort(key=lambda visit: visit.start, reverse=True)
        return json_response({"visits": [visit.to_dict() for visit in visits[: query.limit]]})

    async def health(self, request: web.Request) -> web.Response:
        parse_query(request, schema.Query)
        status = self._status()
        problems = [*status.problems]
        problems += [
            f"{camera.name}: {camera.problem or camera.reason}"
            for camera in status.cameras
            if camera.problem or camera.state == "camera_down"
        ]
        if any(_is_silent(camera) for camera in self._recent.cameras.values()):
            problems.append(_SILENT)
        cameras = msgspec.convert(status.cameras, list[schema.CameraHealth], from_attributes=True)
        health = schema.Health("failing" if problems else "ok", self._version, problems, cameras)
        return json_response(health, 503 if problems else 200)

    def _choose(self, name: str) -> str:
        names = list(self._recent.cameras)
        return names[0] if not name and len(names) == 1 else name

    def _camera(self, name: str) -> RecentCamera:
        cameras = self._recent.cameras
        if name not in cameras:
            problem = f"no camera {name!r}" if name else "name a camera"
            raise Refusal(404, f"{problem}; there are: {', '.join(cameras)}")
        return cameras[name]

    def _message(self, name: str, query: schema.EventsQuery, asked: float) -> dict[str, Any] | None:
        return _timed(self._camera(name), query, asked)

    async def _change(self, patience: float) -> None:
        self._loop = asyncio.get_running_loop()
        with suppress(TimeoutError):
            async with asyncio.timeout(0 if self._closing else patience):
                await self._changed.wait()

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()


def _timed(camera: RecentCamera, query: schema.EventsQuery, asked: float) -> dict[str, Any] | None:
    """Return the verdict as a ZeroMQ client would take it, or None if the supervisor is silent."""
    reading = camera.reading
    if reading.verdict is None or _is_silent(camera):
        return None
    if reading.verdict.origin != "camera" and not query.allow_recording:
        reading = reading.refused("not_a_camera")
    return reading.to_dict() | {"expires_after": reading.deadline - asked}


def _is_silent(camera: RecentCamera) -> bool:
    return now() - camera.published > SILENCE


def _is_live(message: dict[str, Any] | None) -> bool:
    return message is not None and message["state"] == "live"


def _gist(verdict: Verdict) -> tuple[object, ...]:
    return verdict.state, verdict.reason, verdict.visit, verdict.hint, verdict.challenge


def _event(kind: str, body: object) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (kind.encode(), msgspec.json.encode(body))
