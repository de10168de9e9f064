"""The names that a route takes. Any other name is refused, since ignoring it could erase too much."""

from collections.abc import Iterable, Iterator

from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute

from warpcore.errors import invalid_option, unknown_option


def documented_fields(route: APIRoute) -> set[str]:
    """Return the fields of a route whose body `bodies.reader` reads. They may also come in the query."""
    content = (route.openapi_extra or {}).get("requestBody", {}).get("content", {})
    return {name for kind in content.values() for name in kind["schema"].get("properties", ())}


def check_query(route: APIRoute, names: list[str]) -> None:
    """Refuse a query parameter that the route does not take, or that it takes only once."""
    declared = set(_query_names(route.dependant))
    _check(names, declared | documented_fields(route))
    for name in declared:
        if names.count(name) > 1:
            raise invalid_option(f"{name} is given twice.")


def check_body(route: APIRoute, names: list[str]) -> None:
    """Refuse a field of the body that the route does not take."""
    fields, declared = documented_fields(route), set(_query_names(route.dependant))
    if misplaced := declared.intersection(names) - fields:
        raise invalid_option(f"{min(misplaced)} belongs in the query, not in the body.")
    _check(names, fields | declared)


def _check(names: Iterable[str], known: set[str]) -> None:
    for name in names:
        if name not in known:
            raise unknown_option(name[:64], known)


def _query_names(dependant: Dependant) -> Iterator[str]:
    yield from (parameter.alias for parameter in dependant.query_params)
    for inner in dependant.dependencies:
        yield from _query_names(inner)
