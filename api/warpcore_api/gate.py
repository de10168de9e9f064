"""What every request passes through: access, load limits, logging and metrics."""

import logging
import re
import time
import uuid

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from warpcore.errors import WarpcoreError
from warpcore_api import problems, proxy
from warpcore_api.access import check_access, touches_data
from warpcore_api.callers import Caller, caller
from warpcore_api.parameters import documented_fields
from warpcore_api.routing import find_route
from warpcore_api.service import Service
from warpcore_worker.logs import log_failure

_log = logging.getLogger("warpcore.api")

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
_HEADERS = {
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
}
_POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'"
_DOCS_POLICY = _POLICY.replace(
    "'self';", "'self' 'unsafe-inline';", 1
)  # Swagger UI starts from an inline script


class Gate:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        headers, started, status = Headers(scope=scope), time.perf_counter(), 0
        given = headers.get("x-request-id", "")
        request_id = given if re.fullmatch(r"[\w-]{8,64}", given, re.ASCII) else uuid.uuid4().hex
        path, prefix = scope["path"], proxy.path_prefix(self._service.settings, headers)
        policy = _DOCS_POLICY if path == "/docs" else _POLICY
        proxy.mount(scope, prefix)
        caller.set(Caller(receive))

        async def label(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                reply = MutableHeaders(scope=message)
                reply.update(_HEADERS | {"content-security-policy": policy, "x-request-id": request_id})
                proxy.prefix_addresses(reply, prefix)
            await send(message)

        try:
            check_access(self._service.settings, path, headers)
            await (self._admit if path.startswith("/v1/") else self._app)(scope, receive, label)
        except ClientDisconnect:
            status = 499
        except Exception as error:
            if status:
                raise  # the reply has begun; a broken connection tells the client that it is not whole
            if isinstance(error, WarpcoreError):
                await problems.refusal(error)(scope, receive, label)
            else:
                log_failure(_log, error, request_id=request_id)
                await problems.respond(500, "internal_error", f"See the log for {request_id}.")(
                    scope, receive, label
                )
        finally:
            self._record(scope, path, status, time.perf_counter() - started, request_id)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        route, kind = find_route(scope)[0], Headers(scope=scope).get("content-type", "")
        spooled = bool(route and "archive" in documented_fields(route)) and kind.startswith("multipart/")
        await self._service.admission.serve(self._app, scope, receive, send, spooled=spooled)

    def _record(self, scope: Scope, path: str, status: int, seconds: float, request_id: str) -> None:
        # The route's pattern, never the URL, which may hold a name.
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self._service.metrics.latency.labels(method, route, status).observe(seconds)
        if touches_data(path) or status >= 400:
            fields = {"request_id": request_id, "method": method, "route": route, "status": status}
            _log.info("request", extra={"fields": fields | {"ms": round(seconds * 1000, 1)}})
