"""Errors as RFC 9457 problem documents."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from warpcore import errors
from warpcore.results import Problem, Rectangle, printable
from warpcore_api.callers import caller
from warpcore_api.compreface.errors import translated
from warpcore_client.codes import Code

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
_FRAMEWORK: dict[int, Code] = {404: "not_found", 405: "method_not_allowed", 408: "request_timeout"}


def respond(status: int, code: Code, detail: str, headers: Any = None, **more: Any) -> JSONResponse:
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
    boxes = (
        [Rectangle.around(box) for box in error.boxes]
        if isinstance(error, errors.SeveralFacesError)
        else None
    )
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
        code = _FRAMEWORK.get(error.status_code, "bad_request")
        return respond(error.status_code, code, error.detail, error.headers)
