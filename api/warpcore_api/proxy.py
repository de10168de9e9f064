"""Serving under a path such as /faces, which a reverse proxy takes off each request."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import Scope

from warpcore.settings import PATH_PREFIX, Settings


def path_prefix(settings: Settings, headers: Headers) -> str:
    """Return the prefix that the client sees: the setting's, else the one that the proxy reports."""
    forwarded = headers.get("x-forwarded-prefix", "")
    return (settings.path_prefix or (forwarded if re.fullmatch(PATH_PREFIX, forwarded) else "")).rstrip("/")


def mount(scope: Scope, prefix: str) -> None:
    """Tell the application about the prefix, for the addresses in /docs and /openapi.json."""
    if prefix:
        scope.update(root_path=prefix, path=prefix + scope["path"])


def prefix_addresses(headers: MutableHeaders, prefix: str) -> None:
    """Put the prefix before the paths in a reply's `Location` and `Link`."""
    for name, start in (("location", ""), ("link", "<")):
        if headers.get(name, "").startswith(f"{start}/"):
            headers[name] = start + prefix + headers[name].removeprefix(start)
