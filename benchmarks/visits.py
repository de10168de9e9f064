"""The figures of docs/cameras.md. Run `python -m benchmarks.visits [SECTION...]`.

The sections are `naming`, `poor`, `nuaa`, `cost`, `eight` and `hour`. `--training` takes the people from
LFW's training photos, on which settings are chosen, and `--people N` takes only so many visitors.
"""

import argparse
import collections
import contextlib
import functools
import itertools
import os
import subprocess
import tempfile
import time
from pathlib import Path

import av
import cv2
import numpy as np
import psutil

import warpcore
from benchmarks import kinds, poor_photos
from benchmarks.measuring import data, opencv_pipeline, table
from benchmarks.open_set import Trial, estimate
from tests import clips, servers
from warpcore.detection.detect import Detector
from warpcore.recognisers import table as recognisers
from warpcore.search.by_signature import BySignature
from warpcore.search.method import Strictness, identify_among
from warpcore.search.query import IDENTIFY_RATE
from warpcore.watching.decision import Finding
from warpcore.watching.frames import Frame
from warpcore.watching.tracker import Origin, Tracker
from warpcore.watching.views import combined
from warpcore_client.sources import video

MEMBERS, DRAWS, RATE = 700, 20, 5  # RATE is in frames a second
POOR = list(poor_photos.KINDS.values())
TUNING = ("01", "02", "04", "08")  # NUAA's people on whom settings were chosen


@functools.cache
def recogniser():
    return recognisers.current(data() / "models", "sface")


def searches(frames):
    """Return (seconds, signature, share of the rate) of each search that a visit makes if none matches.

    Up to the first match, nothing depends on the gallery. So one run serves any number of galleries.
    """
    made, now = [], 0

    def search(views, share):
        if views[0].face.box.holds((125, 125)):  # press photos have bystanders
            made.append((now, combined(views), share))
        return Finding([], None)

    tracker = Tracker(Detector.open(data() / "models"), recogniser(), search, Origin.file("", 1 / RATE))
    for now, pixels in frames:
        tracker.see(Frame(pixels, now))
    tracker.close()
    return made


def swaying(sample, random, paint=None):
    """A frame made from a photo: moved, turned and scaled a little, and with a camera's noise."""
    matrix = cv2.getRotationMatrix2D((125, 125), random.normal(0, 1.5), random.normal(1, 0.015))
    matrix[:, 2] += random.normal(0, 1.5, 2)
    pixels = cv2.warpAffine(_photo(sample), matrix, (250, 250), borderMode=cv2.BORDER_REPLICATE)
    pixels = cv2.add(pixels, random.integers(-3, 4, pixels.shape, np.int8), dtype=cv2.CV_8U)
    return cv2.resize(paint(pixels, random), (250, 250)) if paint else pixels


_photo = functools.lru_cache(16)(kinds.photo)


def brief(sample, random, paints=(None,)):
    """Two seconds, with each frame made poor by one of some kinds."""
    return [
        (n / RATE, swaying(sample, random, paints[random.integers(len(paints))])) for n in range(2 * RATE)
    ]


def lingering(samples, random):
    """A minute at two frames a second. Every 4 s it turns to any photo of a person, poor half the time."""
    for start in range(0, 60, 4):
        sample, paint = samples[random.integers(len(samples))], [*POOR, *6 * [None]][random.integers(12)]
        yield from ((start + n / 2, swaying(sample, random, paint)) for n in range(8))


class People:
    """Everyone's photos, and random galleries of their first ones."""

    def __init__(self, options):
        own = collections.defaultdict(list)
        for sample in kinds.everyone("lfw_train" if options.training else "lfw_test"):
            own[sample.identity].append(sample)
        self.photos, random = list(own.values())[:963], np.random.default_rng(0)
        faces = {n: kinds.face(samples[0], "yunet") for n, samples in enumerate(self.photos)}
        self.references = {n: recogniser().signatures([face])[0] for n, face in faces.items() if face}
        self.galleries = [random.choice(list(self.references), MEMBERS, replace=False) for _ in range(DRAWS)]
        self._signatures = [np.array([self.references[n] for n in members]) for members in self.galleries]
        order = random.permutation(len(self.photos)).tolist()
        self.visitors = [n for n in order if len(self.photos[n]) > 1][: options.people]

    def outcomes(self, visits, *, enrolled):
        """Yield (visitor, whom the visit names, when) for each gallery with the visitor, or without."""
        for members, signatures in zip(self.galleries, self._signatures, strict=True):
            for person, made in visits:
                if (person in members) == enrolled:
                    yield person, *first_match(made, signatures, members)


def first_match(made, signatures, members):
    for seconds, signature, share in made:
        strictness = Strictness(share * IDENTIFY_RATE)
        hit, judgement = identify_among(
            BySignature(recogniser()), signature, signatures, members + 1, strictness
        )
        if judgement.decision == "match":
            return int(members[hit.serial]), seconds
    return None, None


