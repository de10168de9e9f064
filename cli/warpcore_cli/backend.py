"""What `Local` and `Remote` share. The methods of both mirror the REST routes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

PAGE = 1000


class Request(NamedTuple):
    """Images, and how to compare them."""

    images: Sequence[bytes]
    detect: bool
    options: dict[str, Any]


def without_none(fields: dict[str, Any]) -> dict[str, Any]:
    """Leave out the options that the user did not give."""
    return {name: value for name, value in fields.items() if value is not None}
