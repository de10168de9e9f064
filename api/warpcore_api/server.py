"""Running the service."""

import gc
import logging
import socket

import uvicorn

from warpcore import limits
from warpcore.errors import InputError, UnavailableError
from warpcore.gallery.public import weakness
from warpcore.gallery.warm import warm_recipe
from warpcore.settings import Settings
from warpcore_api.access import is_loopback
from warpcore_api.app import create_app
from warpcore_worker import precompile

_log = logging.getLogger("warpcore.api")


def serve(settings: Settings, host: str, port: int) -> None:
    """Serve until the process is told to stop, then let requests in progress finish."""
    if not is_loopback(host) and not settings.api_key:
        raise InputError(
            "missing_setting", f"Listening on {host} would open faces to the network. Set WARPCORE_API_KEY."
        )
    app = create_app(settings)
    catalog = app.state.service.galleries.catalog
    warm_recipe(recipe := catalog.newest_recipe(), catalog.detector(recipe.detector))
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise UnavailableError(
            "cannot_listen", f"Cannot listen on {host}, port {port}: {error.strerror}."
        ) from None
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    fields = {
        "mode": "cluster" if settings.redis_url else "embedded",
        "detector": recipe.detector,
        "recogniser": recipe.recogniser.name,
    }
    if notice := weakness(recipe.recogniser.name, recipe.detector):
        _log.warning(notice)
    _log.info(f"serving on {address}", extra={"fields": fields})
    options = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        ws_max_size=limits.FRAME_BYTES,
        ws_per_message_deflate=False,  # a JPEG is compressed already
        timeout_graceful_shutdown=settings.shutdown_seconds,
    )
    precompile.start(settings)
    gc.freeze()  # what is loaded by now stays, so a collection need not walk it
    uvicorn.Server(options).run([listener])
