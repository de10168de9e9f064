"""The WebSocket, which answers each frame with how the visits in it stand."""

import asyncio
import collections
import time
from collections.abc import Callable
from typing import Any

from starlette.datastructures import QueryParams
from starlette.types import Receive, Send

from warpcore.errors import InputError, invalid_option
from warpcore.results import Failure, Visit, WatchedFrame
from warpcore_api.callers import caller
from warpcore_api.service import Service


async def watch(
    service: Service,
    name: str,
    query: QueryParams,
    receive: Receive,
    send: Send,
    named: Callable[[str], object],
) -> None:
    """Serve an accepted socket until its client leaves. `named` is told the face behind each match."""
    for option, count in collections.Counter(option for option, _ in query.multi_items()).items():
        if count > 1:
            raise invalid_option(f"{option[:64]} is given twice.")
    options: dict[str, Any] = dict(query)
    grant = caller.get().grant
    camera = options.pop("camera", grant.name if grant.key_id else "browser")
    if (with_visits := options.pop("visits", "false")) not in ("true", "false"):
        raise invalid_option("visits: give true or false.")
    gallery = await service.call(service.reachable().gallery, name)
    watching = await service.call(gallery.start_watch, camera, options.pop("liveness", "passive"), options)
    unsent, is_over, left_out = list[Visit](), False, None if with_visits == "true" else {"visits"}
    try:
        while not is_over and (message := await receive())["type"] != "websocket.disconnect":
            if message["type"] != "websocket.receive":
                events = await service.call(watching.wait)
            elif is_over := message.get("text") == "end":
                reply, events = WatchedFrame(faces=[]), await asyncio.shield(service.call(watching.close))
            else:
                try:
                    if message.get("bytes") is None:
                        raise InputError("unreadable_image", "Send each frame as one binary JPEG.")
                    faces, events = await service.on_frames(
                        watching.see_image, message["bytes"], time.monotonic()
                    )
                    reply = WatchedFrame(faces=faces)
                except InputError as error:
                    reply, events = WatchedFrame(faces=[], error=Failure.of(error)), []
            for event in events:
                if event.visit.identity and not event.visit.end:
                    named(event.candidates[0].face_id)
            unsent += [event.visit for event in events]
            if message["type"] == "websocket.receive":
                text = reply.model_copy(update={"visits": unsent}).model_dump_json(exclude=left_out)
                await send({"type": "websocket.send", "text": text})
                unsent = []
        if is_over:
            await send({"type": "websocket.close", "code": 1000})
    finally:
        if not is_over:
            await asyncio.shield(service.call(watching.close))
