"""People and pictures that answer a challenge's prompts, for its benchmark and its tests.

An angle is in degrees, and positive when the nose points to the picture's right.
"""

import functools
import itertools
import random
from collections import deque
from typing import NamedTuple

import av
import cv2
import numpy as np

from warpcore.alignment.model import shipped
from warpcore.detection.detect import Detector
from warpcore.imaging.decode import decode
from warpcore.recognisers import table
from warpcore.watching.decision import Finding
from warpcore.watching.frames import Frame
from warpcore.watching.liveness.challenge import Challenge
from warpcore.watching.liveness.slowing import Attempts
from warpcore.watching.tracker import Origin, Tracker

RATE = 10  # frames a second
TUNING_POINTING, TUNING_NUAA = range(1, 8), (1, 2, 4, 8)  # the people who chose the settings
_SIDES = {"left": -1, "front": 0, "right": 1}
_LONGEST_SECONDS = 15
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


def tracker(model_dir, liveness, recogniser=None):
    """A tracker before an empty gallery: whoever gets past the liveness check is `no_match`."""
    models = Detector.open(model_dir), table.current(model_dir, recogniser)
    return Tracker(*models, lambda views, share: Finding([], None), Origin.file("door", 1 / RATE), liveness)


def mean_face():
    return shipped().mean_face


def challenge(seed):
    """Return what makes seeded challenges that never have to wait."""
    chance = random.Random(seed)
    return lambda: Challenge(mean_face(), Attempts(), None, chance)


class Outcome(NamedTuple):
    passed: bool
    seconds: float
    frames: list


def attempt(model_dir, performer, seed, *, recogniser=None, rate=RATE):
    """Give a performer one challenge, as the only one at a door."""
    door = tracker(model_dir, challenge(seed), recogniser)
    prompt, frames = None, []
    for number in range(_LONGEST_SECONDS * rate):
        frames.append(performer(prompt))
        faces, events = door.see(Frame(frames[-1], number / rate))
        if events:
            return Outcome(events[0].visit.decision != "not_live", number / rate, frames)
        prompt = faces[0].prompt if faces else prompt
    return Outcome(False, _LONGEST_SECONDS, frames)


def replay(frames):
    """Return a performer that plays some frames whatever the prompts, and then keeps the last."""
    played = itertools.chain(frames, itertools.repeat(frames[-1]))
    return lambda prompt: next(played)


def bent(pixels, box, radius, upright=True, reach=60):
    """Return a performer who turns a photo in small steps."""
    picture = functools.cache(lambda angle: paper(pixels, box, angle, radius, upright))
    return Performer(picture, reach=reach, step=10, frames_per_step=1)


def three_photos(data, person, angle, wobble=None):
    """Return a performer who swaps a front view and two turned ones, and may also tilt them about a box."""
    chance, sides = random.Random(angle), ("left", "right")

    def picture(turn):
        pixels = head(data, person, turn)
        return (
            paper(pixels, wobble, chance.uniform(-35, 35), 1) if wobble and player.prompt in sides else pixels
        )

    return (player := Performer(picture, reach=angle, step=angle))


def two_people(data, people, way):
    """Return a performer in whose turns two people share, in one of the `WAYS`."""
    frames = itertools.count()

    def picture(angle):
        return head(data, people[WAYS[way](angle, next(frames))], angle)

    return Performer(picture)


WAYS = {
    "one looks ahead, one turns": lambda angle, frame: angle != 0,
    "one for each side": lambda angle, frame: angle > 0,
    "one only for the end of a turn": lambda angle, frame: abs(angle) > 15,
    "frame by frame": lambda angle, frame: frame % 2,
    "second by second": lambda angle, frame: frame // RATE % 2,
}
"""Which of two people is in a frame."""
