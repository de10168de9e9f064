"""Who is calling, and whether they may."""

import base64
import contextlib
import hmac
import ipaddress
import re

from starlette.datastructures import Headers

from warpcore.access.grants import LOCAL, Grant
from warpcore.access.keys import PREFIX, Presented
from warpcore.errors import NotFoundError, WarpcoreError, forbidden
from warpcore.settings import Settings
from warpcore_api.callers import Caller
from warpcore_api.routing import Target
from warpcore_api.rules import OPEN
from warpcore_api.service import Service

SOCKET_PROTOCOL = "warpcore"
"""A browser cannot set a socket's headers. It offers this subprotocol, and `key.` + its key in base64url."""

_MAIN_KEY = Grant("(WARPCORE_API_KEY)")
# nginx adds none of these unless it is told to, but then it speaks HTTP/1.0.
_PROXY_HEADER = re.compile(r"via|forwarded|x-(forwarded|original|envoy)-.*|.*-(real|client|connecting)-ip")


def is_loopback(host: str) -> bool:
    """Say whether a host name or address can only mean this machine."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


async def check_access(service: Service, headers: Headers, target: Target, client: Caller) -> None:
    """Give `client` its grant, and refuse a request that the grant does not cover."""
    if not service.settings.api_key:
        _check_local(service.settings, headers, any_origin=target.rule is OPEN)
    if target.rule is OPEN:
        return
    client.sent_key = bool(secret := target.key or _secret(headers))
    if not (presented := await _presented(service, secret)):
        raise WarpcoreError("unauthorized", "Send an API key as `Authorization: Bearer KEY`.")
    if presented.grant is LOCAL and (
        client.http_version == "1.0" or any(map(_PROXY_HEADER.fullmatch, headers))
    ):
        raise forbidden("Without WARPCORE_API_KEY, a request that a proxy passes on needs a named key.")
    client.grant = grant = presented.grant
    if not presented.valid:
        raise WarpcoreError("unauthorized", "The key has expired or was revoked.")
    if target.rule:
        grant.require(*target.rule.scopes, gallery=target.gallery)
    elif target.route:
        raise forbidden("This route declares no scope.")
    elif grant.key_id:  # for the others, the application tells a wrong path from a wrong method
        raise NotFoundError("not_found", "There is no such route.")


async def check_socket(service: Service, headers: Headers, target: Target, client: Caller) -> None:
    """Do the same for a WebSocket. Browsers let any page open one, so its origin is checked here."""
    origin, hosts = headers.get("origin"), (headers.get("host"), headers.get("x-forwarded-host"))
    if origin and origin not in service.settings.allowed_origins and origin.partition("://")[2] not in hosts:
        raise forbidden("Pages from other origins are refused, unless WARPCORE_ALLOWED_ORIGINS lists them.")
    if offered := re.search(r"(?:^|[ ,])key\.([\w-]+)", ",".join(headers.getlist("sec-websocket-protocol"))):
        with contextlib.suppress(ValueError):
            target = target._replace(key=base64.urlsafe_b64decode(offered[1] + "==").decode("latin-1"))
    await check_access(service, headers, target, client)


def _secret(headers: Headers) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return (token if scheme.lower() == "bearer" else headers.get("x-api-key", "")).strip()


async def _presented(service: Service, secret: str) -> Presented | None:
    main = service.settings.api_key
    if main and hmac.compare_digest(secret.encode("latin-1", "replace"), main.get_secret_value().encode()):
        return Presented(_MAIN_KEY, True)
    if secret.startswith(PREFIX):  # never cached, so that a revocation holds on every replica at once
        return await service.call(service.galleries.keys.look_up, secret)
    return None if main else Presented(LOCAL, True)


def _check_local(settings: Settings, headers: Headers, *, any_origin: bool) -> None:
    """Refuse a request that a foreign web page sent."""
    host = headers.get("host", "localhost")
    # A page can point its own host name at this machine, and is then of the same origin.
    if not is_loopback(re.sub(r":\d+$", "", host)):
        raise forbidden("Without WARPCORE_API_KEY, the service answers only as localhost.")
    if any_origin or headers.get("origin") in settings.allowed_origins:
        return
    foreign = headers.get("origin", f"http://{host}").partition("://")[2] != host
    if foreign or headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        raise forbidden("Without WARPCORE_API_KEY, pages from other origins are refused.")
