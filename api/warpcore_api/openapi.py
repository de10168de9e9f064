"""The OpenAPI document, in a shape from which generators make clients that work."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, get_args

from fastapi import FastAPI

from warpcore.results import Problem
from warpcore_api.problems import MEDIA_TYPE
from warpcore_client.codes import Code

_HOME = "#/components/schemas/"
_PROBLEM = {"content": {MEDIA_TYPE: {"schema": {"$ref": f"{_HOME}Problem"}}}}
_RETRY_AFTER = {"description": "Seconds to wait before trying again.", "schema": {"type": "integer"}}
_REFUSALS = {
    "4XX": {"description": "The request cannot be used."} | _PROBLEM,
    "503": {"description": "It cannot be served now.", "headers": {"Retry-After": _RETRY_AFTER}} | _PROBLEM,
    "5XX": {"description": "It failed."} | _PROBLEM,
}
# Do not drop this: openapi-python-client writes a module that fails on import for an operation with two kinds
# of body, unless it also has an optional parameter.
_REQUEST_ID = {
    "name": "X-Request-ID",
    "in": "header",
    "description": "Comes back in the reply and stands in the log, if it is 8 to 64 of `A-Z a-z 0-9 _ -`.",
    "schema": {"type": "string"},
}


def install(app: FastAPI, results: Mapping[str, Any]) -> None:
    """Make an application serve the document. `results` has the type of each kind of job's result."""
    generate: Callable[[], dict[str, Any]] = app.openapi

    def document() -> dict[str, Any]:
        found = generate()  # FastAPI keeps it
        if "Problem" not in found["components"]["schemas"]:
            _reshape(found, results)
        return found

    app.openapi = document  # type: ignore[method-assign]


def _reshape(document: dict[str, Any], results: Mapping[str, Any]) -> None:
    schemas = document["components"]["schemas"]
    schemas["Problem"] = Problem.model_json_schema(ref_template=_HOME + "{model}")
    schemas |= schemas["Problem"].pop("$defs") | schemas
    schemas |= _jobs(schemas["Job"], results)
    schemas["JobSummary"]["properties"]["kind"]["enum"] = list(results)
    for schema in schemas.values():
        if schema.get("properties", {}).get("code", {}).get("type") == "string":  # CompreFace's are numbers
            schema["properties"]["code"] = {"$ref": f"{_HOME}ErrorCode"}
    schemas["ErrorCode"] = {"type": "string", "enum": list(get_args(Code)), "description": "It is stable."}
    _untuple(schemas)
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    for operation in (operation for path in document["paths"].values() for operation in path.values()):
        operation["responses"].pop("422", None)
        if "4XX" not in operation["responses"]:  # CompreFace's routes refuse in its own format
            operation["responses"] |= _REFUSALS
        if body := operation.get("requestBody"):
            operation["parameters"] = [*operation.get("parameters", []), _REQUEST_ID]
            for content in body["content"].values():
                content["schema"] = _plain(content["schema"])


def _jobs(job: dict[str, Any], results: Mapping[str, Any]) -> dict[str, Any]:
    """Return a schema for each kind of job, and `Job` as their union, which narrows by `kind`."""
    names, schemas = {kind: f"{kind.title()}Job" for kind in results}, {}
    for kind, result in results.items():
        choices = [_schema_of(choice) for choice in get_args(result) or [result]]
        own = {"kind": {"type": "string", "const": kind}, "result": _any_of(choices)}
        schemas[names[kind]] = job | {"title": names[kind], "properties": job["properties"] | own}
    mapping = {kind: _HOME + name for kind, name in names.items()}
    union = {
        "description": job["description"],
        "oneOf": [{"$ref": address} for address in mapping.values()],
        "discriminator": {"propertyName": "kind", "mapping": mapping},
    }
    return schemas | {"Job": union}


def _untuple(node: Any) -> None:
    """Write each tuple of one type as an array of fixed length, since openapi-fetch loses tuples."""
    if isinstance(node, dict):
        if (items := node.get("prefixItems")) and all(item == items[0] for item in items):
            node["items"] = node.pop("prefixItems")[0]
        node = list(node.values())
    for inner in node if isinstance(node, list) else ():
        _untuple(inner)


def _schema_of(kind: type) -> dict[str, Any]:
    return {"type": "null"} if kind is type(None) else {"$ref": _HOME + kind.__name__}


def _any_of(choices: Iterable[dict[str, Any]]) -> dict[str, Any]:
    first, *more = choices
    return {"anyOf": [first, *more]} if more else first


def _plain(schema: dict[str, Any]) -> dict[str, Any]:
    """Simplify a request's schema. A form has no null, so a field is left out instead.

    Without titles, generators name each type after its operation. They cannot put a `const` into a form.
    """
    plain = {key: value for key, value in schema.items() if key != "title" and value is not None}
    if "anyOf" in plain:
        plain = _any_of([_plain(one) for one in plain.pop("anyOf") if one.get("type") != "null"]) | plain
    if "const" in plain:
        plain["enum"] = [plain.pop("const")]
    if "properties" in plain:
        plain["properties"] = {name: _plain(field) for name, field in plain["properties"].items()}
    return plain
