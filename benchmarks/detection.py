"""What the detectors find, miss and invent, how long they take, and the memory of decoding.

Run `python -m benchmarks.detection [part ...]` for the tables of docs/detection.md.
"""

import concurrent.futures
import contextlib
import functools
import io
import math
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from warpcore.detection.detect import YUNET_FILE, Detector
from warpcore.detection.load import load_face, load_faces, load_subject
from warpcore.errors import InputError
from warpcore.imaging.decode import Photo, decode, encode_png
from warpcore.imaging.geometry import Box, reduced, resize

LFW_FACE = Box(78, 62, 95, 127)  # the usual box in LFW's photos of 250x250


def data():
    if "WARPCORE_BENCH_DATA" not in os.environ:
        sys.exit("Set WARPCORE_BENCH_DATA to the folder that docs/accuracy.md describes.")
    return Path(os.environ["WARPCORE_BENCH_DATA"])


def detectors():
    return [Detector.open(data() / "yunet", name) for name in ("yunet", "viola-jones")]


def sample(paths, count):
    paths = sorted(paths)
    return [decode(paths[n]).pixels for n in np.random.default_rng(0).permutation(len(paths))[:count]]


@functools.cache
def people(count):
    return sample(data().glob("lfw_test/*/*_0001.jpg"), count)


def attempt(load, *arguments, **options):
    with contextlib.suppress(InputError):
        return load(*arguments, **options)
    return None


def saved(image, kind, **options):
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(
        file := io.BytesIO(), kind, **options
    )
    return file.getvalue()


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def scene(width, height, widths, photos):
    """Return a JPEG with faces of these widths on a blurred background, and the faces' boxes."""
    random = np.random.default_rng(0)
    pixels, taken, boxes = resize(random.integers(60, 200, (9, 16, 3), np.uint8), width, height), [], []
    for face, photo in zip(widths, photos, strict=False):
        side = round(250 * face / LFW_FACE.width)
        place = None
        while not place or any(place.overlap(other) for other in taken):
            place = Box(int(random.integers(width - side)), int(random.integers(height - side)), side, side)
        pixels[place.y : place.y + side, place.x : place.x + side] = resize(photo, side, side)
        taken.append(place)
        boxes.append(LFW_FACE.moved(side / 250).moved(1, place.x, place.y))
    return saved(pixels, "JPEG", quality=90), boxes


def small():
    """Of 40 faces of one width in a photo, how many are found and usable."""
    heading("Photo", "Face width", "Beside", "YuNet", "Viola-Jones")
    for width, height, face, large in (
        *((1280, 720, 24, 0), (1920, 1080, 24, 0), (1920, 1080, 40, 0), (3840, 2160, 32, 0)),
        *((3840, 2160, 40, 0), (3840, 2160, 40, 500), (6000, 4000, 40, 0), (6000, 4000, 40, 800)),
        *((11000, 2200, 40, 0), (11000, 2200, 80, 0), (8000, 6000, 80, 0)),
    ):
        file, boxes = scene(width, height, [large] * bool(large) + [face] * 40, people(41))
        found = [attempt(load_faces, file, detector=detector) or [] for detector in detectors()]
        counts = [sum(any(f.box.overlap(box) > 0.4 for f in own) for box in boxes[-40:]) for own in found]
        row(f"{width}x{height}", face, f"a face of {large}" if large else "", *counts)


def turned():
    """How many of 100 faces are found where they are, and stored within 25 degrees of upright."""
    heading("Turn", "YuNet", "Viola-Jones")
    for turn in (0, 30, 45, 60, 90, 135, 180):
        counts = [0, 0]
        for number, photo in enumerate(people(100)):
            matrix = cv2.getRotationMatrix2D((124.5, 124.5), turn * (-1) ** number, 1)
            for column, detector in enumerate(detectors()):
                face = attempt(load_subject, cv2.warpAffine(photo, matrix, (250, 250)), detector)
                if face and math.dist(face.box.centre, (125, 125)) < 30:
                    counts[column] += abs(tilt(face, photo)) <= 25
        row(turn, *counts)


def tilt(face, photo):
    """Return the turn at which the middle of an upright LFW photo is most like a stored face's."""

    def middle(pixels, box, turn):
        matrix = cv2.getRotationMatrix2D(box.centre, turn, 64 / math.sqrt(box.area))
        matrix[:, 2] += np.subtract((32, 32), box.centre)
        return reduced(cv2.warpAffine(pixels, matrix, (64, 64)), 16).astype(np.float32)

    stored, turns = middle(face.pixels, face.place.box, 0), range(-180, 180, 5)
    photo_box = Box.around(LFW_FACE.centre, *face.place.box[2:])
    return max(turns, key=lambda t: np.corrcoef(stored.ravel(), middle(photo, photo_box, t).ravel())[0, 1])


