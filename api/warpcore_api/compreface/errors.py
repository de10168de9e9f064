"""Our refusals, as CompreFace words them."""

from typing import Any

from pydantic import BaseModel

COMPREFACE = "/api/v1/"


class Refusal(BaseModel):
    """Why a request was refused."""

    code: int
    message: str


RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"model": Refusal, "description": "CompreFace's error."} for status in ("4XX", "5XX")
}

_NO_FACE, _BAD_ARGUMENT, _SERVICE_FAILED = 28, 36, 41
_CODES = {
    "unauthorized": 10,
    "forbidden": 10,
    "unknown_gallery": 10,
    "unknown_face": 11,
    "unreadable_image": 21,
    "too_large": 26,
    "no_face": _NO_FACE,
    "face_too_small": _NO_FACE,
    "face_too_dark": _NO_FACE,
    "face_too_blurred": _NO_FACE,
    "several_faces": 31,
    "unknown_identity": 42,
    "identity_exists": 43,
}


def translated(status: int, code: str, detail: str) -> tuple[int, dict[str, object]]:
    """Return the status and the body for one of our problems."""
    number = _CODES.get(code, _SERVICE_FAILED if status >= 500 else _BAD_ARGUMENT)
    return 400 if status in (409, 415, 422) else status, {"code": number, "message": detail}
