"""Assembles the FastAPI application."""

import math
import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio.to_thread
from fastapi import APIRouter, FastAPI
from fastapi_offline import FastAPIOffline
from pydantic.warnings import UnsupportedFieldAttributeWarning
from starlette.types import ASGIApp

from twinrank import __version__
from twinrank.api import (
    administration,
    collections,
    console,
    dify,
    documents,
    evaluations,
    files,
    health,
    jobs,
    labels,
    problems,
    rerank,
    search,
)
from twinrank.api.admission import Admission
from twinrank.api.edge import Edge
from twinrank.api.gate import DOCS_ASSETS, Gate
from twinrank.api.guards import BEARER
from twinrank.api.mcp import create_mcp_app
from twinrank.api.mcp_gate import McpGate
from twinrank.models.workers import usable_cores
from twinrank.service import Service

_SEARCHES_PER_CORE = 16
_DESCRIPTION = """
Hybrid retrieval for support bots. Press **Authorize** and paste a key, such as the one in
`data/admin.key`. The examples run against `twinrank demo`.
"""


def create_app(service: Service) -> ASGIApp:
    # FastAPI hides this warning about its own fields, but not for models that are built lazily.
    warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)
    settings, mcp = service.settings, create_mcp_app(service)
    searches = settings.max_searches or _SEARCHES_PER_CORE * (settings.threads or usable_cores())

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        # Admission already limits the running requests, and each of them needs a thread.
        anyio.to_thread.current_default_thread_limiter().total_tokens = math.inf
        async with mcp.router.lifespan_context(app):
            yield

    app: FastAPI = FastAPIOffline(
        lifespan=lifespan,
        # Its exception logs could quote a query, so they stay off.
        telemetry={
            "tracing": settings.tracing,
            "auto_configure": settings.tracing,
            "metrics": False,
            "logs": False,
        },
        title="twinrank",
        version=__version__,
        description=_DESCRIPTION,
        redoc_url=None,
        static_url=DOCS_ASSETS,
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    v1 = APIRouter(prefix="/v1", dependencies=[BEARER], responses=problems.DOCUMENTED)
    for router in (
        search.router,
        collections.router,
        documents.router,
        files.router,
        evaluations.router,
        jobs.router,
        administration.keys_router,
        administration.profiles_router,
        administration.trail_router,
        dify.router,
        collections.upkeep_router,
        labels.router,
    ):
        v1.include_router(router)
    app.include_router(v1)
    app.include_router(rerank.router, dependencies=[BEARER], responses=problems.DOCUMENTED)
    app.router.routes.extend(mcp.routes)
    app.include_router(health.router, responses=problems.DOCUMENTED)
    app.add_middleware(
        Admission,
        work=service.requests,
        searches=searches,
        seconds=settings.deadline_seconds,
        is_cpu_bound=not (settings.remote_embedder or settings.remote_reranker),
    )
    app.add_middleware(Gate, keys=service.keys)
    app.add_middleware(McpGate, settings=settings)
    problems.install(app)
    console.install(app)
    return Edge(app, settings, service.metrics)
