"""Reading a camera on a thread of its own, so that only its newest frame ever waits.

An address may hold a password in its user part, its path or its query. Only the host is ever shown, and
FFmpeg's errors, which quote the address, are never passed on.
"""

import logging
import math
import os
import re
import sys
import threading
import time
from collections.abc import Generator
from dataclasses import dataclass, field
from pathlib import Path

import av

from warpcore_client import limits
from warpcore_client.errors import InputError, WarpcoreError
from warpcore_client.results import Liveness
from warpcore_client.sources.video import Sample, Sampler, check_every

_log = logging.getLogger("warpcore.cameras")

_ADDRESS = re.compile(r"(rtsps?|https?)://(?:[^/?#]*@)?([\w.-]+|\[[\w:.%]+\])(?::\d+)?([/?].*)?", re.I)
_NETWORK = {
    "rtsp_flags": "prefer_tcp",  # UDP loses packets, and does not pass a container's network
    # Neither a playlist nor a redirection may lead to another address.
    "format_whitelist": "rtsp,mpjpeg,mjpeg,jpeg_pipe,mpegts,flv,live_flv,h264,hevc,matroska,mov",
    "protocol_whitelist": "http,https,tcp,tls,udp,rtp,srtp",
    "max_redirects": "0",
    "analyzeduration": "1000000",  # microseconds
    "fpsprobesize": "0",
}
_DEVICES = {"darwin": "avfoundation", "win32": "dshow"}
_REFUSALS = av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError, av.error.PermissionError
# Seconds.
_TIMEOUTS = 10, 5  # for connecting, and for each packet
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 4  # before connecting again
_TICK = 0.5  # without a frame, after which the reader is told the time
_BEHIND = 3  # by which decoding may lag before the backlog is dropped with the connection
_DRIFT = 0.1  # the share by which a camera's clock may be slow
_CHALLENGE_EVERY = 0.1  # a challenge has to see a head on its way


def sampling(every: float, liveness: Liveness) -> float:
    """Return the seconds between the frames to look at."""
    return min(every, _CHALLENGE_EVERY) if liveness == "challenge" else every


def shown(name: str) -> str:
    """Return a file's or a host's name as a camera's."""
    return "".join(c if c.isprintable() else "?" for c in name[: limits.CAMERA_CHARACTERS]) or "camera"


@dataclass(frozen=True)
class Camera:
    """A network camera or a device."""

    name: str
    address: str = field(repr=False)
    driver: str | None = None  # for a device

    @classmethod
    def at(cls, source: str | int | os.PathLike[str]) -> "Camera | None":
        """Return the camera at an address, a device's path or its number. Return None for a file."""
        text = str(source) if isinstance(source, int) else os.fspath(source)
        if found := _ADDRESS.fullmatch(text):
            # With a bare / or ? in a password, what looks like the host is the user's name or a part of it.
            return cls(
                "camera" if "@" in (found[3] or "") else found[2], found[1].lower() + text[found.end(1) :]
            )
        if os.path.exists(text) and not Path(text).is_char_device():  # noqa: PTH110
            return None
        if text.isdecimal() or text.startswith(("/dev/", "video=")):
            driver = _DEVICES.get(sys.platform, "v4l2")
            address = f"/dev/video{text}" if text.isdecimal() and driver == "v4l2" else text
            return cls(Path(address).name, address, driver)
        if re.search(r"\w\w:/|@|\?", text):
            raise InputError(
                "invalid_source",
                "A camera's address looks like rtsp://USER:PASSWORD@HOST/PATH, or starts with rtsps, http or"
                " https. In a password, write # as %23, / as %2F and ? as %3F.",
            )
        return None

    def samples(self, every: float) -> Generator[Sample | None, None, None]:
        """Yield a frame each `every` seconds for ever, and None now and then while there is none.

        A frame's seconds are those of `time.monotonic`. While the caller is busy, frames are dropped.
        """
        check_every(every)
        reader = _Reader(self, every)
        try:
            while True:
                yield reader.newest()
        finally:
            reader.stop()


class _Reader:
    def __init__(self, camera: Camera, every: float) -> None:
        self._camera, self._every = camera, every
        self._arrived, self._stopped = threading.Condition(), threading.Event()
        self._newest: Sample | Exception | None = None
        self._heard = 0.0  # when the last frame came
        self._trouble, self._pause = "", _FIRST_PAUSE
        self._thread = threading.Thread(target=self._run, name="warpcore-camera", daemon=True)
        self._thread.start()

    def newest(self) -> Sample | None:
        with self._arrived:
            self._arrived.wait_for(lambda: self._newest is not None, _TICK)
            newest, self._newest = self._newest, None
        if isinstance(newest, Exception):
            raise newest
        return newest

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join(_TICK + min(self._every, 1))

    def _hand_over(self, newest: Sample | Exception) -> None:
        with self._arrived:
            self._newest = newest
            self._arrived.notify()

    def _run(self) -> None:
        name = self._camera.name
        while not self._stopped.is_set():
            began = time.monotonic()
            try:
                trouble = self._read()
            except av.FFmpegError as error:
                # FFmpeg reports a timeout as whatever it makes of the missing reply.
                is_silent = time.monotonic() >= max(began, self._heard) + _TIMEOUTS[1]
                trouble = "It does not answer" if is_silent else str(error.strerror)
                # Cameras lock an account after a few wrong passwords, and a wrong device stays wrong.
                if not self._heard and (isinstance(error, _REFUSALS) or self._camera.driver):
                    return self._hand_over(InputError("unreadable_camera", f"Cannot read {name}: {trouble}."))
            except Exception as error:
                cause = error if isinstance(error, WarpcoreError) else type(error).__name__
                return self._hand_over(InputError("unreadable_camera", f"Cannot read {name}: {cause}"))
            if trouble != self._trouble and not self._stopped.is_set():
                _log.warning("No picture from %s: %s. Trying again.", name, trouble)
            self._trouble = trouble
            self._stopped.wait(self._pause)
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        return None

    def _read(self) -> str:
        """Read one connection to its end, and say why it ended."""
        camera, lead = self._camera, math.inf  # the least by which our clock was ahead of the camera's
        options = (
            {"framerate": "30"} if camera.driver == "avfoundation" else {} if camera.driver else _NETWORK
        )
        with av.open(
            camera.address, "r", format=camera.driver, options=options, timeout=_TIMEOUTS
        ) as container:
            if (
                camera.address.startswith("http")
                and (container.size or 0) > 0
                and (container.duration or 0) > av.time_base
            ):
                raise InputError("invalid_source", "It is a recording. Download it, and give the file.")
            for seconds, pixels in Sampler(container, self._every, is_live=True).samples():
                now = time.monotonic()
                lead = min(lead + _DRIFT * self._every, now - seconds)
                if self._stopped.is_set() or now - seconds > lead + _BEHIND:
                    return "The stream stalled or fell behind"
                if self._trouble:
                    _log.warning("The picture from %s is back.", camera.name)
                self._heard, self._trouble, self._pause = now, "", _FIRST_PAUSE
                self._hand_over((now, pixels))
        return "The stream ended"
