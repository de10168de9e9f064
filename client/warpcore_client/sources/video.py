"""Sampling the frames of a video with PyAV: upright, with square pixels, and on one steady clock."""

import collections
import contextlib
import logging
import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeAlias

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from warpcore_client import limits
from warpcore_client.errors import InputError, invalid_option, too_large
from warpcore_client.results import printable

Pixels: TypeAlias = NDArray[np.uint8]
Sample: TypeAlias = tuple[float, Pixels]
"""Seconds from the start, and an RGB picture."""

_log = logging.getLogger("warpcore")

_USUAL_RATE = 25  # frames a second, for a bare stream that states none
_WIDEST_PIXEL = 4  # a stated shape beyond this is a broken header
_FAILURES = 100  # errors in a row after which nothing more is expected from a file
# Seconds.
_JITTER = 0.25  # by which a frame may come early or late in a sound video
_SEAM = 10  # in a format that can be joined, a longer leap of the clock starts another clip, as in FFmpeg
_HEALING = 2  # damage smears the frames up to the next key frame, which is awaited for this long


def check_every(every: float) -> None:
    """Refuse a time between samples that makes no sense."""
    if not 0.001 <= every < math.inf:
        raise invalid_option("every: give a number of seconds, at least 0.001.")


def samples(path: Path, every: float) -> Iterator[Sample]:
    """Yield a file's first frame in each period of `every` seconds. Damage is logged and passed over."""
    check_every(every)
    name, any_frame = printable(str(path)), False

    def lost(start: float, end: float) -> None:
        _log.warning(
            "%s: the part from %.1f s to %.1f s is damaged or missing, and was not searched.",
            name,
            start,
            end,
        )

    with contextlib.suppress(OSError, av.FFmpegError), path.open("rb") as file, _opened(file) as container:
        sampler = Sampler(container, every, lost=lost)
        for sample in sampler.samples():
            any_frame = True
            yield sample
        if any_frame:
            sampler.report_missing_end()
    if not any_frame:
        raise InputError("unreadable_video", f"Cannot read {name} as a video.{_cause(path)}")


def _opened(file: Any) -> InputContainer:
    """FFmpeg gets the content and the suffix, and may open nothing itself, whatever a playlist names."""
    suffix = Path(file.name).suffix
    source = SimpleNamespace(read=file.read, name=f"video{suffix if suffix.isascii() else ''}")
    if file.seekable():
        source.seek, source.tell = file.seek, file.tell
    options = {"protocol_whitelist": "none", "merge_pmt_versions": "1"}
    return av.open(source, "r", options=options)


def _cause(path: Path) -> str:
    try:
        with path.open("rb") as file:
            is_list = path.is_file() and file.read(16).startswith((b"#EXTM3U", b"ffconcat"))
    except OSError as error:
        return f" {error.strerror}."
    return " It is a playlist: give the video's own file." if is_list else ""


