"""What every request passes through: access, load limits, logging and metrics."""

import logging
import re
import time
import uuid

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from warpcore import limits
from warpcore.errors import UnavailableError, WarpcoreError, too_large
from warpcore_api import problems
from warpcore_api.access import check_access, touches_data
from warpcore_api.service import Service
from warpcore_worker.logs import log_failure

_log = logging.getLogger("warpcore.api")

_HELD_BYTES = 4 * limits.REQUEST_BYTES  # of all request bodies together; archives go to disk instead
_METHODS = ("GET", "HEAD", "POST", "PUT", "DELETE")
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
        self._app, self._service, self._held = app, service, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        headers, started, status = Headers(scope=scope), time.perf_counter(), 0
        given = headers.get("x-request-id", "")
        request_id = given if re.fullmatch(r"[\w-]{8,64}", given, re.ASCII) else uuid.uuid4().hex
        policy = _DOCS_POLICY if scope["path"] == "/docs" else _POLICY

        async def label(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update(
                    _HEADERS | {"content-security-policy": policy, "x-request-id": request_id}
                )
            await send(message)

        try:
            check_access(self._service.settings, scope["path"], headers)
            await (self._admit if touches_data(scope["path"]) else self._app)(scope, receive, label)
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
            self._record(scope, status, time.perf_counter() - started, request_id)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Serve a request if there is room for it, counting its body as it arrives."""
        service, headers, received = self._service, Headers(scope=scope), 0
        spooled = scope["path"].endswith("/imports") and headers.get("content-type", "").startswith(
            "multipart/"
        )
        limit = limits.ARCHIVE_BYTES + limits.MB if spooled else limits.REQUEST_BYTES
        refusal = too_large("The request", "4 GB" if spooled else f"{limit // limits.MB} MB")
        busy = UnavailableError("overloaded", "The service is at its limit. Try again shortly.")

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += (size := len(message.get("body", b"")))
            self._held += 0 if spooled else size
            if received > limit:
                raise refusal
            if self._held > _HELD_BYTES and received > limits.MB and not spooled:
                raise busy
            return message

        if int(headers.get("content-length", 0)) > limit:
            raise refusal
        if service.requests >= service.settings.max_requests:
            raise busy
        service.requests += 1
        try:
            await self._app(scope, counted, send)
        finally:
            service.requests -= 1
            self._held -= 0 if spooled else received

    def _record(self, scope: Scope, status: int, seconds: float, request_id: str) -> None:
        # The route's pattern, never the URL, which may hold a name.
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self._service.metrics.latency.labels(method, route, status).observe(seconds)
        if touches_data(scope["path"]) or status >= 400:
            fields = {"request_id": request_id, "method": method, "route": route, "status": status}
            _log.info("request", extra={"fields": fields | {"ms": round(seconds * 1000, 1)}})