def invented():
    """How many photos of each kind give a face."""
    heads = [path for n in range(8, 16) for path in data().glob(f"pointing04/Person{n:02}/*.jpg")]
    heading("Photos", "Count", "YuNet", "Viola-Jones")
    for name, photos in {
        "Animals and food": sample(data().glob("not_faces/*.jpg"), None),
        "LFW": people(300),
        "Pointing'04, people 8-15": sample(heads, 300),
    }.items():
        row(name, len(photos), *(sum(bool(d.find(Photo(p))) for p in photos) for d in detectors()))


def stored():
    """How many stored faces' own images give that face again."""
    heading("Detector", "Stored faces", "Found again")
    for detector in detectors():
        faces = [face for photo in people(200) if (face := attempt(load_subject, photo, detector))]
        again = [attempt(load_face, encode_png(face.pixels), detector=detector) for face in faces]
        same = [new and new.box.overlap(old.place.box) > 0.4 for old, new in zip(faces, again, strict=True)]
        row(detector.name, len(faces), sum(map(bool, same)))


def speed():
    """YuNet's search as a share of the CPU time of one full-size pass of OpenCV's `FaceDetectorYN`."""
    opencv = cv2.FaceDetectorYN.create(str(data() / "yunet" / YUNET_FILE), "", (320, 320), 0.5)

    def full_size(pixels):
        opencv.setInputSize(pixels.shape[1::-1])
        opencv.detect(pixels)

    def frames(width, height, widths):
        return [decode(scene(width, height, widths, people(60)[5 * n :])[0]).pixels for n in range(8)]

    heading("Photo", "Share of OpenCV's time")
    for name, photos in {
        "250x250, LFW": people(100),
        "1920x1080, five faces of 100 px": frames(1920, 1080, [100] * 5),
        "1920x1080, nobody": frames(1920, 1080, []),
        "3840x2160, one face of 600 px": frames(3840, 2160, [600]),
        "3840x2160, twenty faces of 40 px": frames(3840, 2160, [40] * 20),
    }.items():
        times = ([], [])
        for pixels in (photos[0], *photos):
            for function, taken in zip((detectors()[0], full_size), times, strict=True):
                start = time.process_time()
                function(pixels)
                taken.append(time.process_time() - start)
        row(name, f"{statistics.mean(times[0][1:]) / statistics.mean(times[1][1:]):.2f}")


def load_at_once(paths):
    """Load eight or more files on eight threads; return the outcomes and this process's peak in MB."""

    def outcome(path):
        try:
            return load_faces(path, detector=detectors()[0]) and "faces"
        except InputError as error:
            return error.code

    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        outcomes = set(threads.map(outcome, paths))
    (peak,) = (line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line)
    return ", ".join(sorted(outcomes)), round(int(peak.split()[1]) * 1024 / 1e6)


def worst_images():
    """Functions that make the files within the limits that take the most memory, by name."""

    def photo(width, height, mode="RGB"):
        return Image.open(io.BytesIO(scene(width, height, [100], people(1))[0])).convert(mode)

    return {
        "JPEG, 108 MP": lambda: saved(photo(12000, 9000), "JPEG"),
        "Progressive JPEG, 108 MP": lambda: saved(photo(12000, 9000), "JPEG", progressive=True),
        "HEIC, 48 MP": lambda: saved(photo(8064, 6048), "HEIF", enc_params={"preset": "ultrafast"}),
        "PNG with alpha, 120 MP": lambda: saved(Image.new("RGBA", (12000, 10000), "tan"), "PNG"),
        "PNG, 3999x3999": lambda: saved(photo(3999, 3999), "PNG", compress_level=1),
        "WebP, 29 MP": lambda: saved(Image.new("RGB", (6000, 4900), "tan"), "WEBP", lossless=True, method=0),
    }


def memory():
    """The peak of a fresh process whose eight threads load one kind of file, or every kind. Linux only."""
    kinds = worst_images()
    heading("Files", "Outcome", "Peak, MB")
    with tempfile.TemporaryDirectory() as folder:
        runs = {name: [Path(folder, name)] * 8 for name in kinds}
        for name, make in kinds.items():
            Path(folder, name).write_bytes(make())
        runs["All of these, twice"] = [Path(folder, name) for name in kinds] * 2
        for name, paths in runs.items():
            with multiprocessing.get_context("spawn").Pool(1) as process:
                row(name, *process.apply(load_at_once, [paths]))


if __name__ == "__main__":
    cv2.setNumThreads(1)
    parts = {part.__name__: part for part in (small, turned, invented, stored, speed, memory)}
    for name in sys.argv[1:] or parts:
        print(f"\n{parts[name].__doc__}")
        parts[name]()
