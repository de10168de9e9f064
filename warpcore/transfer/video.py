"""Sampling the frames of a video file."""

import math
from collections.abc import Iterator
from pathlib import Path

import cv2

from warpcore.errors import InputError, invalid_option

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".wmv", ".3gp"}
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95)


def frames(path: Path, every: float) -> Iterator[tuple[float, bytes]]:
    """Yield the first frame of each period of `every` seconds: its time, and a JPEG file of it."""
    if not 0.001 <= every < math.inf:
        raise invalid_option("every: give a number of seconds, at least 0.001.")
    unreadable = InputError("unreadable_video", f"Cannot read {path} as a video.")
    if not path.is_file():
        raise unreadable
    capture, period = cv2.VideoCapture(str(path.resolve())), -1  # a whole path is never taken for a URL
    try:
        while capture.grab():
            seconds = round(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, 3)
            if (now := math.floor(seconds / every + 1e-6)) > period:
                decoded, frame = capture.retrieve()
                if decoded:
                    period = now
                    yield seconds, cv2.imencode(".jpg", frame, _JPEG)[1].tobytes()
    finally:
        capture.release()
    if period < 0:
        raise unreadable
