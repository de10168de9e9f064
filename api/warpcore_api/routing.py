"""The routers, and finding a request's route before the application sees it."""

from fastapi.routing import APIRoute
from starlette.routing import Match
from starlette.types import Scope

from warpcore_api.routes import detection, faces, galleries, jobs, recognition, system

ROUTERS = [module.router for module in (recognition, detection, faces, galleries, jobs, system)]
_ROUTES = [route for router in ROUTERS for route in router.routes if isinstance(route, APIRoute)]


def find_route(scope: Scope) -> tuple[APIRoute | None, dict[str, str]]:
    """Return the route that will answer a request, and the parameters in its path."""
    for route in _ROUTES:
        match, found = route.matches(scope)
        if match == Match.FULL:
            return route, found["path_params"]
    return None, {}
