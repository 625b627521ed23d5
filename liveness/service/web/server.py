"""Running an aiohttp application beside the supervisor, within limits on its connections.

aiohttp limits neither the number of connections nor the time that a peer takes to read, so the
connections are accepted and watched here.
"""

import asyncio
import logging
import math
import resource
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

from aiohttp import web
from aiohttp.http import HttpProcessingError

from liveness.service.web.addresses import listen

IDLE_SECONDS = 10.0
"""What a peer gets to read an answer and send its next request."""
_SHUTDOWN_SECONDS = 0.5

log = logging.getLogger(__name__)


@dataclass
class _Connection:
    socket: socket.socket
    deadline: float
    transport: asyncio.Transport | None = None
    trusted: bool = False
    """It has made a request that passed the guards."""


_CONNECTIONS = web.AppKey("connections", dict[object, _Connection])


@contextmanager
def admitted(request: web.Request) -> Iterator[None]:
    """Keep a connection open while its request is answered, which must limit its own time."""
    connection = request.app[_CONNECTIONS].get(request.protocol)
    if connection is None:
        raise ConnectionResetError
    connection.trusted, connection.deadline = True, math.inf
    try:
        yield
    finally:
        connection.deadline = time.monotonic() + IDLE_SECONDS


class HttpServer:
    """Serves from one thread, between `__enter__` and `__exit__`. `section` names it in errors."""

    def __init__(
        self, section: str, app: web.Application, host: str, port: int, max_connections: int
    ) -> None:
        self._section, self._app, self._address = section, app, (host, port)
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._limit = max(max_connections * min(descriptors, 1024) // 1024, 2)
        self._connections = app[_CONNECTIONS] = {}
        app.on_response_prepare.append(_add_headers)

    def __enter__(self) -> Self:
        self._listener = listen(self._section, *self._address)
        self.port: int = self._listener.getsockname()[1]
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self.loop, self._stop = self._runner.get_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, name=self._section, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    def _run(self) -> None:
        with self._listener, self._runner:
            self._runner.run(self._serve())

    async def _serve(self) -> None:
        runner = web.AppRunner(
            self._app,
            access_log=None,  # a request line may hold the token
            logger=log,
            auto_decompress=False,
            handler_cancellation=True,
            shutdown_timeout=_SHUTDOWN_SECONDS,
        )
        await runner.setup()
        assert runner.server
        tasks = [asyncio.create_task(job) for job in (self._accept(runner.server), self._sweep())]
        await self._stop.wait()
        for task in tasks:
            task.cancel()
        await runner.cleanup()
        for protocol in list(self._connections):
            self._drop(protocol)
        await asyncio.sleep(0)  # a transport closes its socket on the loop's next turn

    async def _accept(self, server: web.Server) -> None:
        """One at a time: asyncio's own server takes a whole backlog before anyone can count."""
        while True:
            try:
                peer, _ = await self.loop.sock_accept(self._listener)
                await self._make_room()
                await self._connect(server(), peer)
            except OSError:  # the peer has left already, or descriptors are short
                await asyncio.sleep(0.05)

    async def _connect(self, protocol: web.RequestHandler, peer: socket.socket) -> None:
        new = self._connections[protocol] = _Connection(peer, time.monotonic() + IDLE_SECONDS)
        new.transport, _ = await self.loop.connect_accepted_socket(lambda: protocol, peer)

    async def _make_room(self) -> None:
        """Drop the longest idle connection, so that idle ones cannot lock a real client out."""
        self._forget_closed()
        if len(self._connections) >= self._limit:
            rank = {key: (c.trusted, c.deadline) for key, c in self._connections.items()}
            self._drop(min(rank, key=rank.__getitem__))
            await asyncio.sleep(0.002)  # so that a flood leaves the interpreter to the verdicts

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(IDLE_SECONDS / 10)
            self._forget_closed()
            now = time.monotonic()
            for protocol in [key for key, c in self._connections.items() if c.deadline < now]:
                self._drop(protocol)

    def _forget_closed(self) -> None:
        for protocol in [key for key, c in self._connections.items() if c.socket.fileno() < 0]:
            del self._connections[protocol]

    def _drop(self, protocol: object) -> None:
        connection = self._connections.pop(protocol)
        if connection.transport and connection.socket.fileno() >= 0:
            connection.transport.abort()  # `close` would wait for the peer to read


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers["Server"] = "liveness"
    response.headers["Cache-Control"] = "no-store"
    response.headers["Referrer-Policy"] = "no-referrer"
    response.headers["X-Content-Type-Options"] = "nosniff"


def _is_our_fault(record: logging.LogRecord) -> bool:
    """A malformed request is the peer's affair, and its error would quote the token."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | web.RequestPayloadError | ConnectionError)


log.addFilter(_is_our_fault)
