"""A light client of the warpcore service, with the methods and results of `warpcore.Gallery`."""

import importlib
from typing import TYPE_CHECKING, Any

from warpcore_client.errors import (
    AccessError,
    ConflictError,
    InputError,
    NotFoundError,
    SeveralFacesError,
    TooLargeError,
    UnavailableError,
    WarpcoreError,
)

if TYPE_CHECKING:
    from warpcore_client.blocking import Client, Gallery
    from warpcore_client.client import AsyncClient
    from warpcore_client.gallery import AsyncGallery

__all__ = [
    "AccessError",
    "AsyncClient",
    "AsyncGallery",
    "Client",
    "ConflictError",
    "Gallery",
    "InputError",
    "NotFoundError",
    "SeveralFacesError",
    "TooLargeError",
    "UnavailableError",
    "WarpcoreError",
]

# Imported on first use, since the library takes its results and errors from this package and needs no httpx.
_HOMES = {"AsyncClient": "client", "AsyncGallery": "gallery", "Client": "blocking", "Gallery": "blocking"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'warpcore_client' has no attribute {name!r}")
    return getattr(importlib.import_module(f"warpcore_client.{_HOMES[name]}"), name)
