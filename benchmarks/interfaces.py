"""Every feature through Python, the command line, embedded REST and REST on Celery.

Each cell is the median milliseconds and, in brackets, the peak resident megabytes of all the
processes behind that interface. The large size is ten times the usual one. Arguments choose features.
"""

import contextlib
import functools
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import psutil

import warpcore
from benchmarks.measuring import data, figure, fill, peak_mb, photos, side_by_side, table
from tests import rest, servers
from tests.photos import zipped
from warpcore.explanation import draw

FEATURES = (
    "identify",
    "identify, ctsdp fast",
    "enroll",
    "delete",
    "list",
    "export",
    "import",
    "verify",
    "explain",
)
_fresh = itertools.count()


class Python:
    name, repeats = "Python", 15
    open = staticmethod(functools.cache(warpcore.Gallery.open))

    def peak(self):
        return peak_mb(os.getpid(), children=False)

    def features(self, gallery, photo, other, archive):
        opened = self.open(gallery)
        return (
            lambda: opened.identify(photo),
            lambda: opened.identify(photo, algorithm="ctsdp", search="fast"),
            lambda: opened.enroll(photo, photo.stem),
            lambda: opened.delete(identity=photo.stem),
            lambda: opened.identities(limit=100),
            lambda: [sum(map(len, part)) for part in opened.export()],
            lambda: self.open(f"import{next(_fresh)}").enroll_from(archive),
            lambda: warpcore.verify(photo, other),
            lambda: draw(warpcore.warp(warpcore.load_face(photo), warpcore.load_face(other))),
        )


class CommandLine:
    name, repeats, largest = "CLI", 1, 0

    def peak(self):
        largest, self.largest = self.largest, 0
        return largest

    def run(self, *arguments):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen([*servers.WARPCORE, *arguments], **quiet)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error, OSError):
                self.largest = max(self.largest, peak_mb(process.pid, children=False))
            time.sleep(0.005)
        assert process.returncode == 0, arguments

    def features(self, gallery, photo, other, archive):
        listing = photo.with_suffix(".csv")
        return (
            lambda: self.run("identify", gallery, photo),
            lambda: self.run("identify", gallery, photo, "--algorithm", "ctsdp", "--search", "fast"),
            lambda: self.run("enroll", gallery, listing),
            lambda: self.run("gallery", "delete", gallery, "--identity", photo.stem),
            lambda: self.run("gallery", "show", gallery, "--json"),
            lambda: self.run("gallery", "export", gallery, "-o", photo.with_name("export.zip")),
            lambda: self.run("enroll", f"import{next(_fresh)}", archive),
            lambda: self.run("verify", photo, other),
            lambda: self.run("explain", photo, other, "-o", photo.with_name("why.png")),
        )


class Rest:
    repeats = 15

    def __init__(self, name, api, *workers):
        self.name, self.client, self.processes = name, api.client, (api, *workers)

    def peak(self):
        return sum(peak_mb(server.process.pid) for server in self.processes)

    def features(self, gallery, photo, other, archive):
        client, path, image = self.client, f"/v1/galleries/{gallery}", photo.read_bytes()
        pair = [("image_a", image), ("image_b", other.read_bytes())]
        return (
            lambda: rest.identify(client, gallery, image, detect=True).raise_for_status(),
            lambda: rest.ranking(
                rest.identify(client, gallery, image, detect=True, algorithm="ctsdp", search="fast")
            ),
            lambda: rest.enroll(client, gallery, image, photo.stem, detect=True).raise_for_status(),
            lambda: client.delete(f"{path}/faces", params={"identity": photo.stem}).raise_for_status(),
            lambda: client.get(f"{path}/identities").raise_for_status(),
            lambda: client.get(f"{path}/export").raise_for_status(),
            lambda: rest.fill(client, f"import{next(_fresh)}", archive.read_bytes(), detect=True),
            lambda: rest.upload(client, "/v1/verify", pair, detect=True).raise_for_status(),
            lambda: rest.upload(client, "/v1/explain", pair, detect=True).raise_for_status(),
        )


def cell(interface, feature, gallery, files, archive):
    number = FEATURES.index(feature)
    chosen = files[: 1 if feature in ("export", "import") else interface.repeats]
    calls = [interface.features(gallery, photo, files[-1], archive)[number] for photo in chosen]
    interface.peak()
    if feature == "delete":
        for photo in chosen:
            Python.open(gallery).enroll(photo, photo.stem)
    (taken,) = side_by_side([lambda call: call()], calls, warm=int(feature.startswith("identify")))
    peak = interface.peak()
    if feature == "enroll":
        for photo in chosen:
            Python.open(gallery).delete(identity=photo.stem)
    return f"{figure(taken)} ({peak:.0f})"


def lines(interfaces, folder):
    files = [folder / f"{identity}.jpg" for identity, _ in photos()[100:116]]
    for file, (_, photo) in zip(files, photos()[100:], strict=False):
        file.write_bytes(photo)
        file.with_suffix(".csv").write_text(f"{file.name},{file.stem}")
    for count in (25, 250):
        (folder / f"{count}.zip").write_bytes(
            zipped({f"{name}/1.jpg": photo for name, photo in photos()[:count]})
        )
    for feature, large in itertools.product(sys.argv[1:] or FEATURES, (False, True)):
        faces, count = (10_000, 250) if large else (1000, 25)
        size = {"import": f"{count} photos", "verify": "", "explain": ""}.get(feature, f"{faces:,} faces")
        if size or not large:
            yield (
                feature,
                size,
                *(cell(i, feature, f"g{faces}", files, folder / f"{count}.zip") for i in interfaces),
            )


def start_up(folder):
    def started():
        start = time.perf_counter()
        with servers.Api(data_dir=folder / "start"):
            return time.perf_counter() - start

    yield "`warpcore --help`", side_by_side([CommandLine().run], ["--help"] * 5)[0] / 1000
    yield "`warpcore serve`, until ready", started()
    with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder / "kernels")):
        yield "The same, the first time ever", started()


def main():
    with tempfile.TemporaryDirectory() as folder, servers.Redis() as redis:
        os.environ.update(WARPCORE_DATA_DIR=folder, WARPCORE_MODEL_DIR=str(data() / "yunet"))
        for faces in (1000, 10_000):
            fill(Python.open(f"g{faces}"), faces)
        with (
            servers.Api() as embedded,
            servers.Api(redis_url=redis.url) as front,
            servers.Worker(redis.url, 2) as worker,
        ):
            interfaces = [
                Python(),
                CommandLine(),
                Rest("REST", embedded),
                Rest("REST on Celery", front, worker),
            ]
            headers = ("Feature", "Size", *(interface.name for interface in interfaces))
            table("ms (peak MB)", headers, lines(interfaces, Path(folder)))
        table("Start-up", ("Command", "Seconds"), start_up(Path(folder)))


if __name__ == "__main__":
    main()
