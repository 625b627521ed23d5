"""The API's OpenAPI 3.1 document."""

from importlib.metadata import version
from typing import Any, NamedTuple

import msgspec

from liveness.service.web.api import schema

JSON, EVENT_STREAM = "application/json", "text/event-stream"
_REFUSALS = {
    400: "A parameter is unknown or out of range.",
    401: "The token is missing or wrong.",
    404: "There is no such camera.",
    408: "The body did not arrive in time.",
    413: "The body is over `max_megabytes`.",
    422: "The body is no picture or clip that can be judged, or is past a limit.",
    429: "Too many requests. Try again after `Retry-After` seconds.",
    503: "The daemon cannot answer this now. That counts as not live.",
}


class Operation(NamedTuple):
    method: str
    path: str
    summary: str
    query: type[schema.Query]
    answer: type[msgspec.Struct] | None
    """None is an event stream."""
    refusals: tuple[int, ...] = ()
    """Besides those that every operation has."""


_UPLOAD = (408, 413, 422, 503)
OPERATIONS = {
    "verdict": Operation(
        "get",
        "/v1/verdict",
        "A camera's present verdict, or the first `live` within `wait` seconds.",
        schema.VerdictQuery,
        schema.TimedVerdict,
        (404, 503),
    ),
    "events": Operation(
        "get",
        "/v1/events",
        "Server-sent events: `verdict` at each change and five times a second, and `visit`.",
        schema.EventsQuery,
        None,
        (404,),
    ),
    "visits": Operation(
        "get", "/v1/visits", "The last visits.", schema.VisitsQuery, schema.Visits, (404,)
    ),
    "health": Operation(
        "get", "/v1/health", "Whether the daemon and its cameras work.", schema.Query, schema.Health
    ),
    "picture": Operation(
        "post", "/v1/picture", "Judge one picture.", schema.Query, schema.PictureVerdict, _UPLOAD
    ),
    "clip": Operation(
        "post", "/v1/clip", "Judge a short video.", schema.Query, schema.ClipVerdict, _UPLOAD
    ),
}


def document() -> dict[str, Any]:
    answers = [schema.Error, *(o.answer for o in OPERATIONS.values() if o.answer)]
    _, schemas = msgspec.json.schema_components(answers, ref_template="#/components/schemas/{name}")
    return {
        "openapi": "3.1.0",
        "info": {"title": "liveness", "version": version("liveness")},
        "security": [{"token": []}],
        "paths": {o.path: {o.method: _describe(name, o)} for name, o in OPERATIONS.items()},
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _describe(name: str, operation: Operation) -> dict[str, Any]:
    responses = {"200": _response("The answer.", operation.answer)}
    for status in (400, 401, 429, *operation.refusals):
        responses[str(status)] = _response(_REFUSALS[status], schema.Error)
    if operation.answer is schema.Health:
        responses["503"] = _response("Something is failing.", schema.Health)
    _, components = msgspec.json.schema_components([operation.query])
    parameters = [
        {"name": key, "in": "query", "description": rule.pop("description", ""), "schema": rule}
        for key, rule in components[operation.query.__name__]["properties"].items()
    ]
    described: dict[str, Any] = {"operationId": name, "summary": operation.summary}
    if operation.method == "post":
        file = {"schema": {"type": "string", "format": "binary"}}
        described["requestBody"] = {"required": True, "content": {"application/octet-stream": file}}
    return described | {"parameters": parameters, "responses": responses}


def _response(description: str, kind: type | None) -> dict[str, Any]:
    if kind is None:
        return {"description": description, "content": {EVENT_STREAM: {}}}
    reference = {"$ref": f"#/components/schemas/{kind.__name__}"}
    return {"description": description, "content": {JSON: {"schema": reference}}}
