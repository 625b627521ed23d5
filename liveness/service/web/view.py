"""The live view: a web page for aiming a camera and understanding its verdicts."""

import asyncio
import base64
import hashlib
import html
import statistics
from collections.abc import Iterable
from importlib.resources import files
from string import Template
from typing import Any
from urllib.parse import urlsplit

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from liveness import overlay
from liveness.client.clock import now
from liveness.client.protocol import Visit
from liveness.client.reading import Reading
from liveness.config.web import ViewConfig
from liveness.service.web import tokens
from liveness.service.web.recent import FrameRecord, Preview, Recent, RecentCamera
from liveness.service.web.server import admitted
from liveness.verdict.reasons import STATES, explain

MAX_CONNECTIONS = 32
_VISITS = 5
_CHART_SECONDS, _RATE_SECONDS = 20.0, 2.0
_PICTURE_PATIENCE = 0.25


class View:
    """The page and its reports. Without a configured token, it makes up one."""

    def __init__(self, config: ViewConfig, recent: Recent) -> None:
        self._recent = recent
        self._names = {name.lower() for name in ("localhost", config.host, *config.names)}
        lasting = tokens.configured_token("view", config.token_file)
        self._token = lasting or tokens.new_token()
        self.token_for_log = "" if lasting else self._token
        self.token_source = (config.token_file or "LIVENESS_VIEW_TOKEN") if lasting else None
        self._page, self._login, self._content_policy = _assemble_pages(bool(lasting))
        self.app = web.Application(middlewares=[self._guard])
        self.app.add_routes([web.get("/", self._serve_page), web.get("/state", self._serve_report)])
        self.app.on_response_prepare.append(self._add_policy)

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        if not self._is_own(host, request):
            raise web.HTTPForbidden(text="Unknown host name. Add it to view.names.\n")
        if origin not in (None, f"http://{host}", f"https://{host}"):
            raise web.HTTPForbidden(text="Other sites may not use the view.\n")
        if not tokens.matches(given := request.query.get("token", ""), self._token):
            heading = "That token is wrong" if given else "This page needs a token"
            page = self._login.safe_substitute(heading=heading)
            raise web.HTTPForbidden(text=page, content_type="text/html")
        with admitted(request):
            return await handler(request)

    def _is_own(self, host: str, request: web.Request) -> bool:
        """Stop DNS rebinding. Any port will do, because a tunnel changes it."""
        try:
            name = urlsplit(f"//{host}").hostname
        except ValueError:
            raise web.HTTPBadRequest(text="The Host header is malformed.\n") from None
        address = request.get_extra_info("sockname", ("",))[0].removeprefix("::ffff:")
        return name in self._names or name == address

    async def _add_policy(self, _: web.Request, response: web.StreamResponse) -> None:
        response.headers["Content-Security-Policy"] = self._content_policy

    async def _serve_page(self, _: web.Request) -> web.Response:
        return web.Response(text=self._page, content_type="text/html")

    async def _serve_report(self, request: web.Request) -> web.Response:
        """Report on the camera that was asked for or, if there is none such, on the first."""
        asked, cameras = now(), self._recent.cameras
        try:
            since = float(request.query.get("since", 0))
        except ValueError:
            raise web.HTTPBadRequest(text="since must be a number.\n") from None
        name = request.query.get("camera", "")
        name = name if name in cameras else next(iter(cameras))
        camera = cameras[name]
        camera.watched = asked
        # The last request's picture is too old by now if the link is slow.
        while camera.frames and not camera.preview and now() < asked + _PICTURE_PATIENCE:
            await asyncio.sleep(0.02)
        report = {"camera": name, "cameras": list(cameras), **_report(camera, since, asked)}
        return web.Response(body=msgspec.json.encode(report), content_type="application/json")


def _report(camera: RecentCamera, since: float, asked: float) -> dict[str, Any]:
    """Return what the page draws. `since` is the `now` of the page's previous report."""
    frames, preview, moment = camera.frames.copy(), camera.preview, now()
    recent = _after(frames, moment - _RATE_SECONDS)
    span = recent[-1].published - recent[0].published if recent else 0
    return {
        "now": moment,
        "verdict": _verdict(camera.reading, asked),
        "picture": _picture(preview) if preview else None,
        "face": recent[-1].face if recent else None,
        "scores": [
            (round(frame.published, 3), round(frame.face.score, 3), frame.face.state)
            for frame in _after(frames, max(since, moment - _CHART_SECONDS))
            if frame.face
        ],
        "fps": (len(recent) - 1) / span if span else None,
        "latency": statistics.median(frame.latency for frame in recent) if recent else None,
        "visits": [_visit(visit) for visit in list(camera.visits.copy())[: -_VISITS - 1 : -1]],
    }


def _after(frames: Iterable[FrameRecord], moment: float) -> list[FrameRecord]:
    return [frame for frame in frames if frame.published > moment]


def _verdict(reading: Reading, asked: float) -> dict[str, Any] | None:
    if not (verdict := reading.verdict):
        return None
    state, reason = reading.status
    return {
        "state": state,
        "reason": reason,
        "explanation": explain(reason),
        "hint": verdict.hint,
        "challenge": verdict.challenge,
        "origin": verdict.origin,
        "calibrated": verdict.calibrated,
        "expires_after": reading.deadline - asked,
    }


def _visit(visit: Visit) -> dict[str, Any]:
    return visit.to_dict() | {"explanation": explain(visit.reason)}


def _picture(preview: Preview) -> dict[str, Any]:
    return {
        "jpeg": base64.b64encode(preview.pictures.preview or b"").decode(),
        "size": preview.pictures.size,
        "marks": overlay.marks(preview.verdict, preview.sighting),
    }


def _assemble_pages(lasting_token: bool) -> tuple[str, Template, str]:
    """Return the page, the form for a token, and a policy that lets them load nothing else."""
    assets = files("liveness.service.web") / "assets"
    markup, login, style, drawing, script = (
        (assets / name).read_text("utf-8")
        for name in ("view.html", "login.html", "view.css", "drawing.js", "view.js")
    )
    script = drawing + script
    setup = msgspec.json.encode({"states": STATES, "colours": overlay.COLOURS}).decode()
    page = Template(markup).substitute(style=style, script=script, setup=html.escape(setup))
    where = (
        "The token is in the file that token_file names, under [view] in service.toml, "
        "or else in the daemon's LIVENESS_VIEW_TOKEN."
        if lasting_token
        else "The daemon makes a new token at each start. Its log has it, after “live view at”."
    )
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    )
    return page, Template(Template(login).safe_substitute(style=style, where=where)), policy


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
