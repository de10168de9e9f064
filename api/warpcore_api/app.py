"""Putting the service together."""

import importlib.metadata
from pathlib import Path

from fastapi import Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from warpcore.jobs.kinds import result_types
from warpcore.settings import Settings
from warpcore_api import openapi, problems
from warpcore_api.bodies import refuse_unknown
from warpcore_api.gate import Gate
from warpcore_api.routes import system
from warpcore_api.routing import ROUTERS
from warpcore_api.service import Service

_CONSOLE = Path(__file__).with_name("console")


def create_app(settings: Settings | None = None) -> FastAPI:
    """Return the ASGI application."""
    service = Service(settings or Settings())
    app = FastAPIOffline(
        title="warpcore API",
        summary="Face recognition by dense 2D image warping.",
        version=importlib.metadata.version("warpcore"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
        lifespan=lambda _: service.running(),
    )
    app.state.service = service
    app.add_middleware(Gate, service=service)
    if origins := service.settings.allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["content-disposition", "link", "location", "retry-after", "x-request-id"],
        )
    problems.install(app)
    openapi.install(app, result_types())
    # This only documents the key; the gate checks it, before any body is read.
    key = [Depends(HTTPBearer(auto_error=False))] if service.settings.api_key else []
    checks = [Depends(refuse_unknown)]
    for router in ROUTERS:
        app.include_router(router, dependencies=checks if router is system.router else checks + key)
    app.add_api_route(
        "/", lambda: FileResponse(_CONSOLE / "index.html"), name="console", include_in_schema=False
    )
    app.mount("/console", StaticFiles(directory=_CONSOLE))
    return app
