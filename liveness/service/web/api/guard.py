"""Who may use the API and how often, and the one form that every refusal takes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import msgspec
from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware

from liveness.service.web import tokens
from liveness.service.web.api.schema import Error, Query
from liveness.service.web.server import admitted

OPENAPI_PATH = "/openapi.json"
_Query = TypeVar("_Query", bound=Query)
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


class Refusal(Exception):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


def json_response(body: object, status: int = 200) -> web.Response:
    encoded = msgspec.json.encode(body)
    return web.Response(body=encoded, status=status, content_type="application/json")


def parse_query(request: web.Request, kind: type[_Query]) -> _Query:
    query = dict(request.query)
    if len(query) != len(request.query):
        raise Refusal(400, "a parameter is repeated")
    try:
        return msgspec.convert(query, kind, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Refusal(400, f"bad parameter: {error}") from None


class Slots:
    """Room for so many requests of one kind at a time."""

    def __init__(self, count: int, what: str) -> None:
        self._count, self._what = count, what
        self.taken = 0

    @contextmanager
    def take(self) -> Iterator[None]:
        if self.taken >= self._count:
            raise Refusal(429, f"over the limit of {self._count} {self._what} at a time")
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1


class _TokenBucket:
    def __init__(self, rate: int) -> None:
        self._rate, self._level, self._filled = rate, float(rate), time.monotonic()

    def take(self) -> None:
        now = time.monotonic()
        self._level = min(self._level + (now - self._filled) * self._rate, self._rate)
        self._filled = now
        if self._level < 1:
            raise Refusal(429, f"over the limit of {self._rate} requests a second")
        self._level -= 1


def guard(token: str, requests_per_second: int) -> Middleware:
    """Requests without the token use up nothing that those with it need."""
    bucket = _TokenBucket(requests_per_second)

    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path == OPENAPI_PATH:
            return await handler(request)
        scheme, _, given = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
        if scheme.lower() != "bearer" or not tokens.matches(given, token):
            raise Refusal(401, "send the API's token in the header `Authorization: Bearer TOKEN`")
        bucket.take()
        with admitted(request):
            return await handler(request)

    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await check(request, handler)
        except Refusal as refusal:
            response = json_response(Error(str(refusal)), refusal.status)
            response.headers.update(_HEADERS.get(refusal.status, {}))
        except web.HTTPClientError as error:  # the router's
            response = json_response(Error(f"{error.reason}; see {OPENAPI_PATH}"), error.status)
            if hdrs.ALLOW in error.headers:
                response.headers[hdrs.ALLOW] = error.headers[hdrs.ALLOW]
        return response

    return middleware
