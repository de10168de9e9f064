"""Each algorithm beside the C yardstick, and each descriptor beside OpenCV's SIFT, on one core."""

import argparse
import functools
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from benchmarks.measuring import data, held_out_crops, side_by_side, table
from benchmarks.yardstick import yardstick
from warpcore import warp
from warpcore.detection.detect import Detector
from warpcore.features.pooling import pool
from warpcore.features.sift import dense_sift
from warpcore.features.table import FEATURES, describe
from warpcore.imaging.decode import decode
from warpcore.imaging.geometry import resize
from warpcore.kernels.llvm import register_lanes, target_has
from warpcore.warping.compare import compare
from warpcore.warping.problem import Pair
from warpcore.warping.table import ALGORITHMS

ROWS = [
    ("ctsdp", {"context": 1}),
    ("ctsdp", {"context": 5}),
    ("rigid", {"context": 1}),
    ("zow", {"context": 5, "warp_range": 8}),
    ("p2dhmm", {"context": 5}),
    ("p2dw", {"context": 5}),
    ("p2dw-fose", {"context": 5, "strip_width": 7}),
    ("tsdp-w", {"context": 5, "warp_range": 8}),
    ("itsdp", {"context": 5, "iterations": 5}),
    ("ctrws", {"context": 3, "iterations": 1}),
    ("ctrws", {"context": 3, "iterations": 3}),
    ("beam-2dw", {"context": 1, "grid": 16}),
]


def allocated_mb(function):
    """Peak allocation on a fresh thread, which has no scratch memory yet."""
    tracemalloc.start()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(function).result()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def algorithm_row(grids, name, given):
    options = ALGORITHMS[name].options(**given)
    pooled = [pool(grid, options.grid) for grid in grids]
    pairs = [Pair(*pooled[n : n + 2]) for n in range(0, len(grids), 2)]
    ours = functools.partial(compare, ALGORITHMS[name], options=options)
    taken, baseline = side_by_side([ours, lambda pair: yardstick.ctsdp(*pair[:2], options.context)], pairs)
    settings = ", ".join(f"{option} {value}" for option, value in given.items())
    return f"`{name}`", settings, taken, baseline, taken / baseline, allocated_mb(lambda: ours(pairs[0]))


def size_row(crops, side):
    grids = [FEATURES["sift"].extract(resize(crop, side, side)) for crop in crops[:10]]
    pairs = list(zip(grids[::2], grids[1::2], strict=True))
    (taken,) = side_by_side([lambda pair: warp(*pair)], pairs * 3, warm=5)
    return f"{side}x{side}", taken, taken * 1e6 / side**4, allocated_mb(lambda: warp(*pairs[0]))


def portable_rows():
    """Numba chooses its processor once, so the portable path needs a process of its own."""
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, "-m", "benchmarks.kernels", "--only-ctsdp"], env=environment, check=True)


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only-ctsdp", action="store_true", help="the two rows that match the yardstick")
    only_ctsdp, cores = parser.parse_args(arguments).only_ctsdp, os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    crops = [decode(path).pixels for _, path in held_out_crops()[0][:60]]
    grids = [describe(crop) for crop in crops]
    path = f"{16 * register_lanes()}-bit vectors" if target_has("sse2") else "the portable path"
    headers = ("Algorithm", "Settings", "ms", "Yardstick ms", "Ratio", "MB")
    chosen = [row for row in ROWS if row[0] == "ctsdp" or not only_ctsdp]
    table(f"One pair, {path}", headers, (algorithm_row(grids, *row) for row in chosen))
    if only_ctsdp:
        os.sched_setaffinity(0, cores)
        return
    portable_rows()
    sizes = (size_row(crops, side) for side in (16, 20, 32, 37, 50, 64, 70, 100, 128))
    table("`warp` on float arrays, ctsdp", ("Grid", "ms", "ns a cell", "MB"), sizes)

    points, sift = [cv2.KeyPoint(x, y, 2, 0) for y, x in np.ndindex(64, 64)], cv2.SIFT_create()
    extractors = {
        "OpenCV's SIFT": lambda crop: sift.compute(crop, points),
        "Dense SIFT, 128 values": dense_sift,
    }
    extractors |= {f"`{name}`, as bytes": functools.partial(describe, features=name) for name in FEATURES}
    times = side_by_side(list(extractors.values()), crops[:30])
    lines = ((name, taken, times[0] / taken) for name, taken in zip(extractors, times, strict=True))
    table("Descriptors at 64x64 points", ("Descriptor", "ms", "Times as fast as OpenCV"), lines)

    photo = decode(min((data() / "lfw_test").glob("*/*.jpg"))).pixels
    detectors = [Detector.open(data() / "yunet", name) for name in ("yunet", "viola-jones")]
    lines = []
    for size in ((250, 250), (800, 800), (8000, 6000)):
        file = cv2.imencode(".jpg", cv2.resize(photo, size))[1].tobytes()
        decoded = [decode(file).pixels] * 3
        times = [*side_by_side([decode], [file] * 3), *side_by_side(detectors, decoded)]
        lines.append((f"{size[0]}x{size[1]}", *times))
    table("A JPEG photo, ms", ("Size", "Decode", "YuNet", "Viola-Jones"), lines)
    os.sched_setaffinity(0, cores)


if __name__ == "__main__":
    main(None)
