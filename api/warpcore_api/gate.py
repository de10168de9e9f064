"""What every request passes through: access, load limits, the audit trail, logging and metrics."""

import contextlib
import logging
import re
import time
import uuid

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from warpcore import limits
from warpcore.errors import WarpcoreError
from warpcore_api import problems, proxy
from warpcore_api.access import check_access
from warpcore_api.admission import Allowance
from warpcore_api.auditing import audit
from warpcore_api.callers import Caller, caller
from warpcore_api.compreface.errors import COMPREFACE
from warpcore_api.parameters import documented_fields
from warpcore_api.routing import Target, find_target
from warpcore_api.rules import OPEN
from warpcore_api.service import Service
from warpcore_api.sockets import serve_socket
from warpcore_worker.logs import log_failure

_log = logging.getLogger("warpcore.api")

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
_HEADERS = {
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
}
_POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'"
# Swagger UI starts from an inline script.
_DOCS_POLICY = _POLICY.replace("'self';", "'self' 'unsafe-inline';", 1)


class Gate:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await serve_socket(self._service, scope, receive, send)
            return
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        service, headers, started, status = self._service, Headers(scope=scope), time.perf_counter(), 0
        given = headers.get("x-request-id", "")
        request_id = given if re.fullmatch(r"[\w-]{8,64}", given, re.ASCII) else uuid.uuid4().hex
        target, prefix = find_target(scope), proxy.path_prefix(service.settings, headers)
        policy = _DOCS_POLICY if scope["path"] == "/docs" else _POLICY
        proxy.mount(scope, prefix)
        caller.set(client := Caller(receive, target.gallery, [target.face_id] if target.face_id else []))
        client.http_version = scope["http_version"]
        client.compreface = scope["path"].removeprefix(prefix).startswith(COMPREFACE)

        async def label(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                reply = MutableHeaders(scope=message)
                reply.update(_HEADERS | {"content-security-policy": policy, "x-request-id": request_id})
                proxy.prefix_addresses(reply, prefix)
                audit(service, target.rule, client, status)
            await send(message)

        try:
            await check_access(service, headers, target, client)
            if target.rule and target.rule.record == "failures" and service.recorder.waiting:
                with contextlib.suppress(WarpcoreError):  # earlier events go before this change's own
                    await service.call(service.recorder.flush)
            await service.admission.serve(self._app, scope, receive, label, _allowance(target, headers))
        except ClientDisconnect:
            audit(service, target.rule, client, status := 499)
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
            self._report(scope["method"], target, status, time.perf_counter() - started, request_id)

    def _report(self, method: str, target: Target, status: int, seconds: float, request_id: str) -> None:
        # The route's pattern, never the URL, which may hold a name.
        route = target.route.path if target.route else "other"
        method = method if method in _METHODS else "other"
        self._service.metrics.latency.labels(method, route, status).observe(seconds)
        if target.rule is not OPEN or status >= 400:
            fields = {"request_id": request_id, "method": method, "route": route, "status": status}
            _log.info("request", extra={"fields": fields | {"ms": round(seconds * 1000, 1)}})


def _allowance(target: Target, headers: Headers) -> Allowance:
    if target.rule is OPEN or not target.route:  # a health check is answered under any load
        return Allowance(limits.MB, counts=False)
    if "archive" in documented_fields(target.route) and headers.get("content-type", "").startswith(
        "multipart/"
    ):
        return Allowance(limits.ARCHIVE_BYTES + limits.MB, spooled=True)
    return Allowance(limits.REQUEST_BYTES)
