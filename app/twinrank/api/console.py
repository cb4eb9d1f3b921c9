"""Serves the console's static files. They hold no data, and use only the public API."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, Response
from fastapi.staticfiles import StaticFiles

ASSETS = "/console"

_FILES = Path(__file__).parents[1] / "console"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


class _Revalidated(StaticFiles):
    """Makes browsers revalidate, so that cached scripts never meet an upgraded page."""

    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(_HEADERS)
        return response


def install(app: FastAPI) -> None:
    page = (_FILES / "index.html").read_text(encoding="utf-8")

    @app.get("/", include_in_schema=False)
    async def console(request: Request) -> HTMLResponse:
        assets = request.scope.get("root_path", "") + ASSETS
        return HTMLResponse(page.replace('"./', f'"{assets}/'), headers=_HEADERS)

    app.mount(ASSETS, _Revalidated(directory=_FILES), name="console_files")
