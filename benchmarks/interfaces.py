"""Every feature through Python, the command line, embedded REST and REST on Celery.

Each cell is the median milliseconds and, in brackets, the peak resident megabytes of all the
processes behind that interface. The large size is ten times the usual one. Arguments choose the
features whose names begin with them; `start-up` is one.
"""

import functools
import itertools
import os
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import cv2

import warpcore
from benchmarks.clients import CommandLine, Python, Rest
from benchmarks.measuring import data, figure, fill, photos, side_by_side, table
from tests import servers
from tests.photos import zipped
from warpcore.catalog import Catalog
from warpcore.features.table import FEATURES
from warpcore.store import events
from warpcore.warping.table import ALGORITHMS


class Row(NamedTuple):
    feature: str
    sizes: tuple[str, str]  # the usual one and the large one
    method: str  # of each client that has the feature
    inputs: Callable  # from 0 or 1, for a size, to the method's arguments for each repeat of one client
    options: dict = {}  # noqa: RUF012
    warm: bool = False  # whether the first input runs once more, untimed


FACES, FEW_FACES, SIDES, PHOTOS = (1000, 10_000), (100, 1000), (250, 790), (25, 250)
KEYS, EVENTS = (10, 100), (10_000, 100_000)


def labels(counts, unit):
    return tuple(f"{count:,} {unit}" for count in counts)


@functools.cache
def gallery(faces, detector=None):
    """The name of a gallery with one face an identity."""
    fill(Python.open(name := f"{detector or 'default'}-{faces}", detector=detector), faces)
    return name


@functools.cache
def files(side):
    paths = [warpcore.Settings().data_dir / f"{number} {side}.jpg" for number in range(20)]
    for (_, photo), path in zip(photos()[100:], paths, strict=False):
        path.write_bytes(photo)
        if side != SIDES[0]:
            cv2.imwrite(path, cv2.resize(cv2.imread(path), (side, side)))
    return paths


@functools.cache
def archive(count):
    path = warpcore.Settings().data_dir / f"{count}.zip"
    path.write_bytes(zipped({f"{name}/1.jpg": photo for name, photo in photos()[:count]}))
    return path


@functools.cache
def _untouched(size):
    return iter(Python.open(gallery(FACES[size])).faces(limit=1000).faces)


def people(size):
    """Five times a gallery, and two of its faces that no row has changed yet."""
    return [(gallery(FACES[size]), next(_untouched(size)), next(_untouched(size))) for _ in range(5)]


def outdated(size):
    """A gallery that a rebuild moves to another recogniser."""
    (made := Python.open(uuid.uuid4().hex, recogniser="codebook")).enroll_from(archive(PHOTOS[size]))
    return made.id


def keys(size):
    """Make or revoke keys until there are as many as a size has. The rows need no arguments."""
    store = warpcore.Keys.open()
    for _ in range(KEYS[size] - len(store.list())):
        store.create("kiosk", ["identify"])
    for key in store.list()[KEYS[size] :]:
        store.revoke(key.id)
    return [()] * 10


@functools.cache
def audited(size):
    """Lengthen the audit trail, and return a gallery that one event in a hundred names."""
    count = EVENTS[size] - size * EVENTS[0]
    with Catalog.open().database.write() as connection:
        entries = [
            events.Entry(time.time(), "kiosk", None, "identify", f"door-{n % 100}") for n in range(count)
        ]
        events.append(connection, entries)
    return "door-0"


@functools.cache
def collection(size):
    """A key for CompreFace's routes."""
    return warpcore.Keys.open().create("compreface", ["identify"], galleries=[gallery(FACES[size])]).key


def probes(counts, repeats):
    return lambda size: [(gallery(counts[size]), file) for file in files(SIDES[0])[:repeats]]


def searches():
    sizes = labels(FACES, "faces")
    yield Row("identify", sizes, "identify", probes(FACES, 20), warm=True)
    fast = {name: {"algorithm": name} for name in ALGORITHMS}
    fast |= {f"ctsdp on {f}": {"algorithm": "ctsdp", "features": f} for f in FEATURES if f != "sift"}
    for name, options in fast.items():
        options |= {"search": "fast"}
        yield Row(f"identify, fast {name}", sizes, "identify", probes(FACES, 3), options, warm=True)
    exact = probes(FEW_FACES, 1), {"algorithm": "ctsdp"}
    yield Row("identify, exact ctsdp", labels(FEW_FACES, "faces"), "identify", *exact, warm=True)
    yield Row(
        "CompreFace recognise",
        sizes,
        "recognise",
        lambda size: [(collection(size), file) for file in files(SIDES[0])],
        warm=True,
    )


