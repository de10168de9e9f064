"""Frames and video files for tests, made from the ORL faces."""

import shutil
import subprocess

import av
import cv2
import numpy as np
import pytest

from tests.photos import portrait

SIZE = 480, 360
MEMBERS = {"Ada": 4, "Bob": 20, "Cy": 9}  # ORL's people
STRANGER = 30


def frame(*heads, size=SIZE):
    """An RGB picture of a wall with heads before it, each as (ORL image, x, y) or with a scale too."""
    width, height = size
    pixels = np.empty((height, width, 3), np.uint8)
    pixels[:] = np.linspace((120, 130, 150), (170, 180, 200), width)
    for face, x, y, *scale in heads:
        head = portrait(face)[40:-40, 50:-50]
        matrix = np.array([[zoom := (scale or [1])[0], 0, x], [0, zoom, y]], float)
        cv2.warpAffine(head, matrix, size, pixels, cv2.INTER_LINEAR, cv2.BORDER_TRANSPARENT)
    return pixels


def standing(face, seconds, rate=5, x=170):
    """Frames of someone who sways a little, or of the bare wall if `face` is None."""
    count = round(seconds * rate)
    if face is None:
        return [frame()] * count
    return [frame((face, x + 6 * np.sin(2 * n / rate), 90 + 3 * np.cos(3 * n / rate))) for n in range(count)]


def write(path, frames, rate=5):
    """Save frames as H.264."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, {"preset": "ultrafast", "crf": "18", "g": str(rate)})
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    return path


def ffmpeg_command(*arguments):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs FFmpeg: `sudo apt-get install ffmpeg`")
    return ["ffmpeg", "-v", "error", "-nostdin", "-y", *map(str, arguments)]


def convert(source, target, options, before=""):
    """Save a video anew, with FFmpeg's options for the output and for the input."""
    subprocess.run(ffmpeg_command(*before.split(), "-i", source, *options.split(), target), check=True)
    return target
