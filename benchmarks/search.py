"""The papers' algorithms on a gallery of 1,000 LFWcrop faces: pruning, workers and `search=fast`."""

import argparse
import functools
import itertools
import tempfile
import time

import warpcore
from benchmarks.measuring import data, held_out_crops, side_by_side, table
from benchmarks.yardstick import yardstick
from tests import servers
from warpcore.features.table import describe
from warpcore.imaging.decode import decode
from warpcore.imaging.face import Face
from warpcore.warping.compare import compare
from warpcore.warping.problem import Pair
from warpcore.warping.table import ALGORITHMS
from warpcore_worker.runner import CeleryRunner


def ready(path):
    return Face.ready(decode(path))


def stocked(folder, name, faces):
    gallery = warpcore.Gallery.open(name, settings=warpcore.Settings(data_dir=folder))
    for identity, path in faces:
        gallery.enroll(ready(path), identity)
    return gallery


def first(gallery, probe, algorithm="ctsdp", **options):
    return gallery.identify(probe, algorithm=algorithm, top_k=1, **options).results[0].candidates[0].identity


def pruning(folder, gallery, probes):
    grids, ctsdp = [describe(ready(path).crop) for _, path in held_out_crops()[0]], ALGORITHMS["ctsdp"]
    alone = warpcore.Gallery.open(gallery.id, settings=warpcore.Settings(data_dir=folder, threads=1))

    def exhaustive(probe):
        grid, options = describe(probe.crop), ctsdp.options()
        return [compare(ctsdp, Pair(grid, other), options).energy for other in grids[::10]]

    def baseline(probe):
        grid = describe(probe.crop)
        return [yardstick.ctsdp(grid, other, 5)[0] for other in grids[::50]]

    with (
        servers.Redis() as redis_a,
        servers.Redis() as redis_b,
        servers.Worker(redis_a.url, 1, data_dir=folder),
        servers.Worker(redis_b.url, 2, data_dir=folder),
    ):
        clusters = (
            warpcore.Gallery(
                gallery.catalog, gallery.newest(), CeleryRunner(r.url, gallery.catalog.database.id)
            )
            for r in (redis_a, redis_b)
        )
        searches = [functools.partial(first, searched) for searched in (alone, gallery, *clusters)]
        c, every, *times = side_by_side([baseline, exhaustive, *searches], probes)
    c, every = c * 50, every * 10
    names = (
        "Exact, one thread",
        "Exact, two threads",
        "Exact, one Celery worker",
        "Exact, two Celery workers",
    )
    lines = [
        ("Yardstick on every face", c),
        ("`ctsdp` on every face", every),
        *zip(names, times, strict=True),
    ]
    headers = ("Search", "ms", "Times as fast as every face", "Yardsticks a face")
    table("Top-1 of 1,000 faces, ctsdp, context 5", headers, ((n, ms, every / ms, ms / c) for n, ms in lines))


def agreement(gallery, probes, algorithm):
    answers, seconds = {"exact": [], "fast": []}, {"exact": 0, "fast": 0}
    for search in answers:
        first(gallery, probes[0], algorithm, search=search)
    for probe, search in itertools.product(probes, answers):
        start = time.perf_counter()
        answers[search].append(first(gallery, probe, algorithm, search=search))
        seconds[search] += time.perf_counter() - start
    same = sum(a == b for a, b in zip(*answers.values(), strict=True))
    exact, fast = (1000 * taken / len(probes) for taken in seconds.values())
    return gallery.id, f"`{algorithm}`", f"{same} of {len(probes)}", exact, fast, exact / fast


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--probes", type=int, default=20, help="LFW probes for search=fast; ORL gets up to 360"
    )
    parser.add_argument("--algorithms", nargs="*", default=["ctsdp"])
    parser.add_argument("--no-pruning", action="store_true")
    options = parser.parse_args(arguments)
    faces, later = held_out_crops()
    probes = [ready(path) for _, path in later]
    orl = [[(f"s{p}", data() / f"orl/s{p}/{n}.pgm") for p in range(1, 41)] for n in range(1, 11)]
    orl_probes = [ready(path) for photos in orl[1:] for _, path in photos]
    with tempfile.TemporaryDirectory() as folder:
        lfw = stocked(folder, "LFWcrop", faces)
        if not options.no_pruning:
            pruning(folder, lfw, probes[:5])
        sets = (
            (lfw, probes[: options.probes]),
            (stocked(folder, "ORL", orl[0]), orl_probes[: 9 * options.probes]),
        )
        lines = (agreement(*chosen, algorithm) for algorithm in options.algorithms for chosen in sets)
        headers = ("Gallery", "Algorithm", "Same first identity", "Exact ms", "Fast ms", "Times as fast")
        table("`search=fast`, top-1, all cores", headers, lines)


if __name__ == "__main__":
    main(None)