def one_frame(pixels):
    """What `identify` would search with."""
    with contextlib.suppress(warpcore.WarpcoreError):
        face = kinds.load_subject(pixels, Detector.open(data() / "models"))
        return [(0, recogniser().signatures([face])[0], 1)]
    return []


def percent(trials):
    found = estimate(list(trials))
    return f"{100 * found.rate:.2f} ({100 * found.low:.2f} to {100 * found.high:.2f})"


def named(people, visits, within=np.inf):
    outcomes = people.outcomes(visits, enrolled=True)
    return percent(Trial(person, person, who == person and at <= within) for person, who, at in outcomes)


def strangers(people, visits):
    outcomes = people.outcomes(visits, enrolled=False)
    return percent(
        Trial(person, person if who is None else who, who is not None) for person, who, _ in outcomes
    )


def naming(options):
    """The people who have a second photo are members of some galleries, and strangers to the others."""
    people, random = _people(options), np.random.default_rng(1)

    def lines():
        short, single = _visits_and_frames((n, brief(people.photos[n][1], random)) for n in people.visitors)
        yield "Members named", len(short), named(people, short)
        yield "Members named within a second", len(short), named(people, short, 1)
        yield "Members named from one frame", len(single), named(people, single)
        yield "Strangers named in 2 s", len(short), strangers(people, short)
        yield "Strangers named from one frame", len(single), strangers(people, single)
        long = [
            (n, searches(lingering(people.photos[n], random))) for n in people.visitors[: options.lingering]
        ]
        yield "Strangers named in 60 s", len(long), strangers(people, long)

    table(f"Visits to {MEMBERS} people", ("", "Visitors", "%"), lines())


def _visits_and_frames(shown):
    """Return each person's searches for their frames as a visit, and for the first frame alone."""
    both = [((n, searches(frames)), (n, one_frame(frames[0][1]))) for n, frames in shown]
    return zip(*both, strict=True)


def poor(options):
    people, random = _people(options), np.random.default_rng(2)

    def line(name, paints):
        visits, single = _visits_and_frames(
            (n, brief(people.photos[n][1], random, paints(n))) for n in people.visitors
        )
        missed = [
            100 * np.mean([who != person for person, who, _ in people.outcomes(some, enrolled=True)])
            for some in (single, visits)
        ]
        return name, *missed, missed[1] / missed[0], strangers(people, visits)

    rows = [
        line("Each frame in its own way", lambda _: POOR),
        line("All in one way", lambda n: [POOR[n % 6]]),
    ]
    table(
        "Painted poor views, %",
        ("Poor", "One frame misses", "A visit misses", "Share", "Strangers named"),
        rows,
    )


def nuaa(options):
    """Everyone is enrolled from the first frame of their first clip, among people of LFW."""
    paths = sorted((data() / "nuaa/real").glob("*.mp4"))
    gallery, firsts = door_gallery(), {}
    for path in paths:
        firsts.setdefault(path.name[6:8], (path, next(video.samples(path, 1))[1]))
    for person, (_, pixels) in firsts.items():
        gallery.enroll(pixels, person, pick="largest")

    def visits(path):
        return [v.identity or v.decision for v in gallery.watch(path, liveness="off") if v.end]

    def line(path):
        person = path.name[6:8]
        member = visits(path)
        gallery.delete(identity=person)
        stranger = visits(path)
        gallery.enroll(firsts[person][1], person, pick="largest")
        enrolled = "this clip" if firsts[person][0] == path else "another day"
        return path.stem, person in TUNING, enrolled, ", ".join(member), ", ".join(stranger)

    headers = ("Clip", "Chose settings", "Enrolled from", "Visits as a member", "As a stranger")
    table("NUAA's real clips", headers, map(line, paths))


def door_clip(path, size=(1920, 1080), rate=25, visitors=4):
    """Write H.264 in which people take five seconds to walk up to a door, and five pass between two.

    A face grows from 40 px to 160. The camera is noisy, and like most it sends no B-frames.
    """
    references, probes = kinds.lfw_split()
    width, height = size
    random, unit = np.random.default_rng(0), width / 1920
    wall = cv2.resize(kinds.photo(references[0])[:50, :70], size, interpolation=cv2.INTER_CUBIC)
    wall = cv2.add(wall, cv2.resize(random.integers(0, 24, (90, 160, 3), np.uint8), size))
    noises = [random.normal(0, 2, wall.shape).astype(np.int8) for _ in range(7)]
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, {"preset": "veryfast", "bf": "0", "g": str(2 * rate)})
        stream.cctx.width, stream.cctx.height, stream.cctx.bit_rate = width, height, round(4e6 * unit**2)
        for sample in probes[:visitors]:
            head = kinds.photo(sample)[:, 45:205]
            figure = np.vstack([head, cv2.resize(head[-25:], (160, 400))])
            for n in range(10 * rate):
                pixels, walked = wall.copy(), n / rate / 5 - 0.5
                if 0 <= walked < 1:
                    zoom, sway = max(0.42 * 4**walked * unit, 0.42), 12 * np.sin(9 * n / rate)
                    place = [
                        [zoom, 0, (500 + 600 * walked + sway) * unit],
                        [0, zoom, (250 - 150 * walked) * unit],
                    ]
                    cv2.warpAffine(figure, np.array(place), size, pixels, borderMode=cv2.BORDER_TRANSPARENT)
                pixels = cv2.add(pixels, noises[n % 7], dtype=cv2.CV_8U)
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    return 10 * visitors