class Sampler:
    """Decodes a container's video. `lost` is told the start and the end of each damaged stretch."""

    def __init__(
        self,
        container: InputContainer,
        every: float,
        *,
        lost: Callable[[float, float], object] = lambda *_: None,
        is_live: bool = False,
    ) -> None:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or not _is_film(stream):
            raise av.error.InvalidDataError(0, "no video")
        self._container, self._stream, self._every, self._lost = container, stream, every, lost
        if stream.cctx.width * stream.cctx.height > limits.FRAME_PIXELS:
            raise too_large("A frame", f"{limits.FRAME_PIXELS // 10**6} megapixels")
        stream.cctx.thread_count = 1  # more would cost processor time, and hold frames back
        stream.cctx.options["max_pixels"] = str(limits.FRAME_PIXELS)
        flags = av.format.Flags(container.format.flags)
        self._is_live, self._is_joinable = is_live, flags.ts_discont in flags
        self._is_bare = flags.no_timestamps in flags
        # MJPEG has no clock, and FFmpeg would count 25 frames to the second whatever the camera sends.
        self._by_arrival = is_live and (self._is_bare or stream.cctx.codec.intra_only)
        self._is_bare &= not is_live
        self._step = 1 / float(stream.guessed_rate or _USUAL_RATE)
        self._tick = float(stream.time_base or 0)
        self._origin = None if stream.start_time is None or is_live else stream.start_time * self._tick
        self._now, self._due = 0.0, 0.0  # when the last frame came, and when the next one should
        self._damaged_at: float | None = None
        self._recent = collections.deque[float](maxlen=8)  # the last packets' times, in the order of decoding
        self._reformatter = VideoReformatter()

    def samples(self) -> Iterator[Sample]:
        """Yield the first frame of each period. Only a live source raises when it cannot be read further."""
        period = -1
        for frame in self._decoded():
            seconds = self._timed(frame)
            if self._is_sound(frame, seconds) and self._period(seconds) > period:
                period = self._period(seconds)
                yield round(seconds, 3), self._picture(frame)

    def report_missing_end(self) -> None:
        """Report damage that lasted to the end, or an end that came before the stated one."""
        stated = self._container.duration if len(self._container.streams) == 1 else None
        stated_end = (self._stream.duration or 0) * self._tick or (stated or 0) / av.time_base
        end = self._due if self._is_bare or self._is_joinable else max(self._due, stated_end)
        start = self._due if self._damaged_at is None else self._damaged_at
        if end > start + _JITTER + (self._every if self._damaged_at is None else 0):
            self._lost(start, end)

    def _decoded(self) -> Iterator[av.VideoFrame]:
        failed = 0
        while failed < _FAILURES:
            try:
                for packet in self._container.demux(self._stream):
                    failed = 0
                    if self._by_arrival:
                        packet.pts = packet.dts = round(time.monotonic() / self._tick)
                    yield from self._decode(packet)
                return
            except av.FFmpegError:
                if self._is_live:
                    raise
                failed += 1
                self._damage()
        yield from self._decode(None)

    def _decode(self, packet: "av.Packet[av.VideoStream] | None") -> list[av.VideoFrame]:
        # A frame that is not sampled, and that no other refers to, need not be decoded.
        decoder, is_passed_over = self._stream.cctx, packet is not None and self._is_passed_over(packet)
        if is_passed_over and decoder.codec.intra_only:
            return []
        decoder.skip_frame = "NONREF" if is_passed_over else "DEFAULT"
        try:
            return decoder.decode(packet)
        except av.error.EOFError:
            return []
        except av.FFmpegError:
            self._damage()
            return []

    def _is_passed_over(self, packet: "av.Packet[av.VideoStream]") -> bool:
        if packet.pts is None or self._origin is None or self._is_bare:
            return False
        self._recent.append(seconds := packet.pts * self._tick - self._origin)
        return any(other < seconds and self._period(other) == self._period(seconds) for other in self._recent)

    def _period(self, seconds: float) -> int:
        return math.floor(seconds / self._every + 1e-6)

    def _timed(self, frame: av.VideoFrame) -> float:
        """Return a frame's time. Where clips were joined, the clock goes on from the earlier one."""
        stamp, seconds = None if self._is_bare else frame.best_effort_timestamp, self._due
        if stamp is not None:
            leap = math.inf if self._origin is None else stamp * self._tick - self._origin - self._now
            if leap < -_JITTER or leap == math.inf or (leap > _SEAM and self._is_joinable):
                self._origin = stamp * self._tick - self._due
            else:
                seconds = self._now + max(leap, 0)
        # A format without an index loses frames silently.
        is_late = seconds > self._due + _JITTER + self._every
        if is_late and not self._stream.frames and self._damaged_at is None:
            self._lost(self._due, seconds)
        self._now = seconds
        self._due = seconds + (self._step if self._is_bare else frame.duration * self._tick or self._step)
        return seconds

    def _damage(self) -> None:
        if self._damaged_at is None:
            self._damaged_at = self._due

    def _is_sound(self, frame: av.VideoFrame, seconds: float) -> bool:
        broken = frame.is_corrupt or bool(frame.decode_error_flags)
        if broken and self._damaged_at is None:
            self._damaged_at = seconds
        if self._damaged_at is None:
            return True
        if not (frame.key_frame and not broken) and seconds < self._damaged_at + _HEALING:
            return False
        if seconds > self._damaged_at:
            self._lost(self._damaged_at, seconds)
        self._damaged_at = None
        return True

    def _picture(self, frame: av.VideoFrame) -> Pixels:
        rgb = self._reformatter.reformat(frame, format="rgb24", threads=1)
        pixels = np.asarray(rgb.to_ndarray(), np.uint8)
        shape = float(self._stream.sample_aspect_ratio or 1)
        shape = shape if 1 / _WIDEST_PIXEL <= shape <= _WIDEST_PIXEL else 1
        size = round(frame.width * max(shape, 1)), round(frame.height / min(shape, 1))
        if frame.interlaced_frame:  # its two fields show different moments
            pixels = pixels[::2]
        if size != pixels.shape[1::-1]:
            pixels = np.asarray(cv2.resize(pixels, size), np.uint8)
        return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))


def _is_film(stream: av.VideoStream) -> bool:
    """FFmpeg also offers an album's cover, and any text file, as a video."""
    is_cover = av.stream.Disposition.attached_pic in stream.disposition
    return stream.cctx is not None and stream.cctx.name != "ansi" and not is_cover
