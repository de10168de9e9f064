"""The errors that a caller can cause or act on. Each has a stable `code`."""

from collections.abc import Iterable, Mapping
from typing import Any


class WarpcoreError(Exception):
    """Something was refused, for the reason in the message."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def __str__(self) -> str:
        return self.message


class InputError(WarpcoreError, ValueError):
    """An image, name or option cannot be used."""


class TooLargeError(InputError):
    """An input is past one of the `limits`."""


class NotFoundError(WarpcoreError, LookupError):
    """A gallery, face, identity or job does not exist."""


class ConflictError(WarpcoreError):
    """The request contradicts what is stored."""


class UnavailableError(WarpcoreError):
    """The work cannot be done here or now, through no fault of the request."""


def too_large(what: str, limit: str) -> TooLargeError:
    """Return the error for an input past a limit."""
    return TooLargeError("too_large", f"{what} is over the limit of {limit}.")


def invalid_option(message: str) -> InputError:
    """Return the error for an unknown, invalid or infeasible option."""
    return InputError("invalid_option", message)


def explain_invalid(errors: Iterable[Mapping[str, Any]]) -> str:
    """Turn pydantic's errors into sentences that name each field, without quoting its value."""
    sentences = []
    for error in errors:
        name = ".".join(str(part) for part in error["loc"] if part not in ("body", "query", "path"))
        reason = "unknown option" if error["type"] == "extra_forbidden" else error["msg"]
        reason = reason.removeprefix("Value error, ").rstrip(".")
        sentences.append(f"{name or 'request'}: {reason[:1].lower()}{reason[1:]}.")
    return " ".join(sentences[:5])