@functools.cache
def door_gallery():
    """700 people of LFW. Every other visitor at the door is one of them."""
    gallery, (references, probes) = warpcore.Gallery.open("door"), kinds.lfw_split()
    absent, count = {sample.identity for sample in probes[1:6:2]}, 0
    for sample in references:
        if count < MEMBERS and sample.identity not in absent and (face := kinds.face(sample, "yunet")):
            count += gallery.enroll(face, sample.identity).created
    return gallery


@functools.cache
def door(options):
    path = options.folder / "door.mp4"
    return path, 40 if path.exists() else door_clip(path)


def opencv(path):
    """OpenCV's own reader, detector and network on five frames a second, without any search."""
    detector, network = opencv_pipeline()._detector, opencv_pipeline()._network
    capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    for number in itertools.takewhile(lambda _: capture.grab(), itertools.count()):
        if number % 5 == 0:
            pixels = capture.retrieve()[1]
            detector.setInputSize(pixels.shape[1::-1])
            found = detector.detect(pixels)[1]
            for face in () if found is None else found:
                network.feature(network.alignCrop(pixels, face))


def cost(options):
    (path, seconds), gallery = door(options), door_gallery()
    ended = [visit for visit in gallery.watch(path) if visit.end]  # which also loads everything

    def processor_ms(work):
        started = time.process_time()
        work()
        return (time.process_time() - started) * 1000 / seconds

    ways = {
        "OpenCV's pipeline": lambda: opencv(path),
        "`watch`": lambda: list(gallery.watch(path)),
        "`watch` without liveness": lambda: list(gallery.watch(path, liveness="off")),
        "Of that, decoding": lambda: collections.deque(video.samples(path, 1 / RATE), 0),
    }
    times = {name: processor_ms(work) for name, work in ways.items()}
    rows = [(name, taken, taken / times["OpenCV's pipeline"]) for name, taken in times.items()]
    table("Processor time for a second of a 1920x1080 door camera", ("", "ms", "Share"), rows)
    rows = [(v.position, (v.end - v.start).total_seconds(), v.decision) for v in ended]
    table(
        "Its visits, which start at 2.5 s, 12.5 s and so on, at 40 px", ("Start", "Seconds", "Decision"), rows
    )


def eight(options):
    """Eight processes on two cores, each with two minutes of that camera, from their start to their end."""
    (path, seconds), gallery = door(options), door_gallery()
    longer = clips.convert(path, options.folder / "longer.mp4", "-c copy", "-stream_loop 2")
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    command, started = (
        ["taskset", "-c", cores, *servers.WARPCORE, "watch", gallery.id, longer],
        time.monotonic(),
    )
    for process in [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(8)]:
        assert process.wait() == 0
    taken = time.monotonic() - started
    table("Eight cameras on two cores", ("Seconds of video", "Seconds taken"), [(3 * seconds, taken)])


def hour(options):
    """The same scene at 640x360 and five frames a second, which saves only decoding."""
    seconds = door_clip(short := options.folder / "small.mp4", (640, 360), RATE, 6)
    path = clips.convert(short, options.folder / "hour.mp4", "-c copy", f"-stream_loop {3600 // seconds - 1}")
    memory, count = {}, 0
    for visit in door_gallery().watch(path):
        count += bool(visit.end)
        memory[10 * (1 + int(visit.position // 600))] = count, psutil.Process().memory_info().rss / 1e6
    table("An hour of video", ("Minute", "Visits", "MB"), ((minute, *row) for minute, row in memory.items()))


_people = functools.cache(People)
SECTIONS = {section.__name__: section for section in (naming, poor, nuaa, cost, eight, hour)}


class Options:
    """The command line's."""


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("sections", nargs="*", default=list(SECTIONS))
    parser.add_argument("--training", action="store_true")
    parser.add_argument("--people", type=int)
    parser.add_argument("--lingering", type=int, default=80, help="how many of them also stay a minute")
    parser.add_argument("--folder", type=Path, help="keeps the clips between runs")
    options = parser.parse_args(namespace=Options())
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(WARPCORE_DATA_DIR=folder, WARPCORE_MODEL_DIR=str(data() / "models"))
        options.folder = options.folder or Path(folder)
        for name in options.sections:
            SECTIONS[name](options)


if __name__ == "__main__":
    main()
