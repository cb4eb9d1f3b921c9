"""The route for the audit trail. There is none that changes it."""

from typing import Annotated

from fastapi import APIRouter, Query

from twinrank.api.guards import TheCaller, TheService, needs
from twinrank.auth.caller import Action
from twinrank.domain.trail import TrailPage, TrailQuery

router = APIRouter(prefix="/trail", tags=["Audit trail"], dependencies=needs(Action.REVIEW))


@router.get("")
def read_trail(
    service: TheService, caller: TheCaller, query: Annotated[TrailQuery, Query()]
) -> TrailPage:
    """Entries about the key's collections. Keys and profiles show to one that reaches all."""
    return service.trail.page(caller, query)
