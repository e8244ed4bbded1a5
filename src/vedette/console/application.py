"""The console put together: pages, API, static files and errors, inside the guard."""

from importlib.resources import files

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp

import vedette
from vedette.case.investigation import Investigation
from vedette.console import api, pages
from vedette.console.guard import Guard, Keys
from vedette.console.views import Views
from vedette.errors import CaseError, NotFoundError, VedetteError
from vedette.outputs.pages.rendering import stylesheet


def application(case: Investigation, keys: Keys) -> ASGIApp:
    app = FastAPI(
        title="Vedette",
        version=vedette.__version__,
        openapi_url="/api/openapi.json",
        docs_url=None,  # both of these load their scripts from a CDN
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.case, app.state.views = case, Views(case, keys.root)
    app.include_router(api.router)
    app.include_router(pages.router, include_in_schema=False)
    for kind in (VedetteError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explained)
    static = {
        "console.css": (stylesheet() + _static("console.css"), "text/css"),
        "console.js": (_static("console.js"), "text/javascript"),
        "locked.js": (_static("locked.js"), "text/javascript"),
        "icon.svg": (_static("icon.svg"), "image/svg+xml"),
    }

    @app.get("/static/{name}", include_in_schema=False)
    async def static_file(name: str) -> Response:
        if name not in static:
            raise HTTPException(404)
        return Response(static[name][0], media_type=static[name][1])

    return Guard(app, keys, app.state.views.page("locked", 401))


def _static(name: str) -> str:
    return files(__package__).joinpath("static", name).read_text(encoding="utf-8")


def _explained(request: Request, error: Exception) -> Response:
    match error:
        case RequestValidationError() if isinstance(error.body, bytes):
            status, reason = 415, "send the body as JSON, with `Content-Type: application/json`"
        case RequestValidationError():
            first = error.errors()[0]
            status, reason = 422, f"{first['loc'][-1]}: {first['msg']}"
        case HTTPException():
            status, reason = error.status_code, error.detail
        case NotFoundError():
            status, reason = 404, str(error)
        case _:
            status, reason = 409 if isinstance(error, CaseError) else 400, str(error)
    if request.scope["path"].startswith("/api/"):
        return JSONResponse({"detail": reason.encode(errors="replace").decode()}, status)
    views: Views = request.app.state.views
    return views.page("problem", status, reason=reason)
