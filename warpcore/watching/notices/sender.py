"""Emptying the outbox, on a thread for each receiver."""

import logging
import threading
import time

from warpcore.catalog import Catalog
from warpcore.errors import UnavailableError
from warpcore.settings import Settings
from warpcore.watching.notices.notice import Channel, RefusedError
from warpcore.watching.notices.outbox import Outbox
from warpcore.watching.notices.webhook import Webhook

_log = logging.getLogger("warpcore.notices")

_PAUSE = 2.0  # seconds between checks for other processes' notices, and between tries at an absent receiver
_STALLED = 2.0  # seconds without a delivery after which a closing process leaves the rest to the next one


class Sender:
    """Delivers the notices of one receiver, also those that other processes have left."""

    def __init__(self, catalog: Catalog, channel: Channel, camera: tuple[str, str] | None) -> None:
        self.address = channel.address
        self._channel, self._unannounced = channel, camera
        self._outbox, self._delivered, self._trouble = Outbox(catalog.database, self.address), 0, ""
        self._woken, self._closing = threading.Event(), threading.Event()
        self._deadline = catalog.settings.shutdown_seconds
        self._thread = threading.Thread(target=self._run, name="warpcore-notices", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        """Say that there is a new notice."""
        self._woken.set()

    def close(self) -> None:
        """Deliver what the receiver takes promptly, and stop."""
        self._closing.set()
        self.wake()
        before, deadline = -1, time.monotonic() + self._deadline
        while self._thread.is_alive() and self._delivered != before and time.monotonic() < deadline:
            before = self._delivered
            self._thread.join(_STALLED)

    def _run(self) -> None:
        last = False
        while not last:
            self._woken.clear()
            last = self._closing.is_set()
            try:
                self._deliver()
            except (OSError, UnavailableError) as error:
                self._complain(str(error))
            except Exception as error:  # its message might hold a name or a password
                self._complain(type(error).__name__)
            if not last:
                self._woken.wait(_PAUSE)

    def _deliver(self) -> None:
        if self._unannounced:
            self._channel.announce(*self._unannounced)
            self._unannounced = None
        if not self._outbox.has_due():
            return
        with self._channel.connect() as send:
            while claim := self._outbox.claim():
                try:
                    send(claim.notice)
                except RefusedError as error:
                    self._outbox.postpone(claim)
                    self._complain(str(error))
                except OSError:
                    self._outbox.release(claim)
                    raise
                else:
                    self._outbox.remove(claim)
                    self._delivered, self._trouble = self._delivered + 1, ""

    def _complain(self, trouble: str) -> None:
        """Log an outage once."""
        if trouble != self._trouble:
            _log.warning(f"Notices for the {self._channel.name} are kept for later: {trouble.rstrip('.')}.")
        self._trouble = trouble


def start_senders(catalog: Catalog, camera: tuple[str, str] | None = None) -> list[Sender]:
    """Start a sender for each receiver in the settings. `camera` is a gallery's id and a camera's name."""
    return [Sender(catalog, channel, camera) for channel in _channels(catalog.settings)]


def _channels(settings: Settings) -> list[Channel]:
    channels: list[Channel] = []
    if settings.webhook_url:
        channels.append(Webhook(settings.webhook_url.get_secret_value(), settings.webhook_key))
    if settings.mqtt_url:
        from warpcore.watching.notices.mqtt import Mqtt  # its library is slow to import

        discovery = None if settings.mqtt_discovery == "off" else settings.mqtt_discovery
        channels.append(Mqtt(settings.mqtt_url.get_secret_value(), discovery))
    return channels