def single_photos():
    def pairs(count):
        return lambda size: list(itertools.pairwise(files(SIDES[size])[: count + 1]))

    def detected_by(name):
        return lambda size: [(gallery(100, name), file) for file in files(SIDES[size])[:9]]

    row = functools.partial(Row, sizes=tuple(f"{side}x{side} pixels" for side in SIDES), warm=True)
    for name in ("yunet", "viola-jones"):
        yield row(f"identify, {name}", method="identify", inputs=detected_by(name))
    yield row("detect", method="detect", inputs=lambda size: [(file,) for file in files(SIDES[size])])
    yield row("verify", method="verify", inputs=pairs(9))
    yield row("explain, ctsdp", method="explain", inputs=pairs(3))
    yield row("explain, cascade", method="explain_verdict", inputs=pairs(3))


def records():
    def whole(repeats, *more):
        return lambda size: [(gallery(FACES[size]), *more)] * repeats

    sizes = labels(FACES, "faces")
    yield Row("enroll", sizes, "enroll", probes(FACES, 10))
    yield Row("delete", sizes, "delete", lambda size: [(g, a.identity) for g, a, _ in people(size)])
    yield Row("list", sizes, "list", whole(20))
    yield Row("name search", sizes, "find", whole(20, "y 77"))
    yield Row("rename", sizes, "rename", lambda n: [(g, a.identity, a.face_id) for g, a, _ in people(n)])
    yield Row("merge", sizes, "rename", lambda n: [(g, a.identity, b.identity) for g, a, b in people(n)])
    yield Row("move", sizes, "move", lambda n: [(g, a.face_id, b.identity) for g, a, b in people(n)])
    yield Row("metadata", sizes, "annotate", lambda size: [(g, a.identity) for g, a, _ in people(size)])
    yield Row("export", sizes, "export", whole(1))
    yield Row("review", sizes, "review", whole(1))


def access():
    sizes = labels(KEYS, "keys")
    yield Row("keys, list", sizes, "list_keys", keys)
    yield Row("keys, create and revoke", sizes, "renew_key", keys)
    yield Row("audit", labels(EVENTS, "events"), "audit", lambda size: [(audited(size),)] * 10)


def jobs():
    sizes = labels(PHOTOS, "photos")
    yield Row("import", sizes, "enroll_all", lambda size: [(archive(PHOTOS[size]),)])
    yield Row("batch search", sizes, "search_all", lambda size: [(gallery(FACES[0]), archive(PHOTOS[size]))])
    yield Row("grouping", sizes, "group", lambda size: [(archive(PHOTOS[size]),)])
    yield Row("rebuild", labels(PHOTOS, "faces"), "rebuild", lambda size: [(outdated(size),)])


def measure(row, size, clients):
    """The quick interfaces run in turn on each input, and the command line on the first."""
    able = [client for client in clients if hasattr(client, row.method)]
    inputs = {client: row.inputs(size) for client in able}
    slow = [client for client in able if isinstance(client, CommandLine)]
    quick, repeats = [client for client in able if client not in slow], range(len(inputs[able[0]]))

    def caller(client):
        return lambda n: getattr(client, row.method)(*inputs[client][n], **row.options)

    for client in able:
        client.peak()
    times = side_by_side(list(map(caller, quick)), repeats, int(row.warm))
    times += side_by_side(list(map(caller, slow)), repeats[:1], 0)
    cells = {c: f"{figure(t)} ({c.peak():.0f})" for c, t in zip([*quick, *slow], times, strict=True)}
    return row.feature, row.sizes[size], *(cells.get(client, "") for client in clients)


def start_up(folder):
    def started():
        start = time.perf_counter()
        with servers.Api(data_dir=folder / "start"):
            return time.perf_counter() - start

    yield "`warpcore --help`", side_by_side([CommandLine(folder).run], ["--help"] * 5)[0] / 1000
    yield "`warpcore serve`, until ready", started()
    with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder / "kernels")):
        yield "The same, the first time ever", started()


def features(folder, rows):
    with (
        servers.Redis() as redis,
        servers.Api() as embedded,
        servers.Api(redis_url=redis.url) as front,
        servers.Worker(redis.url, 2) as worker,
    ):
        clients = Python(), Rest("REST", embedded), Rest("REST on Celery", front, worker), CommandLine(folder)
        lines = (measure(row, size, clients) for row in rows for size in (0, 1))
        table("ms (peak MB)", ("Feature", "Size", *(client.name for client in clients)), lines)


def main():
    asked = tuple(sys.argv[1:]) or ""
    every = itertools.chain(searches(), single_photos(), records(), access(), jobs())
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(WARPCORE_DATA_DIR=folder, WARPCORE_MODEL_DIR=str(data() / "models"))
        if rows := [row for row in every if row.feature.startswith(asked)]:
            features(Path(folder), rows)
        if "start-up".startswith(asked):
            table("Start-up", ("Command", "Seconds"), start_up(Path(folder)))


if __name__ == "__main__":
    main()
