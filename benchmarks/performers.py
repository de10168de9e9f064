"""People and pictures that answer a challenge's prompts, for its benchmark and its tests.

An angle is in degrees, and positive when the nose points to the picture's right.
"""

import functools
from collections import deque

import av
import cv2
import numpy as np

from warpcore.imaging.decode import decode

RATE = 10  # frames a second
TUNING_POINTING, TUNING_NUAA = range(1, 8), (1, 2, 4, 8)  # the people who chose the settings
_SIDES = {"left": -1, "front": 0, "right": 1}
_WALL = (150, 150, 150)


@functools.lru_cache(64)
def head(data, person, angle):
    """One of Pointing'04's photos. They are 15 degrees apart, and its pan has the other sign."""
    (path,) = (data / f"pointing04/Person{person:02}").glob(f"person{person:02}1??+0{-angle:+}.jpg")
    return decode(path).pixels


def nuaa(path):
    """Yield the seconds and the pixels of a clip's frames."""
    with av.open(path) as clip:
        for frame in clip.decode(video=0):
            yield frame.time, frame.to_ndarray(format="rgb24")


def paper(pixels, box, angle, radius=1000.0, upright=True):
    """Show a photo turned about its face, and bent round a cylinder whose radius counts face sizes."""
    size, (height, width) = box.area**0.5, pixels.shape[:2]
    distance, radius, bent = 3 * size, radius * size, 0 if upright else 1
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    y, x = np.mgrid[:height, :width] - np.array(box.centre[::-1])[:, None, None]
    # Each pixel's ray, from the camera, with the origin on the cylinder's axis.
    camera = np.array([-sin * distance, 0, cos * distance + radius])
    rays = np.stack([cos * x + sin * distance, y, sin * x - cos * distance])
    square, half = rays[bent] ** 2 + rays[2] ** 2, camera[bent] * rays[bent] + camera[2] * rays[2]
    hits = half**2 - square * (camera[bent] ** 2 + camera[2] ** 2 - radius**2)
    points = camera[:, None, None] - rays * (half + np.sqrt(np.maximum(hits, 0))) / square
    points[bent] = radius * np.arctan2(points[bent], points[2])
    across, down = np.where(hits > 0, points[:2] + np.array(box.centre)[:, None, None], -9).astype(np.float32)
    return cv2.remap(pixels, across, down, cv2.INTER_LINEAR, borderValue=_WALL)


class Performer:
    """Given each frame's prompt, returns the next frame. It reacts after 0.3 s, and turns step by step."""

    def __init__(self, picture, *, reach=45, step=15, frames_per_step=2):
        self._picture, self._reach, self._step, self._frames_per_step = picture, reach, step, frames_per_step
        self._heard = deque([None] * (3 * RATE // 10))
        self.prompt, self._angle, self._rest = None, 0, 0

    def __call__(self, prompt):
        self._heard.append(prompt)
        self.prompt = self._heard.popleft()
        way = self._reach * _SIDES.get(self.prompt, 0) - self._angle
        self._rest -= 1
        if way and self._rest <= 0:
            self._angle += min(max(way, -self._step), self._step)
            self._rest = self._frames_per_step
        return self._picture(self._angle)
