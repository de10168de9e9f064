"""What each level of liveness lets through, on the people who chose no setting.

python -m benchmarks.liveness [--tuning] [passive] [cost] [people] [copies] [recordings]
"""

import functools
import itertools
import math
import statistics
import sys
import time

from benchmarks import performers
from benchmarks.measuring import data, table
from benchmarks.performers import Performer, attempt, head, nuaa, replay
from warpcore.detection import copies
from warpcore.detection.detect import Detector
from warpcore.imaging.geometry import grey, resize
from warpcore.watching.frames import Frame
from warpcore.watching.liveness import levels
from warpcore.watching.liveness.passive import Passive

TUNING = "--tuning" in sys.argv
MODELS = data() / "models"
PEOPLE = [person for person in range(1, 16) if (person in performers.TUNING_POINTING) == TUNING]
SEEDS = itertools.count()


def clips(kind):
    paths = sorted(data().glob(f"nuaa/{kind}/*.mp4"))
    return [path for path in paths if (int(path.name[6:8]) in performers.TUNING_NUAA) == TUNING]


def sampled(path, every=0.19):
    last = -math.inf
    for seconds, pixels in nuaa(path):
        if seconds >= last + every:
            yield (last := seconds), pixels


def decisions(path, change, liveness):
    door = performers.tracker(MODELS, liveness)
    events = [event for at, pixels in sampled(path) for event in door.see(Frame(change(pixels), at)).events]
    return {event.visit.decision for event in [*events, *door.close()]}


def count(outcomes):
    outcomes = list(outcomes)
    return f"{sum(outcomes)} of {len(outcomes)}"


def passive():
    liveness, judge, detect = (
        levels.checks("passive", MODELS, None),
        copies.Judge(MODELS),
        Detector.open(MODELS),
    )
    changes = {
        "As filmed": lambda pixels: pixels,
        "Grey": grey,
        "A third of the size": lambda pixels: resize(pixels, 213, 160),
    }
    lines = [
        (
            name,
            count("not_live" in decisions(path, change, liveness) for path in clips("real")),
            count("no_match" in decisions(path, change, liveness) for path in clips("print"))
            if name == "As filmed"
            else "not judged",
        )
        for name, change in changes.items()
    ]

    def exposed(kind):
        frames = (pixels for path in clips(kind) for _, pixels in sampled(path))
        scores = (judge.realness(pixels, found[0].box) for pixels in frames if (found := detect(pixels)))
        return [isinstance(score, float) and score < copies.EXPOSED for score in scores]

    lines.append(
        ("Single frames", count(exposed("real")), count(not is_copy for is_copy in exposed("print")))
    )
    table("Passive, on NUAA's clips", ("Video", "Real, refused", "Prints, let through"), lines)


def cost():
    judge, spent = copies.Judge(MODELS), [0.0]

    def timed(pixels, box):
        start, score = time.process_time(), judge.realness(pixels, box)
        spent[0] += time.process_time() - start
        return score

    def added(paths):
        start, spent[0] = time.process_time(), 0
        for path in paths:
            decisions(path, lambda pixels: pixels, lambda: Passive(timed))
        return f"{spent[0] / (time.process_time() - start - spent[0]):.1%}"

    added(clips("real")[:1])
    lines = [(f"NUAA's {kind} clips", added(clips(kind)[:8])) for kind in ("real", "print")]
    table("Processor time that passive adds to a camera", ("Video", "Added"), lines)


def people():
    manners = {
        "15 degrees in 0.2 s, up to 45": {},
        "15 degrees in 0.2 s, up to 30": {"reach": 30},
        "15 degrees in 0.1 s, up to 60": {"reach": 60, "frames_per_step": 1},
        "15 degrees in 0.3 s, up to 45": {"frames_per_step": 3},
    }

    def line(name, manner, recogniser):
        players = (Performer(functools.partial(head, data(), person), **manner) for person in 4 * PEOPLE)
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
                yield from (attempt(MODELS, replay(recorded.frames), next(SEEDS)).passed for _ in range(25))

    lines = ((f"15 degrees in 0.{frames} s", count(passes(frames))) for frames in (1, 3))
    table("Recordings of a passed challenge, at a new one", ("Turning", "Passed"), lines)


if __name__ == "__main__":
    parts = {part.__name__.rstrip("_"): part for part in (passive, cost, people, copies_, recordings)}
    for name in [name for name in sys.argv[1:] if name != "--tuning"] or parts:
        parts[name]()
