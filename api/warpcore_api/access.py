"""Who may use the service."""

import hmac
import ipaddress
import re

from starlette.datastructures import Headers

from warpcore.errors import WarpcoreError
from warpcore.settings import Settings


def is_loopback(host: str) -> bool:
    """Say whether a host name or address can only mean this machine."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def touches_data(path: str) -> bool:
    """Say whether a path reads, changes or is sent faces."""
    return path.startswith("/v1/") and path != "/v1/algorithms"


def check_access(settings: Settings, path: str, headers: Headers) -> None:
    """Refuse a request without the key or, if there is no key, one that a foreign web page sent."""
    if settings.api_key:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        matches = hmac.compare_digest(
            token.strip().encode("latin-1"), settings.api_key.get_secret_value().encode()
        )
        if touches_data(path) and not (matches and scheme.lower() == "bearer"):
            raise WarpcoreError("unauthorized", "Send the API key as `Authorization: Bearer KEY`.")
        return
    host = headers.get("host", "localhost")
    # A page can point its own host name at this machine, and is then of the same origin.
    if not is_loopback(re.sub(r":\d+$", "", host)):
        raise WarpcoreError("forbidden", "Without WARPCORE_API_KEY, the service answers only as localhost.")
    if headers.get("origin") in settings.allowed_origins:
        return
    foreign = headers.get("origin", f"http://{host}").partition("://")[2] != host
    if touches_data(path) and (
        foreign or headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
    ):
        raise WarpcoreError("forbidden", "Without WARPCORE_API_KEY, pages from other origins are refused.")
