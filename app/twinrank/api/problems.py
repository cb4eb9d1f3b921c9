"""Every failure, as RFC 9457 problem details."""

import json
import re
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from starlette.exceptions import HTTPException
from starlette.types import Scope

from twinrank.domain.errors import InvalidRequest, TwinrankError, describe_faults, error_for
from twinrank.domain.shapes import Reply

MEDIA_TYPE = "application/problem+json"


class Problem(Reply):
    type: str = "about:blank"
    title: str
    status: int
    code: str
    """Stable, for programs."""
    detail: str
    """What went wrong and how to fix it, for people."""


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    statuses: {
        "description": description,
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    for statuses, description in (("4XX", "Refused"), ("503", "Try again later"))
}

_COLLECTION = re.compile(r"/v1/collections/([^/]+)")
_DIFY_ROUTE = "/v1/dify/retrieval"
_CODES = {408: "too_slow", 404: "route_not_found", 405: "method_not_allowed", 413: "too_large"}
_DETAILS = {
    400: "the body could not be read; send JSON in UTF-8, nested less deeply",
    404: "there is no such route; /docs lists them",
    405: "this route takes another method; /docs lists them",
}


def route_of(scope: Scope) -> tuple[str | None, str]:
    """The collection that a request's path names, and the rest of the path after it."""
    path = scope.get("path", "").removeprefix(scope.get("root_path", ""))
    named = _COLLECTION.match(path)
    return (named[1], path[named.end() :]) if named else (None, path)


def problem_response(scope: Scope, error: TwinrankError) -> Response:
    headers = {"Retry-After": str(error.retry_after)} if error.status in (429, 503) else {}
    if route_of(scope) == (None, _DIFY_ROUTE):
        return _dify_response(error, headers)
    problem = Problem(
        title=HTTPStatus(error.status).phrase,
        status=error.status,
        code=error.code,
        detail=error.detail.encode(errors="backslashreplace").decode(),
    )
    if error.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return Response(problem.model_dump_json(), error.status, headers, MEDIA_TYPE)


def _dify_response(error: TwinrankError, headers: dict[str, str]) -> Response:
    # Dify's set-up takes 403, and not 401, to mean a bad key.
    status = 403 if error.status == 401 else error.status
    code = 1001 if error.code == "no_key" else {403: 1002, 404: 2001}.get(status, status)
    body = json.dumps({"error_code": code, "error_msg": error.detail})
    return Response(body, status, headers, "application/json")


def install(app: FastAPI) -> None:
    async def respond(request: Request, error: Exception) -> Response:
        response = problem_response(request.scope, _translated(request, error))
        if isinstance(error, HTTPException):
            response.headers.update(error.headers or {})
        return response

    for kind in (TwinrankError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, respond)


def _translated(request: Request, error: Exception) -> TwinrankError:
    if isinstance(error, TwinrankError):
        return error
    if isinstance(error, RequestValidationError):
        if error.errors()[0]["type"] == "json_invalid" or isinstance(error.body, bytes):
            detail = "the body is not JSON; send a JSON object with Content-Type: application/json"
            return InvalidRequest(detail, code="invalid_json")
        return InvalidRequest(describe_faults(error.errors()))
    if isinstance(error, HTTPException):
        is_json = "multipart" not in request.headers.get("content-type", "")
        detail = _DETAILS.get(error.status_code, error.detail) if is_json else error.detail
        return error_for(error.status_code, _CODES.get(error.status_code, "bad_request"), detail)
    return TwinrankError("an unexpected failure; the log has the cause")
