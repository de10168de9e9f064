"""Notices as HTTP requests, signed as https://www.standardwebhooks.com describes."""

import base64
import contextlib
import hmac
import http.client
import time
from collections.abc import Callable
from urllib.parse import quote, unquote, urlsplit

from warpcore.watching.notices.notice import PATIENCE, Notice, RefusedError, address_of


class Webhook:
    """A `Channel` that takes no proxy and follows no redirect, so names reach only the given address."""

    name = "webhook"

    def __init__(self, url: str, key: bytes) -> None:
        self._url, self._key = urlsplit(url), key
        self.address = address_of(self._url)

    def announce(self, gallery: str, camera: str) -> None:
        pass

    def connect(self) -> contextlib.AbstractContextManager[Callable[[Notice], None]]:
        return contextlib.nullcontext(self._send)

    def _send(self, notice: Notice) -> None:
        url, body = self._url, notice.encode()
        kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        target = quote((url.path or "/") + (url.query and f"?{url.query}"), safe="%/?&=:@!$'()*+,;")
        connection = kind(url.hostname or "", url.port or kind.default_port, timeout=PATIENCE)
        with contextlib.closing(connection):
            connection.connect()
            try:
                connection.request("POST", target, body, self._headers(notice, body))
                status = connection.getresponse().status
            except (OSError, http.client.HTTPException) as error:  # this very notice may be the cause
                raise RefusedError("it gave no answer") from error
        if not 200 <= status < 300:
            raise RefusedError(f"it answered {status}")

    def _headers(self, notice: Notice, body: bytes) -> dict[str, str]:
        now = str(int(time.time()))
        signature = hmac.digest(self._key, f"{notice.id}.{now}.".encode() + body, "sha256")
        headers = {
            "content-type": "application/json",
            "user-agent": "warpcore",
            "webhook-id": notice.id,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        if self._url.username:
            login = unquote(f"{self._url.username}:{self._url.password or ''}").encode()
            headers["authorization"] = f"Basic {base64.b64encode(login).decode()}"
        return headers
