"""Imports, batch searches, grouping and review.

python -m benchmarks.jobs SECTION [SIZE], where SIZE is the number of photos or signatures.
"""

import collections
import contextlib
import math
import os
import statistics
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np

import warpcore
from benchmarks.measuring import data, peak_mb, table
from tests import rest, servers
from tests.cluster.rig import Cluster
from warpcore.alignment.blas import single_threaded
from warpcore.catalog import Catalog
from warpcore.detection.load import load_subject
from warpcore.execution.executor import Executor
from warpcore.jobs.clustering import cluster
from warpcore.jobs.findings import examine
from warpcore.recognisers.signature import EXTRA_BYTES
from warpcore.search.neighbours import find_neighbours
from warpcore.store import reading, rows

CENTRE = 125  # of an LFW photo, where its subject is
PLANTED = 20


def lfw(part, count=None):
    return sorted((data() / part).glob("*/*.jpg"))[:count]


def packed(folder, paths):
    with zipfile.ZipFile(path := folder / f"{len(paths)}.zip", "w") as archive:
        for photo in paths:
            archive.write(photo, f"{photo.parent.name}/{photo.name}")
    return path


def start(client, route, archive, **fields):
    with archive.open("rb") as file:
        return client.post(route, files={"archive": file}, data=fields).raise_for_status().headers["location"]


def progress(client, job):
    """The share of a job that is done, or None once all is."""
    reply = client.get(job, params={"limit": 0}).json()
    assert reply["state"] in ("queued", "running", "done"), reply
    return None if reply["state"] == "done" else reply["progress"]["done"] / reply["progress"]["total"]


def run_import(client, gallery, archive, meanwhile=lambda share: None):
    """Import an archive, calling `meanwhile` four times a second. Return the seconds."""
    client.put(f"/v1/galleries/{gallery}").raise_for_status()
    started = time.perf_counter()
    job = start(client, f"/v1/galleries/{gallery}/imports", archive, pick="largest")
    while (share := progress(client, job)) is not None:
        meanwhile(share)
        time.sleep(0.25)
    return time.perf_counter() - started


def content(name, settings):
    gallery = warpcore.Gallery.open(name, settings=settings)
    with gallery.catalog.snapshot(gallery.serial) as (connection, row):
        faces = reading.after(connection, row, 0, None, "name", "digest", "signature", "coarse")
    return [tuple(face)[1:] for face in faces]


@contextlib.contextmanager
def warm_cluster(folder, workers):
    with Cluster(Path(tempfile.mkdtemp(dir=folder)), workers) as running:
        run_import(running.client, "warm", packed(folder, lfw("lfw_test", 40)))
        yield running


def imports(folder, count=5000):
    """The workers' share of an import, what a second one gains, and whether the results are equal."""
    archive, lines = packed(folder, lfw("lfw_train", count)), []
    started = time.perf_counter()
    warpcore.Gallery.open("embedded").enroll_from(archive, pick="largest")
    seconds, expected = time.perf_counter() - started, content("embedded", warpcore.Settings())
    lines.append(("Threads", seconds, "", "", ""))
    for name, workers, killed in (
        ("1 worker", 1, False),
        ("2 workers", 2, False),
        ("2, one killed", 2, True),
    ):
        with warm_cluster(folder, workers) as running:

            def kill(share, running=running, killed=killed):
                if killed and share > 0.5:
                    running.workers[0].kill()

            everyone = (running.api, running.redis, *running.workers)
            before = [server.processor_seconds() for server in everyone]
            seconds = run_import(running.client, "people", archive, kill)
            used = [] if killed else np.subtract([server.processor_seconds() for server in everyone], before)
            share = "" if killed else f"{sum(used[2:]) / sum(used):.0%}"
            speed = lines[1][1] / seconds if lines[1:] else 1.0
            lines.append((name, seconds, speed, share, content("people", running.settings) == expected))
    headers = ("On", "s", "Speed-up", "Workers' share of processor time", "Equal to threads")
    table(f"Importing {count:,} photos", headers, lines)


def latency(folder, count=1500):
    """A default identify while two workers import."""
    probe = lfw("lfw_test", 1)[0].read_bytes()
    with warm_cluster(folder, 2) as running:

        def identify():
            started = time.perf_counter()
            rest.identify(running.client, "warm", probe, detect=True).raise_for_status()
            return (time.perf_counter() - started) * 1000

        idle, busy = [identify() for _ in range(35)][5:], []
        archive = packed(folder, lfw("lfw_train", count))
        run_import(running.client, "people", archive, lambda _: busy.append(identify()))
    lines = [
        (
            name,
            len(times),
            statistics.median(times),
            float(np.percentile(times, 95)),
            statistics.median(times) / statistics.median(idle),
        )
        for name, times in (("Idle", idle), ("During an import", busy))
    ]
    table("A default identify", ("When", "Requests", "Median ms", "95th percentile", "Times idle"), lines)


def pairs(counts):
    return sum(math.comb(count, 2) for count in counts)


def grouping(folder, count=None):
    """Pairwise F1 on the photos' subjects. A subject that is not found or not grouped loses its pairs."""
    paths = lfw("lfw_test", count)
    found, subjects = warpcore.group(packed(folder, paths)), {}
    for number, group in enumerate(found.groups):
        for face in group.faces:
            x, y, width, height = (value for _, value in face.box)
            if x <= CENTRE <= x + width and y <= CENTRE <= y + height:
                seen = (math.dist((x + width / 2, y + height / 2), (CENTRE, CENTRE)), number)
                subjects[face.file] = min(seen, subjects.get(face.file, seen))
    right = pairs(collections.Counter((n, file.split("/")[0]) for file, (_, n) in subjects.items()).values())
    joined = pairs(collections.Counter(n for _, n in subjects.values()).values())
    true = pairs(collections.Counter(path.parent.name for path in paths).values())
    line = (len(paths), found.faces, found.total, right / joined, right / true, 2 * right / (joined + true))
    table("Grouping lfw_test", ("Photos", "Faces", "Groups", "Precision", "Recall", "F1"), [line])


