"""The dependencies of routes: the service, the caller, and the permission check."""

from typing import Annotated, Any

from fastapi import Depends, Path, Request
from fastapi.security import HTTPBearer

from twinrank.auth.caller import Action, Caller
from twinrank.domain.shapes import NAME_PATTERN
from twinrank.service import Service

# These are `async` only to spare each request a trip through the thread pool.


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _caller(request: Request) -> Caller:
    caller: Caller = request.user
    return caller


# The gate checks keys. This only tells the OpenAPI document about them.
BEARER = Depends(HTTPBearer(auto_error=False))

TheService = Annotated[Service, Depends(_service)]
TheCaller = Annotated[Caller, Depends(_caller)]
CollectionName = Annotated[
    str, Path(pattern=NAME_PATTERN, openapi_examples={"demo": {"value": "demo"}})
]


def needs(action: Action) -> list[Any]:
    """A route's guard: the caller may do `action`, in the path's collection if it names one."""

    async def guard(request: Request, caller: TheCaller) -> None:
        caller.require(action, request.path_params.get("collection"))

    return [Depends(guard)]
