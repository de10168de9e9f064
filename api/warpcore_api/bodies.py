"""Reading a request's fields, which come as multipart or as JSON under the same names."""

import asyncio
import base64
import binascii
import re
from collections.abc import AsyncIterator, Callable
from typing import Annotated, Any, get_origin

import pydantic_core
from fastapi import Request
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, WithJsonSchema
from starlette.datastructures import UploadFile

from warpcore import limits
from warpcore.errors import InputError, explain_invalid, invalid_option, storage_errors, too_large
from warpcore.imaging.decode import pixel_count
from warpcore.warping.options import Options
from warpcore_api.callers import caller
from warpcore_api.parameters import check_body, check_query, documented_fields
from warpcore_client.sources.files import check_size

# Up to these, a request's images take a core for a fraction of a second. A phone's photo has 12 million.
_FEW_IMAGES, _FEW_PIXELS, _FEW_BYTES = 4, 13_000_000, 15 * limits.MB
_QUICK_BYTES = 50_000  # whose headers, however odd, are read in less time than a hand-over to a thread
_FILE = {"type": "string", "format": "binary"}
_BASE64 = {"type": "string", "contentEncoding": "base64", "description": "With or without a `data:` prefix."}


class Body(BaseModel):
    """A request's own fields. Where extra ones are allowed, they are the algorithm's."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True)


def _file(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        text = (
            re.sub(r"\Adata:[^,]*,", "", value).encode().translate(bytes.maketrans(b"-_", b"+/"), b" \r\n=")
        )
        return base64.b64decode(text + b"=" * (-len(text) % 4), validate=True)
    except binascii.Error:
        raise ValueError("must be an uploaded file or base64; a path or URL is never read") from None


Image = Annotated[bytes, BeforeValidator(_file), WithJsonSchema(_FILE)]
Archive = Annotated[UploadFile | bytes, BeforeValidator(_file), WithJsonSchema(_FILE)]


def reader(model: type[Body]) -> Callable[[Request], AsyncIterator[Body]]:
    """Return a dependency that gives a request's query and body as `model`."""

    async def read(request: Request) -> AsyncIterator[Body]:
        try:
            body = _validated(model, [*request.query_params.multi_items(), *await _body_items(request)])
            caller.get().large_images = await _has_large_images(body)
            yield body
        finally:
            await request.close()

    return read


def _validated(model: type[Body], items: list[tuple[str, Any]]) -> Body:
    fields: dict[str, Any] = {}
    for name, value in items:
        if name in model.model_fields and get_origin(model.model_fields[name].annotation) is list:
            fields.setdefault(name, []).extend(value if isinstance(value, list) else [value])
        elif name in fields:
            raise invalid_option(f"{name} is given twice.")
        elif value is not None and (value != "" or name == "identity"):  # forms send blank fields
            fields[name] = value
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        unreadable = error.errors()[0]["type"] == "value_error" and "base64" in error.errors()[0]["msg"]
        raise InputError(
            "unreadable_image" if unreadable else "invalid_option", explain_invalid(error.errors())
        ) from None


async def _content(request: Request) -> bytearray:
    """Unlike `request.body()`, this keeps no copy for as long as the request lasts."""
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
    return content


async def refuse_unknown(request: Request) -> None:
    """A dependency that refuses names which the route does not take. `reader` does so for its bodies."""
    route = request.scope["route"]
    if route.path.startswith("/v1/"):
        check_query(route, [name for name, _ in request.query_params.multi_items()])
        if not documented_fields(route) and not route.body_field:
            try:
                await _body_items(request)
            finally:
                await request.close()


async def _has_large_images(body: Body) -> bool:
    values = [one for _, value in body for one in (value if isinstance(value, list) else [value])]
    images = [value for value in values if isinstance(value, bytes)]
    if len(images) > _FEW_IMAGES or (size := sum(map(len, images))) > _FEW_BYTES:
        return True

    def large() -> bool:
        return sum(map(pixel_count, images)) > _FEW_PIXELS

    return large() if size < _QUICK_BYTES else await asyncio.to_thread(large)


async def _body_items(request: Request) -> list[tuple[str, Any]]:
    items: list[tuple[str, Any]] = []
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind in ("multipart/form-data", "application/x-www-form-urlencoded"):
        with storage_errors():
            form = await request.form(max_files=100, max_fields=100, max_part_size=limits.REQUEST_BYTES)
        for name, value in form.multi_items():
            if isinstance(value, UploadFile) and name != "archive":
                check_size(value.size or 0)
                items.append((name, await value.read()))
            else:
                items.append((name, value))
    elif data := await _content(request):
        if kind != "application/json":
            raise InputError("unsupported_media_type", "Send multipart/form-data or application/json.")
        if data.count(b",") + data.count(b"[") > 100_000:  # each value costs far more than its bytes
            raise too_large("The number of values in the JSON body", "100,000")
        try:
            items += pydantic_core.from_json(data).items()
        except (ValueError, AttributeError):
            raise InputError("invalid_json", "The body is not a JSON object.") from None
    if not caller.get().compreface:
        check_body(request.scope["route"], [name for name, _ in items])
    return items


def documented(model: type[Body], *more: type[BaseModel]) -> dict[str, Any]:
    """Return the OpenAPI request body for `model`, with further models' fields."""
    schema = model.model_json_schema()
    fields = schema["properties"]
    for extra in more:
        for name, field in extra.model_json_schema()["properties"].items():
            # An option's default depends on the algorithm; /v1/algorithms has them.
            own = {"default": fields[name]["default"]} if name in fields else {}
            fields[name] = {
                k: value for k, value in field.items() if k != "default" or extra is not Options
            } | own

    def as_json(field: dict[str, Any]) -> dict[str, Any]:
        if field.get("items") == _FILE:
            return {"anyOf": [_BASE64, {"type": "array", "items": _BASE64}]}
        return _BASE64 if _is_file(field) else field

    def as_form(field: dict[str, Any]) -> dict[str, Any]:
        if _is_file(field):
            return _FILE
        # Without an empty example, Swagger UI fills in and sends a made-up value.
        return field if field.get("default") is not None or "items" in field else field | {"example": ""}

    content = {
        kind: {
            "schema": schema
            | {"additionalProperties": False, "properties": {n: convert(f) for n, f in fields.items()}}
        }
        for kind, convert in (("multipart/form-data", as_form), ("application/json", as_json))
    }
    return {"requestBody": {"required": "required" in schema, "content": content}}


def _is_file(field: dict[str, Any]) -> bool:
    return any(option.get("format") == "binary" for option in field.get("anyOf", [field]))
