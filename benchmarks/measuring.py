"""What the benchmarks share: their data, a clock, a memory gauge and a table."""

import contextlib
import functools
import os
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import psutil

import warpcore
from benchmarks.yardstick.opencv_pipeline import Pipeline
from warpcore.features.pooling import pool
from warpcore.features.table import describe
from warpcore.imaging.decode import decode, encode_png
from warpcore.store import writing
from warpcore.store.derived import COARSE_SHAPE
from warpcore.store.transaction import transaction


def data():
    if "WARPCORE_BENCH_DATA" not in os.environ:
        sys.exit("Set WARPCORE_BENCH_DATA to the folder that docs/accuracy.md describes.")
    return Path(os.environ["WARPCORE_BENCH_DATA"])


@functools.cache
def held_out_crops():
    """Photo 1 of 1,000 LFWcrop people whom nothing was tuned on, and photo 2 of those who have one."""
    folder, tuned = data() / "lfwcrop_grey/faces", {path.name for path in (data() / "lfw_train").iterdir()}
    people = [name for path in sorted(folder.glob("*_0001.pgm")) if (name := path.name[:-9]) not in tuned]
    people = np.random.default_rng(0).permutation(people)[:1000].tolist()
    first, second = ([(name, folder / f"{name}_000{n}.pgm") for name in people] for n in (1, 2))
    return first, [(name, path) for name, path in second if path.exists()]


@functools.cache
def photos():
    """250x250 LFW photos of test people that show one face, as (identity, JPEG bytes)."""
    found = []
    for path in sorted((data() / "lfw_test").glob("*/*_0001.jpg"))[:330]:
        with contextlib.suppress(warpcore.WarpcoreError):
            warpcore.load_face(path)
            found.append((path.parent.name, path.read_bytes()))
    return found[:250]


@functools.cache
def _crops():
    """What the papers' algorithms read, for 10,000 of LFWcrop's faces."""
    crops = [decode(path).pixels for path in sorted((data() / "lfwcrop_grey/faces").iterdir())[:10_000]]
    return [{"crop": c.tobytes(), "coarse": pool(describe(c), COARSE_SHAPE[0]).tobytes()} for c in crops]


def fill(gallery, count):
    """Fill a gallery with one face an identity: perturbed copies of real signatures, and LFWcrop's crops."""
    recipe, random = gallery.catalog.matching_recipe(gallery.newest()), np.random.default_rng(0)
    seeds = []
    for _, photo in photos()[:100]:
        new = writing.prepare(warpcore.load_face(photo), "seed", None, recipe)
        pixels = encode_png(new.face.crop)
        seeds.append(
            new._replace(columns=new.columns | {"pixels": pixels}, derived=new.derived | {"place": None})
        )
    for start in range(len(gallery), count, 1000):
        with transaction(gallery.catalog.database, gallery.serial) as change:
            for number in range(start, min(count, start + 1000)):
                seed = seeds[number % len(seeds)]
                signature = np.frombuffer(seed.derived["signature"], np.int8)
                signature = (
                    (signature + random.integers(-9, 10, len(signature))).clip(-127, 127).astype(np.int8)
                )
                copy = seed._replace(
                    identity=f"copy {number}",
                    derived=seed.derived | _crops()[number % 10_000] | {"signature": signature.tobytes()},
                )
                writing.add(change, recipe, copy)
    gallery.catalog.database.wipe()


def side_by_side(functions, inputs, warm=1):
    """Run the functions in turn on each input, and return each one's median milliseconds."""
    times = [[] for _ in functions]
    for item in [*inputs[:warm], *inputs]:
        for function, taken in zip(functions, times, strict=True):
            start = time.perf_counter()
            function(item)
            taken.append((time.perf_counter() - start) * 1000)
    return [statistics.median(taken[warm:]) for taken in times]


def _megabytes(pids, field):
    lines = (line for pid in pids for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith(field)) / 1000


def peak_mb(pid, children=True):
    """The peak resident memory since the last call."""
    pids = [pid, *(child.pid for child in (psutil.Process(pid).children(True) if children else ()))]
    peak = _megabytes(pids, "VmHWM")
    for member in pids:
        Path(f"/proc/{member}/clear_refs").write_text("5")
    return peak


@functools.cache
def opencv_pipeline():
    """OpenCV's own YuNet and SFace classes: from a photo's bytes to one embedding."""
    return Pipeline(data() / "models")


def table(title, headers, lines):
    """Print a Markdown table."""
    print(f"\n### {title}\n\n| {' | '.join(headers)} |\n|{'---|' * len(headers)}", flush=True)
    for line in lines:
        print(f"| {' | '.join(map(figure, line))} |", flush=True)


def figure(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return str(value)
