"""The gate for WebSockets: the keys, origins, limits and audit trail of a request, while one is open."""

import asyncio
import contextlib
import logging
import re
import time

from starlette.datastructures import Headers, QueryParams
from starlette.types import Message, Receive, Scope, Send

from warpcore.errors import NotFoundError, WarpcoreError
from warpcore_api import problems
from warpcore_api.access import SOCKET_PROTOCOL, check_socket
from warpcore_api.auditing import audit
from warpcore_api.callers import Caller, caller
from warpcore_api.routes.watch import watch
from warpcore_api.routing import Target
from warpcore_api.rules import WATCH
from warpcore_api.service import Service
from warpcore_worker.logs import log_failure

_log = logging.getLogger("warpcore.api")

_ROUTE = "/v1/galleries/{id}/watch"
_PATH = re.compile(_ROUTE.replace("{id}", "([^/]+)"))
_TICK = 1.0  # seconds without a frame, after which the key is checked again and visits may end
_CLOSE_CODES = 4000  # an application's own begin here; ours add the HTTP status
_REASON_BYTES = 123  # all that a closing frame holds


async def serve_socket(service: Service, scope: Scope, receive: Receive, send: Send) -> None:
    """Refuse the handshake as a request is refused, or accept it. A later refusal closes the socket."""
    headers, found, started = Headers(scope=scope), _PATH.fullmatch(scope["path"]), time.perf_counter()
    target, status, is_open = Target(rule=WATCH, gallery=found[1] if found else None), 101, False
    caller.set(client := Caller(receive, target.gallery, []))
    incoming = asyncio.ensure_future(receive())

    async def checked() -> Message:
        """Return the next message, or a tick if none comes. A revoked key gets neither."""
        nonlocal incoming
        if not (await asyncio.wait([incoming], timeout=_TICK))[0]:
            message: Message = {"type": "tick"}
        elif (message := incoming.result())["type"] == "websocket.disconnect":
            return message
        else:
            incoming = asyncio.ensure_future(receive())
        await check_socket(service, headers, target, client)
        return message

    def named(face_id: str) -> None:
        client.face_ids = [face_id]
        audit(service, WATCH, client, 200)

    try:
        if (await checked())["type"] != "websocket.connect":
            return
        if not target.gallery:
            raise NotFoundError("not_found", "There is no such route.")
        with service.admission.socket(checked, send) as (admitted, paced):
            protocol = SOCKET_PROTOCOL if SOCKET_PROTOCOL in scope["subprotocols"] else None
            await send({"type": "websocket.accept", "subprotocol": protocol})
            is_open = True
            audit(service, WATCH, client, status)
            await watch(service, target.gallery, QueryParams(scope["query_string"]), admitted, paced, named)
    except OSError as error:  # uvicorn's way to say that the client has left
        if not is_open:
            log_failure(_log, error)
    except Exception as error:
        if not isinstance(error, WarpcoreError):
            log_failure(_log, error)
            error = WarpcoreError("internal_error", "See the service's log.")
        reply = problems.refusal(error)
        audit(service, WATCH, client, status := reply.status_code)
        reason = error.message.encode(errors="replace")[:_REASON_BYTES].decode(errors="ignore")
        with contextlib.suppress(OSError):
            if is_open:
                await send({"type": "websocket.close", "code": _CLOSE_CODES + status, "reason": reason})
            else:
                await reply(scope, receive, send)
    finally:
        incoming.cancel()
        fields = {"route": _ROUTE if found else "other", "status": status}
        _log.info(
            "socket", extra={"fields": fields | {"ms": round((time.perf_counter() - started) * 1000, 1)}}
        )