def review(folder, count=None):
    """Plant duplicates and wrong labels among LFW's test people."""
    gallery, random = warpcore.Gallery.open("people"), np.random.default_rng(0)
    detector, faces = gallery.catalog.detector(), collections.defaultdict(list)
    for path in lfw("lfw_test", count):
        with contextlib.suppress(warpcore.WarpcoreError):
            face_id = gallery.enroll(load_subject(path, detector), path.parent.name).face_id
            faces[path.parent.name].append(face_id)
    recurring = random.permutation([name for name, own in faces.items() if len(own) > 1]).tolist()
    doubled, robbed = recurring[:PLANTED], recurring[PLANTED : 2 * PLANTED]
    for name in doubled:
        for face_id in random.permutation(faces[name])[: len(faces[name]) // 2].tolist():
            gallery.edit_face(face_id, identity=f"{name} again")
    hosts = random.permutation(sorted(faces.keys() - {*doubled, *robbed})).tolist()
    wrong = [str(random.choice(faces[name])) for name in robbed]
    for face_id, host in zip(wrong, hosts, strict=False):
        gallery.edit_face(face_id, identity=host)
    found, planted = gallery.review(), [{name, f"{name} again"} for name in doubled]
    duplicates = sum(set(pair.identities) in planted for pair in found.duplicates)
    mislabelled = sum(face.face_id in wrong for face in found.mislabelled)
    lines = [
        ("Duplicates", len(doubled), duplicates, len(found.duplicates) - duplicates),
        ("Wrong labels", len(wrong), mislabelled, len(found.mislabelled) - mislabelled),
    ]
    table(
        f"Reviewing {len(gallery):,} faces of {len(faces):,} people", ("", "Planted", "Found", "Other"), lines
    )


def scale(folder, count=100_000):
    """Made-up signatures of people with five faces each, with real photos' looks, on one thread."""
    catalog, random = Catalog.open(warpcore.Settings(threads=1)), np.random.default_rng(0)
    recipe = catalog.newest_recipe()
    recogniser, length = recipe.recogniser, recipe.recogniser.signature_size - EXTRA_BYTES
    real = recogniser.signatures([load_subject(path, catalog.detector()) for path in lfw("lfw_train", 50)])
    owners = random.permutation(count) // 5 + 1
    vectors = random.standard_normal((owners.max() + 1, length), np.float32)[owners]
    vectors += 0.7 * random.standard_normal(vectors.shape, np.float32)
    vectors *= recogniser.strangers.calibration.steps / np.linalg.norm(vectors, axis=1, keepdims=True)
    signatures = real[random.integers(len(real), size=count)]
    signatures[:, :length] = np.rint(vectors).clip(-127, 127)

    def measured(function):
        peak_mb(os.getpid(), children=False)
        started = time.perf_counter()
        return function(), time.perf_counter() - started, peak_mb(os.getpid(), children=False)

    @single_threaded()
    def product():
        out = np.empty((min(512, count), count), np.float32)
        for at in range(0, count, len(out)):
            np.matmul(block := vectors[at : at + len(out)], vectors.T, out=out[: len(block)])

    _, bare, _ = measured(product)
    neighbours, shared, peak = measured(
        lambda: find_neighbours(Executor(catalog, warpcore.Control()), rows.unstored(recipe), signatures)
    )
    lines = [("The bare matrix product", bare, 1.0, "")]
    for name, step in (
        ("Grouping", lambda: cluster(recogniser, signatures, neighbours)),
        ("Review", lambda: examine(recogniser, signatures, owners, neighbours)),
    ):
        _, seconds, own_peak = measured(step)
        lines.append((name, shared + seconds, (shared + seconds) / bare, max(peak, own_peak)))
    table(f"{count:,} signatures", ("", "s", "Times the product", "Peak MB"), lines)


def memory(folder, count=4000):
    """The peak memory of an embedded service, for a quarter of an archive and for all of it."""
    lines = []
    with servers.Api() as api:
        run_import(api.client, "warm", packed(folder, lfw("lfw_test", 40)))
        for size in (count // 4, count):
            archive = packed(folder, lfw("lfw_train", size))
            peak_mb(api.process.pid)
            run_import(api.client, f"of{size}", archive)
            importing = peak_mb(api.process.pid)
            job = start(api.client, "/v1/galleries/warm/searches", archive)
            servers.until(lambda job=job: progress(api.client, job) is None, 3600, 0.25)
            lines.append((size, importing, peak_mb(api.process.pid)))
    table("Peak memory of the service", ("Photos", "Import, MB", "Batch search, MB"), lines)


SECTIONS = {section.__name__: section for section in (imports, latency, grouping, review, scale, memory)}


def main(section, *size):
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(WARPCORE_DATA_DIR=f"{folder}/data", WARPCORE_MODEL_DIR=str(data() / "models"))
        SECTIONS[section](Path(folder), *map(int, size))


if __name__ == "__main__":
    if not sys.argv[1:] or sys.argv[1] not in SECTIONS:
        sys.exit(f"{__doc__}\nSections: {', '.join(SECTIONS)}")
    main(*sys.argv[1:])
