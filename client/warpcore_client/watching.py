"""Watching a camera or a video here, while the server follows its faces. This needs the extra `watch`."""

import contextlib
import itertools
import os
import threading
import time
import urllib.parse
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from warpcore_client.base import GalleryBase
from warpcore_client.codes import Code
from warpcore_client.connection import Connection, error_class
from warpcore_client.errors import InputError, UnavailableError
from warpcore_client.images import Image, encoded
from warpcore_client.results import Liveness, Prompt, Visit, WatchedFrame

Source: TypeAlias = str | int | os.PathLike[str] | Iterable[Image]

_CLOSE_CODES: dict[int, Code] = {
    401: "unauthorized",
    403: "forbidden",
    404: "unknown_gallery",
    422: "invalid_option",
}
_QUALITY = 90  # of a frame's JPEG
_GAP = 4  # seconds without a frame, after which the visits end; the server would soon close the socket


class Watching(GalleryBase):
    """The part of a gallery that follows faces through video."""

    async def watch(
        self,
        /,
        source: Source,
        *,
        camera: str | None = None,
        liveness: Liveness = "passive",
        every: float = 0.2,
        stop: threading.Event | None = None,
        on_prompt: Callable[[Prompt | None], object] = lambda _: None,
        **options: Any,
    ) -> AsyncGenerator[Visit, None]:
        """Yield each visit when it is decided, with no `end`, and again when it ends.

        Args:
            source: A video file, which plays at its own speed; a device's path or number; an `rtsp://` or
                `http://` address; or images, each of which is sent as it comes.
            camera: The name in the visits; by default that of the file, the device or the host.
            liveness: `off`, `passive` or `challenge`.
            every: Seconds between the frames that are sent.
            stop: Once it is set, the open visits end and so does the iteration.
            on_prompt: Under `challenge`, it is given each new prompt for the largest face, to show it.
            options: As for `identify`. The false-match rate holds for a whole visit.
        """
        try:
            import websockets  # noqa: F401

            name, frames = _frames(source, every, liveness)
        except ImportError as error:
            message = f'Watching needs {error.name}. Run `pip install "./client[watch]"`.'
            raise UnavailableError("missing_package", message) from None
        query = options | {"camera": name if camera is None else camera, "liveness": liveness}
        replies, shown = _replies(self._connection, self._path, query, frames, stop), None
        try:
            while reply := await self._connection.offload(lambda: next(replies, None)):
                if reply.error:
                    raise InputError(reply.error.code, reply.error.detail)
                if (prompt := reply.faces[0].prompt if reply.faces else None) != shown:
                    on_prompt(shown := prompt)
                for visit in reply.visits or ():
                    yield visit
        finally:
            with contextlib.suppress(
                ValueError
            ):  # a cancelled task's thread is still in it, and closes it later
                await self._connection.offload(replies.close)


def _frames(source: Source, every: float, liveness: Liveness) -> tuple[str | None, Iterator[bytes | None]]:
    """Return a source's name and its frames, with None now and then while there is none."""
    if not isinstance(source, str | int | os.PathLike):
        return None, map(encoded, source)
    import cv2

    from warpcore_client.sources import cameras, video

    def jpeg(pixels: Any) -> bytes:
        return cv2.imencode(".jpg", pixels[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, _QUALITY))[1].tobytes()

    def played(path: Path) -> Iterator[bytes | None]:
        began = None
        for seconds, pixels in video.samples(path, every):
            began = began or time.monotonic() - seconds
            time.sleep(min(max(began + seconds - time.monotonic(), 0), _GAP))
            yield jpeg(pixels)

    every = cameras.sampling(every, liveness)
    if live := cameras.Camera.at(source):
        return cameras.shown(live.name), (sample and jpeg(sample[1]) for sample in live.samples(every))
    path = Path(str(source) if isinstance(source, int) else source)
    return cameras.shown(path.name), played(path)


def _replies(
    connection: Connection,
    path: str,
    query: dict[str, Any],
    frames: Iterator[bytes | None],
    stop: threading.Event | None,
) -> Generator[WatchedFrame, None, None]:
    """Yield the reply to each frame. Every stretch of frames has a socket of its own."""
    from websockets import ConnectionClosed, InvalidStatus, WebSocketException
    from websockets.sync.client import connect

    def exchange(message: bytes | str) -> WatchedFrame:
        with contextlib.suppress(ConnectionClosed):  # receiving says why
            socket.send(message)
        return WatchedFrame.model_validate_json(socket.recv(connection.timeout))

    fields = {name: value for name, value in query.items() if value is not None} | {"visits": "true"}
    url = f"ws{connection.url.removeprefix('http')}{path}/watch?{urllib.parse.urlencode(fields)}"
    headers = {"authorization": f"Bearer {connection.key}"} if connection.key else {}
    wanted = itertools.takewhile(lambda _: not (stop and stop.is_set()), frames)
    try:
        for first in filter(None, wanted):
            with connect(url, additional_headers=headers, proxy=connection.proxy, compression=None) as socket:
                for frame in itertools.chain([first], wanted):
                    if frame:
                        sent = time.monotonic()
                        yield exchange(frame)
                    elif time.monotonic() > sent + _GAP:
                        break
                yield exchange("end")
    except InvalidStatus as error:
        reply = error.response
        raise connection.refusal(reply.status_code, reply.headers, bytes(reply.body)) from None
    except ConnectionClosed as error:
        status, reason = (error.rcvd.code - 4000, error.rcvd.reason) if error.rcvd else (0, "")
        kind = error_class(status) if status in _CLOSE_CODES else UnavailableError
        raise kind(
            _CLOSE_CODES.get(status, "interrupted"), reason or "The server closed the socket."
        ) from None
    except (OSError, WebSocketException) as error:
        raise connection.unreachable(str(error) or type(error).__name__) from None
