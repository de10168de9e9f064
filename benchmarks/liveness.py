"""What each level of liveness lets through, on the people who chose no setting.

python -m benchmarks.liveness [--tuning] [passive] [cost] [people] [copies] [recordings]
"""

import contextlib
import functools
import itertools
import math
import os
import statistics
import sys
import tempfile
import time
from unittest import mock

import cv2

import warpcore
from benchmarks import performers
from benchmarks.measuring import data, table
from benchmarks.performers import Performer, attempt, head, nuaa, replay
from benchmarks.visits import door_clip
from warpcore.detection import copies, yunet
from warpcore.detection.detect import Detector
from warpcore.imaging.geometry import grey, resize
from warpcore.recognisers.network.model import NetworkModel
from warpcore.watching.frames import Frame
from warpcore.watching.liveness.parallax import Head
from warpcore_client.sources.video import samples

TUNING = "--tuning" in sys.argv
MODELS = data() / "models"
PEOPLE = [person for person in range(1, 16) if (person in performers.TUNING_POINTING) == TUNING]
SEEDS = itertools.count()


def clips(kind):
    paths = sorted(data().glob(f"nuaa/{kind}/*.mp4"))
    return [path for path in paths if (int(path.name[6:8]) in performers.TUNING_NUAA) == TUNING]


def count(outcomes):
    outcomes = list(outcomes)
    return f"{sum(outcomes)} of {len(outcomes)}"


@functools.cache
def gallery():
    """NUAA's people, each from the first frame of each of their real clips, so that their prints match."""
    members = warpcore.Gallery.open("nuaa")
    for path in clips("real"):
        members.enroll(next(nuaa(path))[1], path.name[:8], pick="largest")
    return members


def passive():
    def decisions(path, change=None, liveness="passive"):
        watch = gallery().start_watch(path.stem, liveness, {})
        frames = (Frame(change(pixels) if change else pixels, at) for at, pixels in samples(path, 0.2))
        return {event.visit.decision for event in watch.events(frames)}

    def frames(kind):
        for path in clips(kind):
            for _, pixels in samples(path, 0.5):
                with contextlib.suppress(warpcore.WarpcoreError):
                    yield gallery().identify(pixels, liveness="passive").results[0].decision

    def refused(change):
        return count("not_live" in decisions(path, change) for path in clips("real"))

    def named(liveness):
        return count("match" in decisions(path, None, liveness) for path in clips("print"))

    measures = {
        "Clips of prints named without liveness": lambda: named("off"),
        "Clips of prints named": lambda: named("passive"),
        "Real clips refused": lambda: refused(None),
        "Real clips refused in grey": lambda: refused(grey),
        "Real clips refused at a third of the size": lambda: refused(lambda pixels: resize(pixels, 213, 160)),
        "Single frames of prints named": lambda: count(seen == "match" for seen in frames("print")),
        "Single real frames refused": lambda: count(seen == "not_live" for seen in frames("real")),
    }
    table("Passive, on NUAA", ("", "Count"), ((name, measure()) for name, measure in measures.items()))


def cost():
    """The time inside the check over the rest, in one run: two runs differ by more than it costs."""
    realness, spent = copies.Judge.realness, [0.0]

    def timed(*arguments):
        start, score = time.process_time(), realness(*arguments)
        spent[0] += time.process_time() - start
        return score

    def added(paths):
        start, spent[0] = time.process_time(), 0
        with mock.patch.object(copies.Judge, "realness", timed):
            for path in paths:
                list(gallery().watch(path))
        return f"{spent[0] / (time.process_time() - start - spent[0]):.1%}"

    door_clip(door := warpcore.Settings().data_dir / "door.mp4", visitors=2)
    added(clips("real")[:1])  # which loads everything
    videos = {
        "A 1920x1080 door camera": [door],
        "NUAA, real": clips("real"),
        "NUAA, prints": clips("print")[:6],
    }
    table("Processor time that passive adds", ("Video", "Added"), ((n, added(v)) for n, v in videos.items()))


