"""Probes. They need no key."""

from fastapi import APIRouter

from twinrank.api.guards import TheService
from twinrank.domain.health import Health

router = APIRouter(tags=["Health"])


@router.get("/healthz")
async def alive() -> Health:
    """200 while the process answers."""
    return Health()


@router.get("/readyz")
async def ready(service: TheService) -> Health:
    """200 once searches can be served."""
    service.require_ready()
    return Health()
