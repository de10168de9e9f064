"""Errors as RFC 9457 problem documents."""

from http import HTTPStatus
from typing import Annotated, Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, WithJsonSchema
from starlette.exceptions import HTTPException

from warpcore import errors
from warpcore.detection.subject import SeveralFacesError
from warpcore.results import Rectangle, printable
from warpcore_api.callers import caller
from warpcore_api.compreface.errors import translated

MEDIA_TYPE = "application/problem+json"

_BY_CLASS = {
    errors.TooLargeError: 413,
    errors.InputError: 422,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.UnavailableError: 503,
}
_BY_CODE = {
    "request_timeout": 408,
    "internal_error": 500,
    "unauthorized": 401,
    "forbidden": 403,
    "unsupported_media_type": 415,
    "storage_full": 507,
}
# Spelt out, because a `$ref` inside a response's own schema would lead nowhere.
_BOXES = {"type": "array", "items": Rectangle.model_json_schema(), "description": "With `several_faces`."}


class Problem(BaseModel):
    """Why a request was refused."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    code: str = Field(description="Stable, such as `no_face`, `too_large` or `unknown_gallery`.")
    boxes: Annotated[list[Rectangle] | None, WithJsonSchema(_BOXES)] = None


RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": description, "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for status, description in (("4XX", "The request cannot be used."), ("5XX", "It cannot be served now."))
}


def respond(status: int, code: str, detail: str, headers: Any = None, **more: Any) -> JSONResponse:
    """Return a problem document."""
    advice = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(status, {})
    if (client := caller.get(None)) and client.compreface:
        status, body = translated(status, code, printable(detail))
        return JSONResponse(body, status, advice)
    problem = Problem(
        title=HTTPStatus(status).phrase, status=status, detail=printable(detail), code=code, **more
    )
    return JSONResponse(
        problem.model_dump(exclude_none=True), status, advice | dict(headers or {}), MEDIA_TYPE
    )


def refusal(error: errors.WarpcoreError) -> JSONResponse:
    """Return the problem document for one of our errors."""
    by_class = next((status for kind, status in _BY_CLASS.items() if isinstance(error, kind)), 400)
    boxes = [Rectangle.around(box) for box in error.boxes] if isinstance(error, SeveralFacesError) else None
    return respond(_BY_CODE.get(error.code, by_class), error.code, error.message, boxes=boxes)


def install(app: FastAPI) -> None:
    """Make every refusal a problem document."""

    @app.exception_handler(errors.WarpcoreError)
    async def ours(_: Request, error: errors.WarpcoreError) -> JSONResponse:
        return refusal(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        return refusal(errors.invalid_option(errors.explain_invalid(error.errors())))

    @app.exception_handler(HTTPException)
    async def framework(_: Request, error: HTTPException) -> JSONResponse:
        return respond(
            error.status_code, HTTPStatus(error.status_code).name.lower(), error.detail, error.headers
        )
