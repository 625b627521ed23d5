"""The live view's HTTP server: who may ask, and the two things they may ask for."""

import base64
import hashlib
import html
import logging
import secrets
import socket
import sys
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from socketserver import ThreadingTCPServer
from string import Template
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import msgspec

from liveness.overlay import COLOURS
from liveness.service.web.view_state import ViewState
from liveness.verdict.reasons import STATES

MAX_CONNECTIONS = 32
IDLE_SECONDS = 10
log = logging.getLogger(__name__)


class ViewServer(ThreadingTCPServer):
    """One thread a connection, so a browser that stops reading holds up only itself."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = MAX_CONNECTIONS

    def __init__(
        self,
        host: str,
        port: int,
        names: Iterable[str],
        token: str,
        boards: Mapping[str, ViewState],
    ) -> None:
        self.names = {name.lower() for name in ("localhost", host, *names)}
        self.token = token
        self.boards = boards
        self.page, self.content_policy = _assemble_page(list(boards))
        self._connections: set[socket.socket] = set()
        self._connections_lock = threading.Lock()
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        with self._connections_lock:
            self._connections.add(request)
            return len(self._connections) <= MAX_CONNECTIONS

    def close_request(self, request: Any) -> None:
        with self._connections_lock:
            self._connections.discard(request)
        super().close_request(request)

    def server_close(self) -> None:
        """Hang up on open pages too: their token ends with this server."""
        with self._connections_lock:
            for connection in self._connections:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
        super().server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # a browser may leave at any moment
            log.exception("the view failed to answer a request")


class _Handler(BaseHTTPRequestHandler):
    server: ViewServer
    protocol_version = "HTTP/1.1"
    timeout = IDLE_SECONDS
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        try:
            self._route()
        except ValueError:
            self._refuse(HTTPStatus.BAD_REQUEST, "The request is malformed.")

    def _route(self) -> None:
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query, max_num_fields=8))
        host, origin = self.headers.get("Host", ""), self.headers.get("Origin")
        if not self._is_own(host):
            self._refuse(HTTPStatus.FORBIDDEN, "Unknown host name. Add it to view.names.")
        elif origin not in (None, f"http://{host}", f"https://{host}"):
            self._refuse(HTTPStatus.FORBIDDEN, "Other sites may not use the view.")
        elif not secrets.compare_digest(
            query.get("token", "").encode(), self.server.token.encode()
        ):
            self._refuse(HTTPStatus.FORBIDDEN, "Wrong token. The daemon logs the page's address.")
        elif url.path == "/":
            self._send(HTTPStatus.OK, "text/html; charset=utf-8", self.server.page)
        elif url.path == "/state" and (board := self.server.boards.get(query.get("camera", ""))):
            report = board.report(float(query.get("since", 0)))
            self._send(HTTPStatus.OK, "application/json", msgspec.json.encode(report))
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "No such page or camera.")

    def _is_own(self, host: str) -> bool:
        """Stop DNS rebinding. Any port will do, because a tunnel changes it."""
        name = urlsplit(f"//{host}").hostname
        address = self.connection.getsockname()[0].removeprefix("::ffff:")
        return name in self.server.names or name == address

    def _refuse(self, status: HTTPStatus, text: str) -> None:
        self.close_connection = True
        self._send(status, "text/plain; charset=utf-8", f"{text}\n".encode())

    def _send(self, status: HTTPStatus, content_type: str, body: bytes) -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", self.server.content_policy)
        self.send_header("Cache-Control", "no-store")
        self.send_header("Referrer-Policy", "no-referrer")
        self.send_header("X-Content-Type-Options", "nosniff")
        if self.close_connection:
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Keep request lines out of the log: they hold the token."""


def _assemble_page(cameras: list[str]) -> tuple[bytes, str]:
    """Return the page as one document, and a policy that lets it run and load nothing else."""
    assets = files("liveness.service.web") / "assets"
    markup, style, script = (
        (assets / f"view.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    setup = msgspec.json.encode({"cameras": cameras, "states": STATES, "colours": COLOURS})
    page = Template(markup).substitute(
        style=style, script=script, setup=html.escape(setup.decode())
    )
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    )
    return page.encode(), policy


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
