"""Probes, which need no key, and metrics, which do."""

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from twinrank.api.guards import BEARER, TheService, needs
from twinrank.auth.caller import Action
from twinrank.domain.health import Health

router = APIRouter(tags=["Health"])


@router.get("/healthz")
async def alive() -> Health:
    """200 while the process answers."""
    return Health()


@router.get("/readyz")
def ready(service: TheService) -> Health:
    """200 once searches can be served."""
    service.require_ready()
    return Health()


@router.get(
    "/metrics", dependencies=[BEARER, *needs(Action.REVIEW)], response_class=PlainTextResponse
)
def metrics(service: TheService) -> bytes:
    """For Prometheus."""
    return service.metrics.text()
