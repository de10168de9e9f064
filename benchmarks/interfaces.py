"""Every feature through Python, the command line, embedded REST and REST on Celery.

Each cell is the median milliseconds and, in brackets, the peak resident megabytes of all the
processes behind that interface. The large size is ten times the usual one. Arguments choose the
features whose names begin with them.
"""

import itertools
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import cv2

from benchmarks.clients import CommandLine, Python, Rest
from benchmarks.measuring import data, figure, fill, photos, side_by_side, table
from tests import servers
from tests.photos import zipped
from warpcore.features.table import FEATURES
from warpcore.warping.table import ALGORITHMS


class Row(NamedTuple):
    feature: str
    size: str
    method: str  # of each client
    inputs: list  # the method's arguments, for each repeat
    options: dict = {}  # noqa: RUF012


def rows(folder):
    """The rows in an order in which each finds the galleries as it needs them."""
    small, large = ([folder / f"{n} {side}.jpg" for n in range(20)] for side in (250, 790))
    for (_, photo), file, enlarged in zip(photos()[100:], small, large, strict=False):
        file.write_bytes(photo)
        cv2.imwrite(enlarged, cv2.resize(cv2.imread(file), (790, 790)))
    sizes = {f"{faces:,} faces": f"g{faces}" for faces in (1000, 10_000)}
    searches = {"identify": {}} | {
        f"identify, fast {a}": {"algorithm": a, "search": "fast"} for a in ALGORITHMS
    }
    searches |= {
        f"identify, fast ctsdp on {name}": {"algorithm": "ctsdp", "search": "fast", "features": name}
        for name in FEATURES
        if name != "sift"
    }
    for (feature, options), (size, gallery) in itertools.product(searches.items(), sizes.items()):
        yield Row(feature, size, "identify", [(gallery, f) for f in small[: 3 if options else None]], options)
    for faces in (100, 1000):
        inputs = [(f"g{faces}", file) for file in small[:3]]
        yield Row("identify, exact ctsdp", f"{faces:,} faces", "identify", inputs, {"algorithm": "ctsdp"})
    for detector, (side, files) in itertools.product(("yunet", "viola-jones"), ((250, small), (790, large))):
        yield Row(
            f"identify, {detector}", f"{side}x{side} photo", "identify", [(detector, f) for f in files[:9]]
        )
    for method, (size, gallery) in itertools.product(("enroll", "delete"), sizes.items()):
        yield Row(method, size, method, [(gallery, file) for file in small])
    for (method, repeats), (size, gallery) in itertools.product((("list", 20), ("export", 1)), sizes.items()):
        yield Row(method, size, method, [(gallery,)] * repeats)
    for count in (25, 250):
        (archive := folder / f"{count}.zip").write_bytes(
            zipped({f"{name}/1.jpg": photo for name, photo in photos()[:count]})
        )
        yield Row("import", f"{count} photos", "enroll_all", [(archive,)])
    for method, (side, files) in itertools.product(("verify", "explain"), ((250, small), (790, large))):
        yield Row(method, f"{side}x{side} photos", method, list(itertools.pairwise(files[:10])))


def measure(row, clients):
    """The quick interfaces run in turn on each input, and the command line on the first."""
    calls = [lambda given, c=c: getattr(c, row.method)(*given, **row.options) for c in clients]
    for client in clients:
        client.peak()
    warm = int(row.method in ("identify", "verify", "explain"))
    times = side_by_side(calls[:-1], row.inputs, warm) + side_by_side(calls[-1:], row.inputs[:1], 0)
    return (
        row.feature,
        row.size,
        *(f"{figure(t)} ({c.peak():.0f})" for t, c in zip(times, clients, strict=True)),
    )


def start_up(folder):
    def started():
        start = time.perf_counter()
        with servers.Api(data_dir=folder / "start"):
            return time.perf_counter() - start

    yield "`warpcore --help`", side_by_side([CommandLine(folder).run], ["--help"] * 5)[0] / 1000
    yield "`warpcore serve`, until ready", started()
    with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder / "kernels")):
        yield "The same, the first time ever", started()


def main():
    with tempfile.TemporaryDirectory() as temporary, servers.Redis() as redis:
        os.environ.update(WARPCORE_DATA_DIR=temporary, WARPCORE_MODEL_DIR=str(data() / "models"))
        folder, asked = Path(temporary), tuple(sys.argv[1:]) or ""
        for faces in (100, 1000, 10_000):
            fill(Python.open(f"g{faces}"), faces)
        for detector in ("yunet", "viola-jones"):
            fill(Python.open(detector, detector=detector), 100)
        with (
            servers.Api() as embedded,
            servers.Api(redis_url=redis.url) as front,
            servers.Worker(redis.url, 2) as worker,
        ):
            clients = (
                Python(),
                Rest("REST", embedded),
                Rest("REST on Celery", front, worker),
                CommandLine(folder),
            )
            lines = (measure(row, clients) for row in rows(folder) if row.feature.startswith(asked))
            table("ms (peak MB)", ("Feature", "Size", *(client.name for client in clients)), lines)
        table("Start-up", ("Command", "Seconds"), start_up(folder))


if __name__ == "__main__":
    main()
