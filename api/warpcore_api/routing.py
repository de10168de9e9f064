"""The routers, and finding out what a request is for before the application sees it."""

import re
from typing import NamedTuple

from fastapi.routing import APIRoute
from starlette.routing import Match
from starlette.types import Scope

from warpcore_api.compreface import collection, searches
from warpcore_api.routes import access, detection, faces, galleries, jobs, recognition, system, visits
from warpcore_api.rules import OPEN, RULES, Rule

ROUTERS = [module.router for module in (recognition, detection, faces, galleries, jobs, access, system)]
ROUTERS += [visits.router, searches.router, collection.router]
_ROUTES = [route for router in ROUTERS for route in router.routes if isinstance(route, APIRoute)]
_PAGES = re.compile(r"/(docs|openapi\.json|(console|static-offline-docs)/[\w.-]+)?")


class Target(NamedTuple):
    """What a request asks for. A page has no route, and an unknown path has no rule either."""

    route: APIRoute | None = None
    rule: Rule | None = None
    gallery: str | None = None
    face_id: str | None = None
    key: str | None = None  # CompreFace's address of an image holds it


def find_target(scope: Scope) -> Target:
    """Return what a request asks for, by its method and its path without any prefix."""
    method = "GET" if scope["method"] == "HEAD" else scope["method"]
    asked = {"type": "http", "method": method, "path": scope["path"]}
    for route in _ROUTES:
        match, found = route.matches(asked)
        if match == Match.FULL:
            given = found["path_params"]
            gallery = given["id"] if route.path.startswith("/v1/galleries/{id}") else None
            return Target(
                route, RULES.get((method, route.path)), gallery, given.get("face_id"), given.get("key")
            )
    return Target(rule=OPEN if method == "GET" and _PAGES.fullmatch(scope["path"]) else None)
