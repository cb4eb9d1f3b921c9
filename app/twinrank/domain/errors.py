"""The one family of errors that reaches a caller."""

from collections.abc import Iterable, Mapping
from typing import Any

_MOST_FAULTS_SHOWN = 5

STORE_UNAVAILABLE = "store_unavailable"


class TwinrankError(Exception):
    """A failure with a stable `code`, and a `detail` that names the cause and the cure."""

    status = 500
    code = "internal_error"

    def __init__(self, detail: str, *, code: str | None = None, retry_after: int = 1) -> None:
        super().__init__(detail)
        self.detail = detail
        self.code = code or self.code
        self.retry_after = retry_after


class InvalidRequest(TwinrankError):
    status, code = 422, "invalid_request"


class Unauthenticated(TwinrankError):
    status, code = 401, "unauthenticated"


class Forbidden(TwinrankError):
    status, code = 403, "forbidden"


class NotFound(TwinrankError):
    status, code = 404, "not_found"


class Conflict(TwinrankError):
    status, code = 409, "conflict"


class TooLarge(TwinrankError):
    status, code = 413, "too_large"


class TooManyRequests(TwinrankError):
    status, code = 429, "rate_limited"


class Unavailable(TwinrankError):
    status, code = 503, "unavailable"


def error_for(status: int, code: str, detail: str) -> TwinrankError:
    """Rebuild an error from its wire form."""
    kinds = {kind.status: kind for kind in TwinrankError.__subclasses__()}
    error = kinds.get(status, TwinrankError)(detail, code=code)
    error.status = status
    return error


def describe_faults(faults: Iterable[Mapping[str, Any]]) -> str:
    """Word pydantic's findings as `field: cause`, without echoing the input."""
    lines = []
    for fault in faults:
        cause = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            cause = "unknown field; check its spelling, or remove it"
        field = ".".join(str(part)[:80] for part in fault["loc"] if part != "body")
        lines.append(f"{field}: {cause}" if field else cause)
    if len(lines) > _MOST_FAULTS_SHOWN:
        lines[_MOST_FAULTS_SHOWN:] = [f"and {len(lines) - _MOST_FAULTS_SHOWN} more"]
    return "; ".join(lines)