def people():
    manners = {
        "15 degrees in 0.2 s, up to 45": {},
        "15 degrees in 0.2 s, up to 30": {"reach": 30},
        "15 degrees in 0.1 s, up to 60": {"reach": 60, "frames_per_step": 1},
        "15 degrees in 0.3 s, up to 45": {"frames_per_step": 3},
    }

    def line(name, manner, recogniser):
        players = (Performer(functools.partial(head, data(), person), **manner) for person in 3 * PEOPLE)
        tries = [attempt(MODELS, player, next(SEEDS), recogniser=recogniser)[:2] for player in players]
        times = [seconds for passed, seconds in tries if passed] or [math.nan]
        quick = count(passed and seconds <= 8 for passed, seconds in tries)
        return name, count(passed for passed, _ in tries), quick, statistics.median(times), max(times)

    lines = [line(name, manner, "sface") for name, manner in manners.items()]
    lines.append(line("The first, with `codebook`", {}, "codebook"))
    table("Pointing'04's people", ("Turning", "Passed", "Within 8 s", "Median, s", "Longest, s"), lines)


def copies_():
    detect = Detector.open(MODELS)
    fronts = [(pixels := head(data(), person, 0), detect(pixels)[0].box) for person in PEOPLE]
    shapes = [(radius, True) for radius in (0.4, 0.5, 0.7, 1)] + [(0.6, False)]
    pairs = list(itertools.permutations(PEOPLE, 2))
    kinds = {
        "NUAA's prints": (
            replay(frames[start:])
            for path in clips("print")
            for frames in [[pixels for _, pixels in nuaa(path) for _ in range(3)]]  # 3 frames a second
            for start in range(0, len(frames), len(frames) // 4)[:4]
        ),
        "A flat photo, turned": (
            performers.bent(*front, 1000, reach=reach) for front in fronts for reach in (30, 40, 50, 60, 70)
        ),
        "A photo round a cylinder, turned": (
            performers.bent(*front, *shape, reach)
            for front in fronts
            for shape in shapes
            for reach in (30, 50, 70)
        ),
        "Three photos, swapped": (
            performers.three_photos(data(), person, angle, wobble)
            for person, (_, box) in zip(PEOPLE, fronts, strict=True)
            for angle in 2 * (15, 30, 45, 60)
            for wobble in (None, box)
        ),
        "Two people, taking turns": (
            performers.two_people(data(), pair, way)
            for number, way in enumerate(performers.WAYS)
            for pair in pairs[number % 2 :: 2]
        ),
    }
    lines = (
        (name, count(attempt(MODELS, player, next(SEEDS)).passed for player in players))
        for name, players in kinds.items()
    )
    table("Challenges that should fail", ("Shown", "Passed"), lines)


def recordings():
    def passes(frames_per_step):
        for person in PEOPLE:
            player = Performer(functools.partial(head, data(), person), frames_per_step=frames_per_step)
            if (recorded := attempt(MODELS, player, next(SEEDS))).passed:
                yield from (attempt(MODELS, replay(recorded.frames), next(SEEDS)).passed for _ in range(20))

    lines = ((f"15 degrees in 0.{frames} s", count(passes(frames))) for frames in (1, 3))
    table("Recordings of a passed challenge, at a new one", ("Turning", "Passed"), lines)


def remembering(owner, name, key):
    """Performers hold one picture for many frames, so keep what is computed from it."""
    compute, known = getattr(owner, name), {}

    def remembered(*arguments, **named):
        if (same := key(*arguments, **named)) not in known:
            known[same] = compute(*arguments, **named)
        return known[same].copy() if isinstance(known[same], list) else known[same]

    return mock.patch.object(owner, name, remembered)


def digest(face):
    return hash(face.pixels.tobytes()), face.place


REMEMBERED = (
    (Head, "of", lambda _, face: digest(face)),
    (NetworkModel, "signatures", lambda _, faces: (*map(digest, faces),)),
    (yunet, "scan", lambda _, pixels, least: (hash(pixels.tobytes()), pixels.shape, least)),
)


def main():
    parts = {part.__name__.rstrip("_"): part for part in (passive, cost, people, copies_, recordings)}
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(WARPCORE_DATA_DIR=folder, WARPCORE_MODEL_DIR=str(MODELS))
        for name in [name for name in sys.argv[1:] if name != "--tuning"] or parts:
            with contextlib.ExitStack() as stack:
                for owner, function, key in () if name == "cost" else REMEMBERED:
                    stack.enter_context(remembering(owner, function, key))
                parts[name]()


if __name__ == "__main__":
    main()
