"""The errors that a caller can cause or act on. Each has a stable `code`."""

import contextlib
import difflib
import errno
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from warpcore_client.codes import Code


class WarpcoreError(Exception):
    """Something was refused, for the reason in the message."""

    status: int | None = None  # of the reply, if a server refused it
    retry_after: float | None = None  # seconds, if the server said when to try again

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def __str__(self) -> str:
        return self.message


class InputError(WarpcoreError, ValueError):
    """An image, name or option cannot be used."""


class TooLargeError(InputError):
    """An input is past one of the `limits`."""


class SeveralFacesError(InputError):
    """An image shows several faces where one is needed."""

    def __init__(self, code: Code, message: str, boxes: list[Any] | None = None) -> None:
        super().__init__(code, message)
        self.boxes = boxes or []  # with x, y, width and height in the upright image, largest first


class AccessError(WarpcoreError):
    """The key is missing or wrong, or does not allow this."""


class NotFoundError(WarpcoreError, LookupError):
    """A gallery, face, identity or job does not exist."""


class ConflictError(WarpcoreError):
    """The request contradicts what is stored."""


class UnavailableError(WarpcoreError):
    """The work cannot be done here or now, through no fault of the request."""


def too_large(what: str, limit: str) -> TooLargeError:
    """Return the error for an input past a limit."""
    return TooLargeError("too_large", f"{what} is over the limit of {limit}.")


def forbidden(message: str) -> WarpcoreError:
    """Return the error for something that the caller may not do."""
    return AccessError("forbidden", message)


def invalid_option(message: str) -> InputError:
    """Return the error for an unknown, invalid or infeasible option."""
    return InputError("invalid_option", message)


def unknown_option(name: str, known: Iterable[str]) -> InputError:
    """Return the error for a name that is none of the known ones."""
    close = difflib.get_close_matches(name, list(known), 1)
    return invalid_option(
        f"There is no option {name[:64]}." + (f" Did you mean {close[0]}?" if close else "")
    )


def explain_invalid(errors: Iterable[Mapping[str, Any]]) -> str:
    """Turn pydantic's errors into sentences that name each field, without quoting its value."""
    sentences = []
    for error in errors:
        name = ".".join(str(part) for part in error["loc"] if part not in ("body", "query", "path"))
        reason = "unknown option" if error["type"] == "extra_forbidden" else error["msg"]
        reason = reason.removeprefix("Value error, ").rstrip(".")
        sentences.append(f"{name or 'request'}: {reason[:1].lower()}{reason[1:]}.")
    return " ".join(sentences[:5])


def storage_full() -> UnavailableError:
    """Return the error for a full disk."""
    return UnavailableError(
        "storage_full", "The disk is full. Nothing was changed; free some space and try again."
    )


@contextlib.contextmanager
def storage_errors() -> Iterator[None]:
    """Report a failure to use the data folder as an `UnavailableError`."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise storage_full() from error
        raise UnavailableError("storage_unavailable", f"Cannot use the data folder: {error}") from error


@contextlib.contextmanager
def naming(what: str) -> Iterator[None]:
    """Say which of several inputs an `InputError` is about."""
    try:
        yield
    except InputError as error:
        error.message = f"{what}: {error.message}" if what else error.message
        raise
