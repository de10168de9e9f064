"""Notices as MQTT messages, with the descriptions by which Home Assistant discovers each camera."""

import contextlib
import hashlib
import json
import time
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlsplit

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from warpcore.watching.notices.notice import PATIENCE, Notice, RefusedError, address_of


class Mqtt:
    """A `Channel`. It is connected only while there is something to send."""

    name = "MQTT broker"

    def __init__(self, url: str, discovery: str | None) -> None:
        self._url, self._discovery = urlsplit(url), discovery
        self.address = address_of(self._url._replace(query=""))
        self._prefix = unquote(self._url.path).strip("/") or "warpcore"

    def announce(self, gallery: str, camera: str) -> None:
        if self._discovery:
            with self._session() as session:
                self._describe(session, gallery, camera)

    @contextlib.contextmanager
    def connect(self) -> Iterator[Callable[[Notice], None]]:
        described: set[tuple[str, str]] = set()  # anew for each connection: a broker may restart empty

        def send(notice: Notice) -> None:
            if (camera := (notice.gallery, notice.visit.camera)) not in described:
                self._describe(session, *camera)
                described.add(camera)
            # Not retained, since the broker would keep the name of someone who is erased.
            session.publish(
                f"{self._topic(*camera)}/{notice.stage}", notice.encode(event_type=notice.visit.decision)
            )

        with self._session() as session:
            yield send

    def _topic(self, gallery: str, camera: str) -> str:
        return f"{self._prefix}/{gallery}/{quote(camera, safe='')}"

    def _describe(self, session: "_Session", gallery: str, camera: str) -> None:
        if not self._discovery:
            return
        topic = self._topic(gallery, camera)
        device = f"warpcore_{hashlib.sha256(topic.encode()).hexdigest()[:16]}"
        entities: dict[str, dict[str, Any]] = {
            "event": {"name": "Visit", "event_types": ["match", "no_match", "not_live"]},
            "sensor": {
                "name": "Last visitor",
                "value_template": "{{ (value_json.data.identity or value_json.data.decision)[:255] }}",
            },
        }
        for kind, entity in entities.items():
            config = entity | {
                "unique_id": f"{device}_{kind}",
                "state_topic": f"{topic}/decided",
                "qos": 1,
                "icon": "mdi:face-recognition",
                "device": {"identifiers": [device], "name": f"{camera} ({gallery})", "model": "warpcore"},
            }
            with contextlib.suppress(RefusedError):  # a broker may allow only our own topics
                session.publish(
                    f"{self._discovery}/{kind}/{device}/config", json.dumps(config).encode(), retain=True
                )

    @contextlib.contextmanager
    def _session(self) -> Iterator["_Session"]:
        # Before version 5, a broker acknowledges even the messages that it forbids.
        client, url = (
            Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5, reconnect_on_failure=False),
            self._url,
        )
        client.connect_timeout = PATIENCE
        if url.username:
            client.username_pw_set(unquote(url.username), unquote(url.password or ""))
        if secure := url.scheme == "mqtts":
            client.tls_set(parse_qs(url.query).get("ssl_ca_certs", [None])[0])
        try:
            yield _Session(client, url.hostname or "", url.port or (8883 if secure else 1883))
        finally:
            client.disconnect()


class _Session:
    """A connection on which each step waits for the broker's answer."""

    def __init__(self, client: Client, host: str, port: int) -> None:
        self._client, self._answers = client, list[ReasonCode]()
        client.on_connect = client.on_publish = lambda *given: self._answers.append(given[3])
        client.connect(host, port)
        if (answer := self._answer()).is_failure:
            raise ConnectionRefusedError(f"it answered {answer}")

    def publish(self, topic: str, payload: bytes, *, retain: bool = False) -> None:
        self._client.publish(topic, payload, qos=1, retain=retain)
        if (answer := self._answer()).is_failure:
            raise RefusedError(f"it answered {answer}")

    def _answer(self) -> ReasonCode:
        deadline = time.monotonic() + PATIENCE
        while not self._answers:
            broken = self._client.loop(1)
            if not self._answers and (broken or time.monotonic() > deadline):
                raise ConnectionError("no answer came")
        return self._answers.pop()
