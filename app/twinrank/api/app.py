"""Assembles the FastAPI application."""

from fastapi import APIRouter, Depends, FastAPI
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

from twinrank import __version__
from twinrank.api import (
    collections,
    dify,
    documents,
    evaluations,
    files,
    health,
    jobs,
    keys,
    problems,
    profiles,
    rerank,
    search,
    trail,
)
from twinrank.api.gate import DOCS_ASSETS, Gate
from twinrank.api.mcp import create_mcp_app
from twinrank.service import Service

_DESCRIPTION = """
Hybrid retrieval for support bots. Press **Authorize** and paste a key, such as the one in
`data/admin.key`. The examples run against `twinrank demo`.
"""


def create_app(service: Service) -> FastAPI:
    mcp = create_mcp_app(service)
    app: FastAPI = FastAPIOffline(
        lifespan=mcp.router.lifespan_context,
        title="twinrank",
        version=__version__,
        description=_DESCRIPTION,
        redoc_url=None,
        static_url=DOCS_ASSETS,
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    # The gate checks keys. This only tells the OpenAPI document about them.
    bearer = Depends(HTTPBearer(auto_error=False))
    v1 = APIRouter(prefix="/v1", dependencies=[bearer], responses=problems.DOCUMENTED)
    for resource in (
        search,
        collections,
        documents,
        files,
        evaluations,
        jobs,
        keys,
        profiles,
        trail,
        dify,
    ):
        v1.include_router(resource.router)
    app.include_router(v1)
    app.include_router(rerank.router, dependencies=[bearer], responses=problems.DOCUMENTED)
    app.router.routes.extend(mcp.routes)
    app.include_router(health.router, responses=problems.DOCUMENTED)
    app.add_middleware(Gate, keys=service.keys)
    problems.install(app)
    return app
